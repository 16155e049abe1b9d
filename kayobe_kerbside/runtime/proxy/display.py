"""Carries a display channel, and logs in to QEMU only together with the viewer's first message.

After a display's login, spice-server waits for that message. If the channel closes before it has
been read, it uses memory that it has freed, and the guest crashes. So both go in one write, and the
channel stays open until QEMU speaks, which it does only after that wait.
"""

import asyncio
import socket

from ...common import spice, ticket
from . import messages
from .link import LOGGED_IN, OPENING_SECONDS, Link, StreamPair, copy, until_either_ends
from .messages import Address, Malformed
from .pump import RECEIVE_BUFFER, Pipe, Pump, is_connected

_MOST_BEFORE_INIT = 8


async def carry(listener: socket.socket, address: Address, ca: str, pipe: Pipe) -> bool:
    """Serves the one connection that ``listener`` is for, and raises why it never opened.

    Returns whether QEMU was still there at its end.
    """
    with Link() as link:
        await asyncio.wait_for(_open(link, listener, address, ca), OPENING_SECONDS)
        if link.qemu.writer.get_extra_info("ssl_object"):
            await until_either_ends(copy(link.proxy, link.qemu), copy(link.qemu, link.proxy))
            return not link.qemu.writer.is_closing()
        # Plaintext needn't pass through Python.
        loop = asyncio.get_running_loop()
        (proxy, upwards), (qemu, downwards) = [
            await _bare(link, leg) for leg in (link.proxy, link.qemu)
        ]
        qemu.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
        await asyncio.gather(loop.sock_sendall(qemu, upwards), loop.sock_sendall(proxy, downwards))
        # The dispatcher lets these bytes gather, and a second wait would halve their rate.
        await Pump(loop, pipe, proxy, qemu, gathers=False).run()
        return is_connected(qemu)


async def _open(link: Link, listener: socket.socket, address: Address, ca: str) -> None:
    header, body = await link.accept(listener)
    held = await link.dial(address, ca, header + body, messages.capabilities(body))
    link.proxy.writer.write(LOGGED_IN)
    framing, reader = spice.message_header(link.capabilities), link.proxy.reader
    for _ in range(_MOST_BEFORE_INIT):
        kind, size = framing.unpack(head := await reader.readexactly(framing.size))
        held += head + await reader.readexactly(messages.checked_size(size))
        if kind == ticket.DISPLAY_INIT and size >= ticket.DISPLAY_INIT_SIZE:
            await link.log_in(held)
            return link.proxy.writer.write(await link.qemu.reader.readexactly(1))
    raise Malformed("the viewer never began its display")


async def _bare(link: Link, leg: StreamPair) -> tuple[socket.socket, bytes]:
    """Takes the socket from under a leg, with what had been read from it and not yet used."""
    sock = link.enter_context(leg.writer.get_extra_info("socket").dup())
    sock.setblocking(False)
    leg.writer.transport.abort()
    return sock, await leg.reader.read()
