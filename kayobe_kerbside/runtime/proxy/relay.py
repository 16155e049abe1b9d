"""Carries one main channel between Kerbside's proxy and QEMU, and reads what QEMU says on it."""

import asyncio
import socket
import time
from typing import Protocol

from ...common import spice
from . import messages
from .link import CHUNK, LOGGED_IN, OPENING_SECONDS, Link, until_either_ends
from .messages import Address, Malformed

FOLLOW_SECONDS = 5
# QEMU asks a viewer for a sign of life every 15 s, and drops one that has given none for 30.
SILENT_SECONDS = 25

_MOST_BEFORE_UUID = 8


class SessionHooks(Protocol):
    """What the relay asks the guard. Both calls may wait for the database, and may raise."""

    def admit(self, connection_id: int, instance: str) -> None: ...

    def redirect(self, destination: Address) -> bytes:
        """Prepares for the viewer's return, and gives the message that makes it come."""


class Relay:
    def __init__(self, session: SessionHooks, address: Address, ca: str) -> None:
        self._session, self._address, self._ca = session, address, ca
        self._link = Link()
        self.is_open = self.has_ended = self.was_sent_back = self.was_cut = False
        self.guest_hung_up = self.hypervisor_fell_silent = False
        self._last_heard = time.monotonic()

    async def run(self, listener: socket.socket) -> None:
        """Serves the one connection that ``listener`` is for, and raises why it never opened."""
        self._between_messages, self._redirecting = asyncio.Lock(), asyncio.Lock()
        with self._link as link:
            link.callback(setattr, self, "has_ended", True)
            held = await asyncio.wait_for(self._open(listener), OPENING_SECONDS)
            first, last = held[0][1], held[-1][1]
            identity = messages.connection_id(first), messages.instance(last)
            await asyncio.to_thread(self._session.admit, *identity)
            self.is_open = True
            for kind, body in held:
                if self._wants_identity or kind not in (messages.NAME, messages.INSTANCE):
                    self._send(kind, body)
            await until_either_ends(self._upwards(), self._downwards())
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
        # It isn't awaited, since a viewer that has stalled within a message may never take it.
        self._telling = asyncio.ensure_future(self._tell(body, at))

    async def _tell(self, body: bytes, at: float) -> None:
        await asyncio.sleep(at - time.time())
        self.was_sent_back = True
        asyncio.get_running_loop().call_later(FOLLOW_SECONDS, self.cut)
        async with self._between_messages:
            if not self.has_ended:
                self._send(messages.SWITCH_HOST, body)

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

    async def _upwards(self) -> None:
        while data := await self._proxy.reader.read(CHUNK):
            self._last_heard = time.monotonic()
            self._qemu.writer.write(data)
            await self._qemu.writer.drain()

    async def _downwards(self) -> None:
        """Passes on many messages at once, since a clipboard comes in pieces of 2 KB."""
        data = b""
        while True:
            data = await self._at_least(self._header.size, data)
            if end := messages.ordinary_run(data, self._header):
                await self._pass_on(data[:end], unread=end - len(data))
            else:
                kind, size = self._header.unpack_from(data)
                end = self._header.size + messages.checked_size(size)
                data = await self._at_least(end, data)
                if kind == messages.SWITCH_HOST:
                    self._address = messages.destination(data[self._header.size : end])
                    await self.redirect()
                    await self._telling  # QEMU exits next, which ends this channel.
            data = data[end:]

    async def _at_least(self, size: int, data: bytes) -> bytes:
        while len(data) < size:
            if not (more := await self._qemu.reader.read(CHUNK)):
                raise EOFError
            data += more
        return data

    async def _pass_on(self, data: bytes, unread: int) -> None:
        """Sends whole messages on. ``unread`` is how much of the last one QEMU has yet to send."""
        async with self._between_messages:
            self._proxy.writer.write(data)
            for left in range(unread, 0, -CHUNK):
                await self._proxy.writer.drain()
                self._proxy.writer.write(await self._qemu.reader.readexactly(min(left, CHUNK)))
        await self._proxy.writer.drain()

    def _send(self, kind: int, body: bytes) -> None:
        self._proxy.writer.write(self._header.pack(kind, len(body)) + body)
