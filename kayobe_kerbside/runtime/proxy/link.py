"""One channel between Kerbside's proxy and QEMU, up to its login."""

import asyncio
import socket
from collections.abc import Awaitable
from contextlib import ExitStack, suppress
from functools import lru_cache
from typing import NamedTuple

from ...common import spice, tls
from ...common.sockets import Fault
from . import messages
from .messages import Address

# Less than the 15 s after which the proxy gives up, so that the reason is ours to log.
OPENING_SECONDS = 12
# A hypervisor that acknowledges nothing for this long has gone.
GONE_SECONDS = 10
CHUNK = 256 * 1024
LOGGED_IN = spice.WORD.pack(spice.OK)

_trusting = lru_cache(16)(tls.trusting)


class StreamPair(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def link(self) -> tuple[bytes, bytes]:
        header = await self.reader.readexactly(messages.LINK_HEADER_SIZE)
        return header, await self.reader.readexactly(messages.link_size(header))


class Link(ExitStack):
    """Leaving it closes both legs."""

    proxy: StreamPair
    qemu: StreamPair
    capabilities: int  # Those that both sides have.

    async def accept(self, listener: socket.socket) -> tuple[bytes, bytes]:
        """Takes the one connection that ``listener`` is for, and returns its link."""
        with listener:
            sock, _ = await asyncio.get_running_loop().sock_accept(listener)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.proxy = StreamPair(*await asyncio.open_connection(sock=sock, limit=CHUNK))
        self.callback(self.proxy.writer.close)
        return await self.proxy.link()

    async def dial(self, address: Address, ca: str, request: bytes, wanted: int) -> bytes:
        """Links the proxy to QEMU, and returns its login, which QEMU has not yet been sent.

        As the proxy does, it tries plaintext first, and then TLS with any certificate of the CA.
        """
        for port, secure in ((address.port, False), (address.tls_port, True)):
            if not port:
                continue
            self.qemu = await self._connect(address.host, port, ca if secure else None)
            self.qemu.writer.write(request)
            header, body = await self.qemu.link()
            reply = spice.parse_reply(body)
            if reply.error == spice.OK:
                self.proxy.writer.write(header + body)
                self.capabilities = wanted & reply.capabilities
                mechanism = spice.WORD.size if self.capabilities & spice.AUTH_SELECTION else 0
                return await self.proxy.reader.readexactly(mechanism + messages.TICKET_SIZE)
            self.qemu.writer.transport.abort()
            if reply.error != spice.NEED_SECURED:
                raise Fault("not-spice", f"the link was answered with SPICE error {reply.error}")
        raise Fault("not-tls", "QEMU demands TLS, and Nova named no port for it")

    async def log_in(self, login: bytes) -> None:
        self.qemu.writer.write(login)
        if await self.qemu.reader.readexactly(spice.WORD.size) != LOGGED_IN:
            raise Fault("denied", "QEMU refused the login")

    async def _connect(self, host: str, port: int, ca: str | None) -> StreamPair:
        context = None if ca is None else _trusting(ca, system=not ca, check_name=not ca)
        leg = StreamPair(*await asyncio.open_connection(host, port, ssl=context, limit=CHUNK))
        self.callback(leg.writer.transport.abort)
        sock = leg.writer.get_extra_info("socket")
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 3)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, GONE_SECONDS * 1000)
        return leg


async def copy(source: StreamPair, sink: StreamPair) -> None:
    while data := await source.reader.read(CHUNK):
        sink.writer.write(data)
        await sink.writer.drain()


async def until_either_ends(*directions: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(direction) for direction in directions]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        endings = await asyncio.gather(*tasks, return_exceptions=True)
    for ending in endings:
        with suppress(EOFError, OSError):  # A channel ends when either side hangs up.
            if isinstance(ending, Exception):
                raise ending
