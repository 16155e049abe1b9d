"""Carries one main channel between Kerbside's proxy and QEMU, and reads what QEMU says on it."""

from __future__ import annotations

import asyncio
import socket
import time
from collections.abc import Awaitable
from contextlib import ExitStack, suppress
from functools import lru_cache
from typing import NamedTuple, Protocol

from ...wire import spice, tls
from ...wire.sockets import Fault, keep_alive
from . import messages
from .messages import Address, Malformed

# Less than the 15 s after which the proxy gives up, so that the reason is ours to log.
OPENING_SECONDS = 12
FOLLOW_SECONDS = 5
# QEMU asks a viewer for a sign of life every 15 s, and drops one that has given none for 30.
SILENT_SECONDS = 25

_CHUNK = 256 * 1024
_MOST_BEFORE_UUID = 8
_trusting = lru_cache(16)(tls.trusting)


class Session(Protocol):
    """What the relay asks the guard. Both calls may wait for the database, and may raise."""

    def admit(self, connection_id: int, instance: str) -> None: ...

    def redirect(self, destination: Address) -> bytes:
        """Prepares for the viewer's return, and gives the message that makes it come."""


class Leg(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def link(self) -> tuple[bytes, bytes]:
        header = await self.reader.readexactly(messages.LINK_HEADER_SIZE)
        return header, await self.reader.readexactly(messages.link_size(header))


class Relay:
    def __init__(self, session: Session, address: Address, ca: str) -> None:
        self._session, self._address, self._ca = session, address, ca
        self._legs = ExitStack()
        self.is_open = self.was_sent_back = self.guest_hung_up = False
        self._last_heard = time.monotonic()

    async def run(self, listener: socket.socket) -> None:
        """Serves the one connection that ``listener`` is for, and raises why it never opened."""
        self._between_messages, self._redirecting = asyncio.Lock(), asyncio.Lock()
        with self._legs:
            held = await asyncio.wait_for(self._open(listener), OPENING_SECONDS)
            first, last = held[0][1], held[-1][1]
            identity = messages.connection_id(first), messages.instance(last)
            await asyncio.to_thread(self._session.admit, *identity)
            self.is_open = True
            for kind, body in held:
                if self._wants_identity or kind not in (messages.NAME, messages.INSTANCE):
                    self._send(kind, body)
            await _until_either_ends(self._upwards(), self._downwards())
            has_ended = self._qemu.reader.at_eof() or bool(self._qemu.reader.exception())
            self.guest_hung_up = has_ended and time.monotonic() - self._last_heard < SILENT_SECONDS

    def cut(self) -> None:
        """QEMU closes the other channels when it loses this one."""
        self._qemu.writer.transport.abort()

    async def redirect(self) -> None:
        """Sends the viewer back to the front door. One that stays is disconnected."""
        async with self._redirecting:  # A hand-over must not undo a migration that it meets.
            body = await asyncio.to_thread(self._session.redirect, self._address)
        self.was_sent_back = True
        asyncio.get_running_loop().call_later(FOLLOW_SECONDS, self.cut)
        async with self._between_messages:
            self._send(messages.SWITCH_HOST, body)

    async def _open(self, listener: socket.socket) -> list[tuple[int, bytes]]:
        with listener:
            sock, _ = await asyncio.get_running_loop().sock_accept(listener)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._proxy = Leg(*await asyncio.open_connection(sock=sock, limit=_CHUNK))
        self._legs.callback(self._proxy.writer.close)
        request = messages.steer((await self._proxy.link())[1])
        reply, offered = await self._dial(request.message)
        agreed = request.capabilities & offered
        self._header = spice.message_header(agreed)
        self._wants_identity = request.wants_identity

        self._proxy.writer.write(reply)
        mechanism = spice.WORD.size if agreed & spice.AUTH_SELECTION else 0
        login = await self._proxy.reader.readexactly(mechanism + messages.TICKET_SIZE)
        self._qemu.writer.write(login)
        result = await self._qemu.reader.readexactly(spice.WORD.size)
        self._proxy.writer.write(result)
        if result != spice.WORD.pack(spice.OK):
            raise Fault("denied", "QEMU refused the login")
        return await self._until_uuid()

    async def _dial(self, request: bytes) -> tuple[bytes, int]:
        """As the proxy does: plaintext first, then TLS with any certificate of the source's CA."""
        host, port, tls_port = self._address
        for number, secure in ((port, False), (tls_port, True)):
            if not number:
                continue
            self._qemu = await self._connect(host, number, secure)
            self._qemu.writer.write(request)
            header, body = await self._qemu.link()
            reply = spice.parse_reply(body)
            if reply.error == spice.OK:
                return header + body, reply.capabilities
            self._qemu.writer.transport.abort()
            if reply.error != spice.NEED_SECURED:
                raise Fault("not-spice", f"the link was answered with SPICE error {reply.error}")
        raise Fault("not-tls", "QEMU demands TLS, and Nova named no port for it")

    async def _connect(self, host: str, port: int, secure: bool) -> Leg:
        ca = self._ca
        context = _trusting(ca, system=not ca, check_name=not ca) if secure else None
        leg = Leg(*await asyncio.open_connection(host, port, ssl=context, limit=_CHUNK))
        self._legs.callback(leg.writer.transport.abort)
        keep_alive(leg.writer.get_extra_info("socket"))
        return leg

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
        while data := await self._proxy.reader.read(_CHUNK):
            self._last_heard = time.monotonic()
            self._qemu.writer.write(data)
            await self._qemu.writer.drain()

    async def _downwards(self) -> None:
        """Passes on many messages at once, since a clipboard comes in pieces of 2 KB."""
        data = b""
        while True:
            data = await self._at_least(self._header.size, data)
            if end := messages.ordinary_run(data, self._header):
                await self._pass_on(data[:end], owed=end - len(data))
            else:
                kind, size = self._header.unpack_from(data)
                end = self._header.size + messages.checked_size(size)
                data = await self._at_least(end, data)
                if kind == messages.SWITCH_HOST:
                    self._address = messages.destination(data[self._header.size : end])
                    await self.redirect()
            data = data[end:]

    async def _at_least(self, size: int, data: bytes) -> bytes:
        while len(data) < size:
            if not (more := await self._qemu.reader.read(_CHUNK)):
                raise EOFError
            data += more
        return data

    async def _pass_on(self, data: bytes, owed: int) -> None:
        """``owed`` is how much of the last message QEMU has yet to send."""
        async with self._between_messages:
            self._proxy.writer.write(data)
            for left in range(owed, 0, -_CHUNK):
                await self._proxy.writer.drain()
                self._proxy.writer.write(await self._qemu.reader.readexactly(min(left, _CHUNK)))
        await self._proxy.writer.drain()

    def _send(self, kind: int, body: bytes) -> None:
        self._proxy.writer.write(self._header.pack(kind, len(body)) + body)


async def _until_either_ends(*directions: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(direction) for direction in directions]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        endings = await asyncio.gather(*tasks, return_exceptions=True)
    for ending in endings:
        with suppress(EOFError, OSError):  # A session ends when either side hangs up.
            if isinstance(ending, Exception):
                raise ending
