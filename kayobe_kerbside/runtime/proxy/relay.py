"""Carries one main channel between Kerbside's proxy and QEMU, and reads what both say on it."""

import asyncio
import socket
import time
from functools import partial
from typing import Protocol

from ...common import spice
from ...common.profile import Profile
from . import agent_filter, messages
from .agent_filter import AgentFilter
from .link import CHUNK, LOGGED_IN, OPENING_SECONDS, Link, until_either_ends
from .messages import Address, Malformed, Splitter
from .meter import Meter

FOLLOW_SECONDS = 5
# QEMU asks a viewer for a sign of life every 15 s, and drops one that has given none for 30.
SILENT_SECONDS = 25
# The first ping waits until the viewer and QEMU have done with opening the other channels.
FIRST_PING_SECONDS, PING_SECONDS = 2, 5

_MOST_BEFORE_UUID = 8
_OUR_PING = b"kerbsideping"  # In the place of an ID and a time, which a viewer only repeats.
_WATCHED = messages.NAME_A_HYPERVISOR | {messages.CHANNELS_LIST}


class SessionHooks(Protocol):
    """What the relay asks its session. The first two may wait for the database, and may raise."""

    def admit(self, connection_id: int, instance: str) -> None: ...

    def redirect(self, destination: Address) -> bytes:
        """Prepares for the viewer's return, and gives the message that makes it come."""

    def count(self, what: str, is_allowed: bool) -> None: ...


