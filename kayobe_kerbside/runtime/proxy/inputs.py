"""Carries the channel of keys and pointer, to see when they are used. It keeps none of them.

Mere traffic wouldn't tell, since QEMU pings every channel, and a viewer reports its Caps Lock.
"""

import asyncio
import socket
from collections.abc import Callable

from ...common import spice
from . import messages
from .link import CHUNK, LOGGED_IN, OPENING_SECONDS, Link, copy, until_either_ends
from .messages import Address, Splitter

KEY_DOWN = 101
_KEYS_AND_POINTER = frozenset({KEY_DOWN, 102, 104, 111, 112, 113, 114})


async def carry(
    listener: socket.socket, address: Address, ca: str, used: Callable[[], None]
) -> None:
    """Serves the one connection that ``listener`` is for, and raises why it never opened."""
    with Link() as link:
        await asyncio.wait_for(_open(link, listener, address, ca), OPENING_SECONDS)
        await until_either_ends(_upwards(link, used), copy(link.qemu, link.proxy))


async def _open(link: Link, listener: socket.socket, address: Address, ca: str) -> None:
    header, body = await link.accept(listener)
    await link.log_in(await link.dial(address, ca, header + body, messages.capabilities(body)))
    link.proxy.writer.write(LOGGED_IN)


async def _upwards(link: Link, used: Callable[[], None]) -> None:
    splitter = Splitter(spice.message_header(link.capabilities), _KEYS_AND_POINTER)
    while data := await link.proxy.reader.read(CHUNK):
        link.qemu.writer.write(data)
        if any(kind != messages.UNREAD for kind, _ in splitter.split(data)):
            used()
        await link.qemu.writer.drain()
