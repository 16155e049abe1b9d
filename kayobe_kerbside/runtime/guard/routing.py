"""Decides where each channel that Kerbside has authorized may go."""

from __future__ import annotations

import asyncio
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

from ...wire.sessions import DISCONNECTED, GUEST_ENDED, IN_USE, LEFT_BEHIND, NODE_LOST
from ...wire.sockets import Fault
from .. import log
from ..sessions.admission import BARRED, NO_USER, Admissions, Refusal
from ..sessions.history import LAPSE_SECONDS, is_unchecked
from ..sessions.lifecycle import NO_SESSION, USED_FILE, Lifecycle
from ..sessions.tables import IS_OPEN, ROW, Condition, Row
from .messages import Address, Malformed
from .relay import Relay

LOOPBACK = "127.0.0.1"
# The self-test's instances begin so, and none of Nova's can. They are neither counted nor audited.
PRETEND = "00000000-5e1f-7e57-"
# How long a password that has run out is good again, for a viewer that was told to come back.
RETURN_SECONDS = 20
# How long an end waits to be recorded: the viewer may come back, or another be taking its place.
_UNDECIDED_SECONDS = {LEFT_BEHIND: RETURN_SECONDS, GUEST_ENDED: 1.5}

REASONS = (
    "wrong-instance", "port-in-use", "full", "unreachable", "not-qemu",
    NO_SESSION, USED_FILE, IN_USE, BARRED, NO_USER,
)  # fmt: skip


class Channel(NamedTuple):
    ref: str
    kind: str
    connection_id: int
    session: str
    source: str
    instance: str
    address: Address  # What Nova last said, to anyone.
    ca: str
    client: str = ""

    @property
    def is_pretend(self) -> bool:
        return self.instance.startswith(PRETEND)


class Consoles(Protocol):
    """Kerbside's own records."""

    def audit(self, channel: Channel, message: str) -> None: ...

    def reopen(self, channel: Channel, address: Address, seconds: int) -> None: ...

    def forget(self, channel: Channel) -> None:
        """Unless the instance has been given another address meanwhile."""


class Gone(Refusal):
    """The instance is certainly not at that address."""


class Ending(NamedTuple):
    reason: str
    when: int
    due: float  # When it is to be recorded.


@dataclass(eq=False)
class Session:
    """One main channel, from its login to its end."""

    guard: Guard
    channel: Channel
    connection_id: int | None = None
    relay: Relay = field(init=False)
    task: Future[None] = field(init=False)  # The loop itself holds a task only weakly.

    def __post_init__(self) -> None:
        self.relay = Relay(self, self.channel.address, self.channel.ca)

    def admit(self, connection_id: int, instance: str) -> None:
        channel = self.channel
        if instance != channel.instance.lower():
            raise Gone("wrong-instance", f"{channel.address} is now {instance}")
        if not channel.is_pretend:
            route = {"connection_id": connection_id, **channel.address._asdict()}
            self.guard.lifecycle.start(channel.session, channel.ref, channel.client, **route)
        self.connection_id = connection_id

    def redirect(self, destination: Address) -> bytes:
        self.guard.lifecycle.send_back(self.channel.session, self.channel.ref)
        self.guard.consoles.reopen(self.channel, destination, RETURN_SECONDS)
        with log.errors("A move couldn't be recorded"):
            self.guard.consoles.audit(self.channel, f"Sent the viewer back, for {destination}")
        return self.guard.way_back


