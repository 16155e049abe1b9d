"""Decides where each channel that Kerbside has authorized may go."""

from __future__ import annotations

import asyncio
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

from ...common.sessions import (
    DISCONNECTED,
    GUEST_ENDED,
    HYPERVISOR_LOST,
    IN_USE,
    LEFT_BEHIND,
    NODE_LOST,
    TOO_LARGE,
)
from ...common.sockets import Fault
from .. import log
from ..sessions.admission import BARRED, NO_USER, Admissions, Refusal
from ..sessions.history import LAPSE_SECONDS, is_unchecked
from ..sessions.lifecycle import NO_SESSION, USED_FILE, Lifecycle
from ..sessions.tables import IS_OPEN, ROW, Condition, Row
from . import display
from .dispatcher import Connection
from .messages import Address, Malformed
from .pump import Pipe
from .relay import Relay

LOOPBACK = "127.0.0.1"
# The self-test's instances begin so, and none of Nova's can. They are neither counted nor audited.
SELFTEST_UUID_PREFIX = "00000000-5e1f-7e57-"
# How long a password that has run out is good again, for a viewer that was told to come back.
RETURN_SECONDS = 20
# QEMU drops its viewer this long, at most, before the one that replaces it is recorded.
REPLACING_SECONDS = 1.5
# For this long, a session that has ended can still turn out to have lost its proxy process.
SETTLING_SECONDS = 0.2
# For a viewer to take the last that the proxy had for a display which it has dropped.
DROPPING_SECONDS = 2

REASONS = (
    "wrong-instance", "port-in-use", "full", "unreachable", "not-qemu",
    NO_SESSION, USED_FILE, IN_USE, BARRED, NO_USER,
)  # fmt: skip


@dataclass(frozen=True)
class Channel:
    ref: str
    kind: str
    connection_id: int
    session: str
    source: str
    instance: str
    address: Address  # What Nova last said, to anyone.
    ca: str
    client: str = ""
    password: str = field(default="", repr=False)
    connection: Connection | None = None

    @property
    def is_selftest(self) -> bool:
        return self.instance.startswith(SELFTEST_UUID_PREFIX)


class ConsoleStore(Protocol):
    """Kerbside's own records."""

    def audit(self, channel: Channel, message: str) -> None: ...

    def reopen(self, channel: Channel, address: Address, seconds: int) -> None: ...

    def channels_elsewhere(self, sessions: list[str]) -> dict[str, int]:
        """How many channels each has on the other nodes."""

    def forget(self, channel: Channel) -> None:
        """Forgets the instance, unless it has been given another address meanwhile."""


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
    claimed: Row | None = None  # Its record at the login. The self-test's have none.
    connection_id: int | None = None
    return_seconds: int = RETURN_SECONDS
    connections: list[Connection] = field(default_factory=list)  # Of all its channels here.
    relay: Relay = field(init=False)
    task: Future[None] = field(init=False)  # The loop itself holds a task only weakly.

    def __post_init__(self) -> None:
        self.relay = Relay(self, self.channel.address, self.channel.ca)

    def admit(self, connection_id: int, instance: str) -> None:
        channel = self.channel
        if instance != channel.instance.lower():
            raise Gone("wrong-instance", f"{channel.address} is now {instance}")
        if self.claimed:
            route = {"connection_id": connection_id, **channel.address._asdict()}
            viewer = "browser" if channel.connection and channel.connection.is_browser else "native"
            self.guard.lifecycle.start(self.claimed, channel.client, viewer, **route)
        self.connection_id = connection_id

    def redirect(self, destination: Address) -> bytes:
        self.guard.lifecycle.send_back(self.channel.session, self.channel.ref)
        self.guard.consoles.reopen(self.channel, destination, self.return_seconds)
        with log.errors("A move couldn't be recorded"):
            self.guard.consoles.audit(self.channel, f"Sent the viewer back, for {destination}")
        return self.guard.way_back