class Relay:
    def __init__(self, session: SessionHooks, address: Address, ca: str, profile: Profile) -> None:
        self._session, self._address, self._ca = session, address, ca
        self._link, self.meter = Link(), Meter()
        self.is_open = self.has_ended = self.was_sent_back = self.was_cut = False
        self.guest_hung_up = self.hypervisor_fell_silent = self.viewer_fell_silent = False
        self._last_heard = time.monotonic()
        # Only whole messages are written, and many at once: a clipboard comes in pieces of 2 KB.
        self._for_guest: list[bytes] = []
        self._for_viewer: list[bytes] = []
        self._from_viewer, self._from_guest = self._to_guest, self._to_viewer
        self._guests_splitter = partial(Splitter, watched=_WATCHED)
        if profile.name:
            ours = AgentFilter(profile, self._to_guest, self._to_viewer, session.count)
            self._from_viewer, self._from_guest = ours.from_viewer, ours.from_guest
            watched = _WATCHED | agent_filter.WATCHED
            self._guests_splitter = partial(Splitter, watched=watched, lets_by=ours.lets_by)

    async def run(self, listener: socket.socket) -> None:
        """Serves the one connection that ``listener`` is for, and raises why it never opened."""
        self._redirecting = asyncio.Lock()
        with self._link as link:
            link.callback(setattr, self, "has_ended", True)
            held = await asyncio.wait_for(self._open(listener), OPENING_SECONDS)
            first, last = held[0][1], held[-1][1]
            identity = messages.connection_id(first), messages.instance(last)
            await asyncio.to_thread(self._session.admit, *identity)
            self.is_open = True
            for kind, body in held:
                if self._wants_identity or kind not in (messages.NAME, messages.INSTANCE):
                    self._from_guest(kind, body)
            self._write()
            await until_either_ends(self._upwards(), self._downwards(), self._ping())
            self.viewer_fell_silent = self.meter.user.is_stalled
            error = self._qemu.reader.exception()
            self.hypervisor_fell_silent = bool(error) and not isinstance(error, ConnectionError)
            has_ended = self._qemu.reader.at_eof() or bool(error)
            self.guest_hung_up = has_ended and time.monotonic() - self._last_heard < SILENT_SECONDS

    def cut(self) -> None:
        """Ends both legs, since a viewer that has stopped reading would keep the other one."""
        if not self.has_ended:
            self.was_cut = True
            self._qemu.writer.transport.abort()
            self._proxy.writer.transport.abort()

    async def redirect(self, at: float = 0) -> None:
        """Sends the viewer back to the front door, now or ``at``. One that stays is cut."""
        async with self._redirecting:  # A hand-over must not undo a migration that it meets.
            body = await asyncio.to_thread(self._session.redirect, self._address)
        self._telling = asyncio.ensure_future(self._tell(body, at))

    async def _tell(self, body: bytes, at: float) -> None:
        await asyncio.sleep(at - time.time())
        self.was_sent_back = True
        asyncio.get_running_loop().call_later(FOLLOW_SECONDS, self.cut)
        if not self.has_ended:
            self._to_viewer(messages.SWITCH_HOST, body)
            self._write()

    async def _open(self, listener: socket.socket) -> list[tuple[int, bytes]]:
        link = self._link
        request = messages.steer((await link.accept(listener))[1])
        login = await link.dial(self._address, self._ca, request.message, request.capabilities)
        self._proxy, self._qemu = link.proxy, link.qemu
        self._header = spice.message_header(link.capabilities)
        self._wants_identity = request.wants_identity
        await link.log_in(login)
        self._proxy.writer.write(LOGGED_IN)
        return await self._until_uuid()

    async def _until_uuid(self) -> list[tuple[int, bytes]]:
        held: list[tuple[int, bytes]] = []
        while len(held) < _MOST_BEFORE_UUID:
            kind, size = self._header.unpack(await self._qemu.reader.readexactly(self._header.size))
            if kind in messages.NAME_A_HYPERVISOR or not (held or kind == spice.MAIN_INIT):
                raise Malformed(f"the message {kind} came too soon")
            held.append((kind, await self._qemu.reader.readexactly(messages.checked_size(size))))
            if kind == messages.INSTANCE:
                return held
        raise Malformed("it didn't say which instance it is")

    async def _ping(self) -> None:
        await asyncio.sleep(FIRST_PING_SECONDS)
        while True:
            if self.meter.user.ask():
                self._to_viewer(messages.PING, _OUR_PING)
                self._write()
            await asyncio.sleep(PING_SECONDS)

    async def _upwards(self) -> None:
        splitter, meter = Splitter(self._header), self.meter
        while data := await self._proxy.reader.read(CHUNK):
            self._last_heard = time.monotonic()
            for kind, body in splitter.split(data):
                if kind != messages.PONG or body != _OUR_PING:
                    self._from_viewer(kind, body)
                # QEMU answers no ping, but it lists its channels. It takes the question for a sign
                # of the viewer's life, so it is asked only once the viewer has answered.
                elif meter.user.answer() and meter.hypervisor.ask():
                    self._to_guest(messages.ATTACH_CHANNELS, b"")
            await self._drain()

    async def _downwards(self) -> None:
        splitter = self._guests_splitter(self._header)
        while data := await self._qemu.reader.read(CHUNK):
            for kind, body in splitter.split(data):
                if kind == messages.UNREAD:
                    self._for_viewer.append(body)
                elif kind == messages.SWITCH_HOST:
                    self._address = messages.destination(body)
                    await self.redirect()
                    await self._telling  # QEMU exits next, which ends this channel.
                elif kind not in messages.NAME_A_HYPERVISOR and not (
                    kind == messages.CHANNELS_LIST and self.meter.hypervisor.answer()
                ):
                    self._from_guest(kind, body)
            await self._drain()

    def _to_guest(self, kind: int, body: bytes) -> None:
        self._for_guest += self._header.pack(kind, len(body)), body

    def _to_viewer(self, kind: int, body: bytes) -> None:
        self._for_viewer += self._header.pack(kind, len(body)), body

    def _write(self) -> list[asyncio.StreamWriter]:
        """Writes what has gathered, and gives the legs that had any."""
        legs = (self._qemu.writer, self._for_guest), (self._proxy.writer, self._for_viewer)
        busy = [(writer, pieces) for writer, pieces in legs if pieces]
        for writer, pieces in busy:
            writer.write(b"".join(pieces))
            pieces.clear()
        return [writer for writer, _ in busy]

    async def _drain(self) -> None:
        for writer in self._write():
            await writer.drain()
