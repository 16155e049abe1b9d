"""Decides where each channel that Kerbside has authorized may go."""

from __future__ import annotations

import asyncio
import socket
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ...wire.sockets import Fault
from .. import log
from .messages import Address, Malformed
from .recorder import DISCONNECTED, GUEST_ENDED, LEFT_BEHIND, Recorder
from .relay import Relay
from .sessions import Sessions

LOOPBACK = "127.0.0.1"
# The self-test's instances begin so, and none of Nova's can. They are neither counted nor audited.
PRETEND = "00000000-5e1f-7e57-"
# How long a password that has run out is good again, for a viewer that was told to come back.
RETURN_SECONDS = 20
# How long an end waits to be recorded: the viewer may come back, or another be taking its place.
_UNDECIDED_SECONDS = {LEFT_BEHIND: RETURN_SECONDS, GUEST_ENDED: 1.5, DISCONNECTED: 0}

REASONS = ("wrong-instance", "port-in-use", "no-session", "full", "unreachable", "not-qemu")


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


class Consoles(Protocol):
    """Kerbside's own records."""

    def audit(self, channel: Channel, message: str) -> None: ...

    def reopen(self, channel: Channel, address: Address, seconds: int) -> None: ...

    def forget(self, channel: Channel) -> None:
        """Unless the instance has been given another address meanwhile."""


class Refusal(Exception):
    def __init__(self, reason: str, detail: str, *, gone: bool = False) -> None:
        """``gone`` says that the instance is certainly not at that address."""
        super().__init__(detail)
        self.reason, self.gone = reason, gone


@dataclass(eq=False)
class Session:
    """One main channel, from its login to its end."""

    guard: Guard
    channel: Channel
    relay: Relay = field(init=False)
    task: Future[None] = field(init=False)  # The loop itself holds a task only weakly.

    def __post_init__(self) -> None:
        self.relay = Relay(self, self.channel.address, self.channel.ca)

    def admit(self, connection_id: int, instance: str) -> None:
        channel = self.channel
        if instance != channel.instance.lower():
            raise Refusal("wrong-instance", f"{channel.address} is now {instance}", gone=True)
        who = channel.session, channel.source, instance, channel.ref, channel.client
        if not (instance.startswith(PRETEND) or self.guard.recorder.start(*who)):
            raise Refusal("no-session", "its session has been closed")
        self.guard.sessions.open(
            channel.session, channel.ref, connection_id, channel.instance, channel.address
        )

    def redirect(self, destination: Address) -> bytes:
        self.guard.consoles.reopen(self.channel, destination, RETURN_SECONDS)
        with log.errors("A move couldn't be recorded"):
            self.guard.consoles.audit(self.channel, f"Sent the viewer back, for {destination}")
        return self.guard.way_back


class Guard:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        sessions: Sessions,
        consoles: Consoles,
        recorder: Recorder,
        way_back: bytes,
        limit: int,
    ) -> None:
        """``way_back`` is the message that sends a viewer to the front door."""
        self.loop, self.sessions, self.consoles, self.way_back = loop, sessions, consoles, way_back
        self.recorder, self.limit = recorder, limit
        self.refusals = dict.fromkeys(REASONS, 0)
        self._held: set[Session] = set()
        self._lock = threading.RLock()

    def route(self, channel: Channel) -> Address:
        """Where the proxy is to dial. Raises ``Refusal``."""
        try:
            if channel.kind == "main":
                return self._relay(channel)
            if address := self.sessions.address_of(channel.session, channel.connection_id):
                return address
            raise Refusal("no-session", "its session has no main channel that proved the instance")
        except Refusal as refusal:
            self._record(channel, refusal)
            raise

    def held(self) -> list[Session]:
        """The users' sessions on this node."""
        with self._lock:
            return [each for each in self._held if not each.channel.instance.startswith(PRETEND)]

    def beat(self) -> None:
        channels = [each.channel for each in self.held() if each.relay.is_open]
        self.recorder.beat([channel.ref for channel in channels])
        self.sessions.prepare()
        self.sessions.beat([channel.session for channel in channels])

    def cut_all(self) -> int:
        held = [session for session in self.held() if session.relay.is_open]
        for session in held:
            self.loop.call_soon_threadsafe(session.relay.cut)
        return len(held)

    def _relay(self, channel: Channel) -> Address:
        if channel.connection_id:
            raise Refusal("no-session", "it claims to continue a migration")
        # QEMU disconnects its viewer at the next login, before it says which instance it is.
        if holder := self.sessions.holder(channel.address, other_than=channel.instance):
            raise Refusal("port-in-use", f"{channel.address} is now {holder}", gone=True)
        session = Session(self, channel)
        with self._lock:
            others = [each for each in self.held() if each.channel.instance != channel.instance]
            if len(others) >= self.limit and not channel.instance.startswith(PRETEND):
                raise Refusal("full", f"this node holds its limit of {self.limit} sessions")
            listener = socket.create_server((LOOPBACK, 0))
            self._held.add(session)
        listener.setblocking(False)
        address = Address(LOOPBACK, listener.getsockname()[1], 0)
        session.task = asyncio.run_coroutine_threadsafe(self._carry(session, listener), self.loop)
        return address

    async def _carry(self, session: Session, listener: socket.socket) -> None:
        channel, refusal = session.channel, None
        try:
            await session.relay.run(listener)
        except Exception as error:  # Whatever it is, it ends this session and no other.
            refusal = _as_refusal(error, channel.address)
        finally:
            with self._lock:
                self._held.discard(session)
        with log.errors("The end of a session couldn't be recorded"):
            if session.relay.is_open:
                self._record_end(session)
                await asyncio.to_thread(self.sessions.close, channel.session, channel.ref)
            if refusal:
                await asyncio.to_thread(self._record, channel, refusal)

    def _record_end(self, session: Session) -> None:
        channel, relay, now = session.channel, session.relay, int(time.time())
        reason = GUEST_ENDED if relay.guest_hung_up else DISCONNECTED
        reason = LEFT_BEHIND if relay.was_sent_back else reason

        def record() -> None:
            with log.errors("The end of a session couldn't be recorded"):
                self.recorder.end(channel.session, channel.ref, reason, now)

        self.loop.call_later(_UNDECIDED_SECONDS[reason], self.loop.run_in_executor, None, record)

    def _record(self, channel: Channel, refusal: Refusal) -> None:
        if channel.instance.startswith(PRETEND):
            return
        with self._lock:
            self.refusals[refusal.reason] += 1
        where = {"server_id": channel.instance, "address": channel.client, "channel": channel.kind}
        self.recorder.refuse(channel.session, reason=refusal.reason, detail=str(refusal), **where)
        message = f"Refused a {channel.kind} channel ({refusal.reason}): {refusal}"
        with log.errors("A refusal couldn't be recorded"):
            self.consoles.audit(channel, message)
            # Forgetting an instance takes its tokens too, which an open session still needs.
            if refusal.gone and not self.sessions.is_viewed(channel.instance):
                self.consoles.forget(channel)


def _as_refusal(error: Exception, address: Address) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, (Malformed, Fault)):
        return Refusal("not-qemu", f"{address}: {error.args[-1]}")
    gone = isinstance(error, ConnectionRefusedError)
    return Refusal("unreachable", f"{address}: {str(error) or 'it timed out'}", gone=gone)