class Guard:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        lifecycle: Lifecycle,
        admissions: Admissions,
        consoles: ConsoleStore,
        way_back: bytes,
        limit: int,
    ) -> None:
        """Takes as ``way_back`` the message that sends a viewer to the front door."""
        self.loop, self.lifecycle, self.admissions = loop, lifecycle, admissions
        self.consoles, self.way_back, self.limit = consoles, way_back, limit
        self.refusals = dict.fromkeys(REASONS, 0)
        self.unchecked = 0  # Sessions here whose user Keystone hasn't lately vouched for.
        self._held: set[Session] = set()
        self._endings: dict[Channel, Ending] = {}  # Those that are yet to be recorded.
        self._displays: set[Future[None]] = set()
        self._lock, self._pipe = threading.RLock(), Pipe()

    def route(self, channel: Channel) -> Address:
        """Where the proxy is to dial. Raises ``Refusal``."""
        try:
            return self._relay(channel) if channel.kind == "main" else self._join(channel)
        except Refusal as refusal:
            self._refuse(channel, refusal)
            raise

    def held(self) -> list[Session]:
        """The users' sessions on this node."""
        with self._lock:
            return [each for each in self._held if not each.channel.is_selftest]

    def open_sessions(self) -> list[Session]:
        return [each for each in self.held() if each.relay.is_open and not each.relay.has_ended]

    def main_channel(self, password: str, connection_id: int) -> Channel | None:
        """Finds that of the session which is open here with that password and that ID."""
        session = self._session(connection_id, lambda main: main.password == password)
        return session.channel if session else None

    def cut_orphans(self) -> None:
        """Ends whole each session that had a channel in a proxy process that has died."""
        opened = [each for each in self.held() if each.relay.is_open]
        self._cut(
            [s for s in opened if any(c.has_lost_its_process() for c in s.connections)], NODE_LOST
        )

    def beat(self) -> None:
        """Vouches for the open sessions, and cuts any that the record doesn't have as open."""
        for channel, ending in self._endings.copy().items():
            if ending.due <= time.monotonic():
                self._record_end(channel)
        held = self.open_sessions()
        channels = *(each.channel for each in held), *self._endings.copy()
        welcome = self.lifecycle.beat([channel.ref for channel in channels])
        self.unchecked = sum(map(is_unchecked, welcome))
        refs = {row.ref for row in welcome}
        self._cut([each for each in held if each.channel.ref not in refs], DISCONNECTED)

    def cut_all(self) -> int:
        return self._cut(self.open_sessions(), LEFT_BEHIND)

    def stop(self) -> None:
        """Records every end at once, since the process is about to go."""
        self._cut(self.open_sessions(), NODE_LOST)
        for channel in self._endings.copy():
            self._record_end(channel)

    def _cut(self, sessions: list[Session], reason: str) -> int:
        for session in sessions:
            self._note_end(session, otherwise=reason)
            self.loop.call_soon_threadsafe(session.relay.cut)
        return len(sessions)

    def _session(self, connection_id: int, fits: Callable[[Channel], bool]) -> Session | None:
        with self._lock:
            same_id = [each for each in self._held if each.connection_id == connection_id]
        return next((s for s in same_id if fits(s.channel) and not s.relay.has_ended), None)

    def _join(self, channel: Channel) -> Address:
        """Sends it to the address that its main channel has proved, on this node or another."""
        id = channel.connection_id
        if session := self._session(id, lambda main: main.session == channel.session):
            session.connections += filter(None, [channel.connection])
            address = session.channel.address
        elif row := self._live(ROW.id == channel.session, ROW.connection_id == id):
            address = Address(row.host, row.port, row.tls_port)
        else:
            raise Refusal(NO_SESSION, "its session has no main channel that proved the instance")
        if channel.kind != "display":
            return address
        listener, ours = _listen()
        task = asyncio.run_coroutine_threadsafe(
            self._show(channel, session, listener, address), self.loop
        )
        self._displays.add(task)
        task.add_done_callback(self._displays.discard)
        return ours

    async def _show(
        self, channel: Channel, session: Session | None, listener: socket.socket, address: Address
    ) -> None:
        try:
            if await display.carry(listener, address, channel.ca, self._pipe) and session:
                # Kerbside's proxy hangs up on both sides, and doesn't say why, for one reason.
                await asyncio.sleep(DROPPING_SECONDS)
                was_dropped = channel.connection and channel.connection.was_dropped
                if was_dropped and not session.relay.has_ended:
                    self._cut([session], TOO_LARGE)
        except (EOFError, ConnectionResetError, BrokenPipeError):
            pass  # The viewer or the guest has left, as its main channel will show.
        except Exception as error:
            refusal = _as_refusal(error, address)
            await asyncio.to_thread(self._refuse, channel, Refusal(refusal.reason, str(refusal)))

    def _live(self, *conditions: Condition) -> Row | None:
        is_vouched_for = ROW.seen > time.time() - LAPSE_SECONDS
        where = ROW.server_id, ROW.host, ROW.port, ROW.tls_port
        return self.lifecycle.history.first(IS_OPEN, is_vouched_for, *conditions, only=where)

    def _relay(self, channel: Channel) -> Address:
        if channel.connection_id:
            raise Refusal(NO_SESSION, "it claims to continue a migration")
        session = Session(self, channel, connections=[*filter(None, [channel.connection])])
        with ExitStack() as unless_relayed:
            if not channel.is_selftest:
                self._check_port(channel)
                row = self.lifecycle.claim(channel.session, channel.ref, channel.client)
                unless_relayed.callback(self.lifecycle.release, channel.session, channel.ref)
                session.claimed = row
                if not row.started:
                    self.admissions.admit_again(row)
            with self._lock:
                held = (each for each in self.held() if not each.relay.has_ended)
                others = [each for each in held if each.channel.instance != channel.instance]
                if len(others) >= self.limit and not channel.is_selftest:
                    raise Refusal("full", f"this node holds its limit of {self.limit} sessions")
                listener, address = _listen()
                self._held.add(session)
            unless_relayed.pop_all()
        session.task = asyncio.run_coroutine_threadsafe(self._carry(session, listener), self.loop)
        return address

    def _check_port(self, channel: Channel) -> None:
        """Refuses a port in use. QEMU drops its viewer before it says which instance it is."""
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
            await asyncio.sleep(SETTLING_SECONDS if relay.is_open else 0)
            with self._lock:
                self._held.discard(session)
            # A hypervisor that has fallen silent would leave the other channels frozen. The main
            # one, unless it was cut, may still have the message that sends its viewer back.
            for connection in session.connections[0 if relay.was_cut else 1 :]:
                connection.end()
        if channel.is_selftest:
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
        reason = HYPERVISOR_LOST if relay.hypervisor_fell_silent else reason
        reason = LEFT_BEHIND if relay.was_sent_back else reason
        # The viewer may come back, or another be taking its place.
        wait = {LEFT_BEHIND: session.return_seconds, GUEST_ENDED: REPLACING_SECONDS}.get(reason, 0)
        ending = Ending(reason, int(time.time()), now + wait)
        return max(self._endings.setdefault(session.channel, ending).due - now, 0)

    def _record_end(self, channel: Channel) -> None:
        """Writes a noted end to the record. If this fails, the next beat tries again."""
        with log.errors("The end of a session couldn't be recorded"):
            if ending := self._endings.get(channel):
                self.lifecycle.end(channel.session, channel.ref, ending.reason, ending.when)
                self._endings.pop(channel, None)

    def _refuse(self, channel: Channel, refusal: Refusal) -> None:
        if channel.is_selftest:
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


def _listen() -> tuple[socket.socket, Address]:
    listener = socket.create_server((LOOPBACK, 0))
    listener.setblocking(False)
    return listener, Address(LOOPBACK, listener.getsockname()[1], 0)


def _as_refusal(error: Exception, address: Address) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, (Malformed, Fault)):
        return Refusal("not-qemu", f"{address}: {error.args[-1]}")
    kind = Gone if isinstance(error, ConnectionRefusedError) else Refusal
    return kind("unreachable", f"{address}: {str(error) or 'it timed out'}")
