"""Decides where each channel that Kerbside has authorized may go."""

from __future__ import annotations

import asyncio
import math
import socket
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from ...common.profile import Profile, counted_as
from ...common.sessions import (
    DISCONNECTED,
    GUEST_ENDED,
    IN_USE,
    LEFT_BEHIND,
    NO_PROFILE,
    NODE_LOST,
    NOT_OWNER,
    REVOKED,
    TOO_LARGE,
)
from ...common.sockets import Fault
from .. import log
from ..sessions import declared
from ..sessions.activity import Activity
from ..sessions.admission import (
    BARRED,
    NO_USER,
    Admissions,
    Desktop,
    Refusal,
    applicant_of,
    require_profile,
)
from ..sessions.figures import Figures
from ..sessions.history import LAPSE_SECONDS, is_unchecked
from ..sessions.lifecycle import NO_SESSION, USED_FILE, Lifecycle
from ..sessions.tables import IS_OPEN, ROW, Condition, Row
from . import display, inputs
from .messages import Address, Malformed
from .pump import Pipe
from .session import Channel, ConsoleStore, Gone, Records, Session

LOOPBACK = "127.0.0.1"
# QEMU drops its viewer this long, at most, before the one that replaces it is recorded.
REPLACING_SECONDS = 1.5
# For this long, a session that has ended can still turn out to have lost its proxy process.
SETTLING_SECONDS = 0.2
# For a viewer to take the last that the proxy had for a display which it has dropped.
DROPPING_SECONDS = 2
# A full node whose profiles have all changed sends its viewers back over this many beats.
FOLLOWING_BEATS = 8

REASONS = (
    "wrong-instance", "port-in-use", "full", "unreachable", "not-qemu", "restricted",
    NO_SESSION, USED_FILE, IN_USE, BARRED, NO_USER, NO_PROFILE, NOT_OWNER,
)  # fmt: skip