class Guard:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        lifecycle: Lifecycle,
        admissions: Admissions,
        consoles: Consoles,
        way_back: bytes,
        limit: int,
    ) -> None:
        """``way_back`` is the message that sends a viewer to the front door."""
        self.loop, self.lifecycle, self.admissions = loop, lifecycle, admissions
        self.consoles, self.way_back, self.limit = consoles, way_back, limit
        self.refusals = dict.fromkeys(REASONS, 0)
        self.unchecked = 0  # Sessions here whose user Keystone hasn't lately vouched for.
        self._held: set[Session] = set()
        self._endings: dict[Channel, Ending] = {}  # Those that are yet to be recorded.
        self._lock = threading.RLock()

    def route(self, channel: Channel) -> Address:
        """Where the proxy is to dial. Raises ``Refusal``."""
        try:
            return self._relay(channel) if channel.kind == "main" else self._proved(channel)
        except Refusal as refusal:
            self._refuse(channel, refusal)
            raise

    def held(self) -> list[Session]:
        """The users' sessions on this node."""
        with self._lock:
            return [each for each in self._held if not each.channel.is_pretend]

    def beat(self) -> None:
        """Vouches for the open sessions, and cuts any that the record doesn't have as open."""
        for channel, ending in self._endings.copy().items():
            if ending.due <= time.monotonic():
                self._record_end(channel)
        held = self._open()
        channels = *(each.channel for each in held), *self._endings.copy()
        welcome = self.lifecycle.beat([channel.ref for channel in channels])
        self.unchecked = sum(map(is_unchecked, welcome))
        refs = {row.ref for row in welcome}
        self._cut([each for each in held if each.channel.ref not in refs], DISCONNECTED)

    def cut_all(self) -> int:
        return self._cut(self._open(), LEFT_BEHIND)

    def stop(self) -> None:
        """Records every end at once, since the process is about to go."""
        self._cut(self._open(), NODE_LOST)
        for channel in self._endings.copy():
            self._record_end(channel)

    def _open(self) -> list[Session]:
        return [session for session in self.held() if session.relay.is_open]

    def _cut(self, sessions: list[Session], reason: str) -> int:
        for session in sessions:
            self._note_end(session, otherwise=reason)
            self.loop.call_soon_threadsafe(session.relay.cut)
        return len(sessions)

    def _proved(self, channel: Channel) -> Address:
        """The address that its main channel has proved, on this node or another."""
        with self._lock:
            here = {(each.channel.session, each.connection_id): each for each in self._held}
        if main := here.get((channel.session, channel.connection_id)):
            return main.channel.address
        if row := self._live(ROW.id == channel.session, ROW.connection_id == channel.connection_id):
            return Address(row.host, row.port, row.tls_port)
        raise Refusal(NO_SESSION, "its session has no main channel that proved the instance")

    def _live(self, *conditions: Condition) -> Row | None:
        is_vouched_for = ROW.seen > time.time() - LAPSE_SECONDS
        return self.lifecycle.history.first(IS_OPEN, is_vouched_for, *conditions)

    def _relay(self, channel: Channel) -> Address:
        if channel.connection_id:
            raise Refusal(NO_SESSION, "it claims to continue a migration")
        session = Session(self, channel)
        with ExitStack() as unless_relayed:
            if not channel.is_pretend:
                self._check_port(channel)
                row = self.lifecycle.claim(channel.session, channel.ref, channel.client)
                unless_relayed.callback(self.lifecycle.release, channel.session, channel.ref)
                if not row.started:
                    self.admissions.admit_again(row)
            with self._lock:
                others = [each for each in self.held() if each.channel.instance != channel.instance]
                if len(others) >= self.limit and not channel.is_pretend:
                    raise Refusal("full", f"this node holds its limit of {self.limit} sessions")
                listener = socket.create_server((LOOPBACK, 0))
                self._held.add(session)
            unless_relayed.pop_all()
        listener.setblocking(False)
        address = Address(LOOPBACK, listener.getsockname()[1], 0)
        session.task = asyncio.run_coroutine_threadsafe(self._carry(session, listener), self.loop)
        return address

    def _check_port(self, channel: Channel) -> None:
        """QEMU disconnects its viewer at the next login, before it says which instance it is."""
        host, *ports = channel.address
        ports = list(filter(None, ports))
        shared = ROW.host == host, ROW.port.in_(ports) | ROW.tls_port.in_(ports)
        if holder := self._live(*shared, ROW.server_id != channel.instance.lower()):
            raise Gone("port-in-use", f"{channel.address} is now {holder.server_id}")

    async def _carry(self, session: Session, listener: socket.socket) -> None:
        channel, relay, refusal = session.channel, session.relay, None
        try:
            await relay.run(listener)
        except Exception as error:  # Whatever it is, it ends this session and no other.
            refusal = _as_refusal(error, channel.address)
        finally:
            with self._lock:
                self._held.discard(session)
        if channel.is_pretend:
            return
        if relay.is_open:
            if wait := self._note_end(session, otherwise=DISCONNECTED):
                record = partial(self._record_end, channel)
                self.loop.call_later(wait, self.loop.run_in_executor, None, record)
            else:
                await asyncio.to_thread(self._record_end, channel)
        else:
            with log.errors("A file couldn't be given back"):
                await asyncio.to_thread(self.lifecycle.release, channel.session, channel.ref)
        if refusal:
            await asyncio.to_thread(self._refuse, channel, refusal)

    def _note_end(self, session: Session, otherwise: str) -> float:
        """The first note counts. Returns how many seconds its record is still to wait."""
        relay, now = session.relay, time.monotonic()
        reason = GUEST_ENDED if relay.guest_hung_up else otherwise
        reason = LEFT_BEHIND if relay.was_sent_back else reason
        ending = Ending(reason, int(time.time()), now + _UNDECIDED_SECONDS.get(reason, 0))
        return max(self._endings.setdefault(session.channel, ending).due - now, 0)

    def _record_end(self, channel: Channel) -> None:
        """If this fails, the next beat tries again."""
        with log.errors("The end of a session couldn't be recorded"):
            if ending := self._endings.get(channel):
                self.lifecycle.end(channel.session, channel.ref, ending.reason, ending.when)
                self._endings.pop(channel, None)

    def _refuse(self, channel: Channel, refusal: Refusal) -> None:
        if channel.is_pretend:
            return
        with self._lock:
            self.refusals[refusal.reason] += 1
        where = {"address": channel.client, "channel": channel.kind}
        self.lifecycle.refuse(refusal, channel.session, channel.instance.lower(), **where)
        message = f"Refused a {channel.kind} channel ({refusal.reason}): {refusal}"
        with log.errors("A refusal couldn't be recorded"):
            self.consoles.audit(channel, message)
            # Forgetting an instance takes its tokens too, which an open session still needs.
            is_viewed = ROW.server_id == channel.instance.lower()
            if isinstance(refusal, Gone) and not self._live(is_viewed):
                self.consoles.forget(channel)


def _as_refusal(error: Exception, address: Address) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, (Malformed, Fault)):
        return Refusal("not-qemu", f"{address}: {error.args[-1]}")
    kind = Gone if isinstance(error, ConnectionRefusedError) else Refusal
    return kind("unreachable", f"{address}: {str(error) or 'it timed out'}")