class Ending(NamedTuple):
    reason: str
    when: int
    due: float  # When it is to be recorded.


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
        self.activity = Activity(lifecycle.history)
        self.on_trial: dict[str, Profile] = {}  # That of each of the self-test's instances.
        self.refusals = dict.fromkeys(REASONS, 0)
        self.unchecked = 0  # Sessions here whose user Keystone hasn't lately vouched for.
        self._held: set[Session] = set()
        self._endings: dict[Channel, Ending] = {}  # Those that are yet to be recorded.
        self._tasks: set[Future[None]] = set()
        self._lock, self._pipe = threading.RLock(), Pipe()

    def route(self, channel: Channel) -> Address:
        """Where the proxy is to dial. Raises ``Refusal``."""
        if channel.connection:
            channel.connection.kind = channel.kind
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

    def session_on_trial(self, instance: str) -> Session:
        with self._lock:
            return next(each for each in self._held if each.channel.instance == instance)

    def cut_orphans(self) -> None:
        """Ends whole each session that had a channel in a proxy process that has died."""
        opened = [each for each in self.held() if each.relay.is_open]
        self._cut(
            [s for s in opened if any(c.has_lost_its_process() for c in s.connections)], NODE_LOST
        )

    def beat(self, node_delay_ms: float | None = None) -> list[Figures]:
        """Vouches for the open sessions, ends any that may not go on, and gives their figures."""
        for session in self.open_sessions():  # This needs no database.
            self.cut_if_overdue(session)
        for channel, ending in self._endings.copy().items():
            if ending.due <= time.monotonic():
                self._record_end(channel)
        self.activity.write()
        held = {each.channel.ref: each for each in self.open_sessions()}
        figures = {ref: s.relay.meter.read(s.connections, node_delay_ms) for ref, s in held.items()}
        ending_refs = dict.fromkeys(channel.ref for channel in self._endings.copy())
        welcome = {row.ref: row for row in self.lifecycle.beat({**ending_refs, **figures})}
        self.unchecked = sum(map(is_unchecked, welcome.values()))
        self._cut([held[ref] for ref in held.keys() - welcome], DISCONNECTED)
        self._follow_profiles({held[ref]: welcome[ref] for ref in held.keys() & welcome})
        return list(figures.values())

    def cut_if_overdue(self, session: Session) -> None:
        if reason := session.overdue():
            self._cut([session], reason)

    def _follow_profiles(self, rows: dict[Session, Row]) -> None:
        """Holds open sessions to the profiles as they are now.

        What may pass is settled between the viewer and the agent as they meet. So a viewer whose
        gates have changed is sent back to log in again, and is cut if it stays.
        """
        projects = {row.project_id for row in rows.values()}
        profiles = declared.profiles_of(self.lifecycle.history, projects) if rows else {}
        behind = []
        for session, row in rows.items():
            session.last_input = max(session.last_input, row.last_input or 0)  # From any node.
            profile = profiles.get(row.project_id, session.profile)
            try:
                require_profile(applicant_of(row), Desktop(profile=profile, owner_id=row.owner_id))
            except Refusal:
                self.lifecycle.close([row], REVOKED)
                self._cut([session], REVOKED)
                continue
            if profile.gates == session.profile.gates:
                session.profile = profile
            elif not session.relay.was_sent_back:
                behind.append(session)
        for session in behind[: math.ceil(self.limit / FOLLOWING_BEATS)]:
            self._start(session.relay.redirect())

    def cut_all(self) -> int:
        return self._cut(self.open_sessions(), LEFT_BEHIND)

    def stop(self) -> None:
        """Records every end at once, since the process is about to go."""
        self._cut(self.open_sessions(), NODE_LOST)
        for channel in self._endings.copy():
            self._record_end(channel)

    def _cut(self, sessions: list[Session], reason: str) -> int:
        for session in sessions:
            if not session.channel.is_selftest:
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
            address, profile = session.channel.address, session.profile
        elif row := self._live(ROW.id == channel.session, ROW.connection_id == id):
            address = Address(row.host, row.port, row.tls_port)
            known = declared.profiles_of(self.lifecycle.history, [row.project_id])
            if not (elsewhere := known.get(row.project_id)):
                raise Refusal(NO_PROFILE, "its project's profile isn't known")
            profile = elsewhere
        else:
            raise Refusal(NO_SESSION, "its session has no main channel that proved the instance")
        is_admitted = profile.admits(channel.kind)
        if profile.name and (what := counted_as(channel.kind)) and not channel.is_selftest:
            self.activity.note_transfer(channel.session, what, is_admitted)
        if not is_admitted:
            raise Refusal("restricted", f"the profile {profile.name} allows no such channel")
        if session:
            session.connections += filter(None, [channel.connection])
        if not (carry := {"display": self._show, "inputs": self._type}.get(channel.kind)):
            return address
        listener, ours = _listen()
        self._start(self._refusing(channel, address, carry(channel, session, listener, address)))
        return ours

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.run_coroutine_threadsafe(work, self.loop))
        task.add_done_callback(self._tasks.discard)

    async def _type(
        self, channel: Channel, session: Session | None, listener: socket.socket, address: Address
    ) -> None:
        def used() -> None:
            if session:
                session.last_input = time.time()
            if not channel.is_selftest:
                self.activity.note_input(channel.session)

        await inputs.carry(listener, address, channel.ca, used)

    async def _show(
        self, channel: Channel, session: Session | None, listener: socket.socket, address: Address
    ) -> None:
        if await display.carry(listener, address, channel.ca, self._pipe) and session:
            # Kerbside's proxy hangs up on both sides, and doesn't say why, for one reason.
            await asyncio.sleep(DROPPING_SECONDS)
            was_dropped = channel.connection and channel.connection.was_dropped
            if was_dropped and not session.relay.has_ended:
                self._cut([session], TOO_LARGE)

    async def _refusing(
        self, channel: Channel, address: Address, carrying: Coroutine[None, None, None]
    ) -> None:
        try:
            await carrying
        except (EOFError, ConnectionResetError, BrokenPipeError):
            pass  # The viewer or the guest has left, as its main channel will show.
        except Exception as error:
            refusal = _as_refusal(error, address)
            await asyncio.to_thread(self._refuse, channel, Refusal(refusal.reason, str(refusal)))

    def _live(self, *conditions: Condition) -> Row | None:
        is_vouched_for = ROW.seen > time.time() - LAPSE_SECONDS
        where = ROW.server_id, ROW.project_id, ROW.host, ROW.port, ROW.tls_port
        return self.lifecycle.history.first(IS_OPEN, is_vouched_for, *conditions, only=where)

    def _relay(self, channel: Channel) -> Address:
        if channel.connection_id:
            raise Refusal(NO_SESSION, "it claims to continue a migration")
        row, profile = None, self.on_trial.get(channel.instance, Profile())
        with ExitStack() as unless_relayed:
            if not channel.is_selftest:
                self._check_port(channel)
                row = self.lifecycle.claim(channel.session, channel.ref, channel.client)
                unless_relayed.callback(self.lifecycle.release, channel.session, channel.ref)
                profile = self.admissions.admit_again(row)
            records = Records(self.lifecycle, self.activity, self.consoles)
            session = Session(records, self.way_back, channel, profile, row)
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
        reason, now = session.why_it_ended(otherwise), time.monotonic()
        # The viewer may come back, or another be taking its place.
        wait = {LEFT_BEHIND: session.return_seconds, GUEST_ENDED: REPLACING_SECONDS}.get(reason, 0)
        ending = Ending(reason, int(time.time()), now + wait)
        return max(self._endings.setdefault(session.channel, ending).due - now, 0)

    def _record_end(self, channel: Channel) -> None:
        """Writes a noted end to the record. If this fails, the next beat tries again."""
        with log.errors("The end of a session couldn't be recorded"):
            if ending := self._endings.get(channel):
                self.activity.write()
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
