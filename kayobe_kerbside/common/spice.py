"""The opening of a SPICE channel, up to the login. A link harms no one."""

from __future__ import annotations

import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

from .sockets import Deadline, Fault, receive, send

OK = 0
NEED_SECURED = 5
MAIN, DISPLAY, INPUTS = 1, 2, 3
MAIN_INIT = 103

AUTH_SELECTION, AUTH_SPICE, MINI_HEADER = 1 << 0, 1 << 1, 1 << 3
CAPABILITIES = AUTH_SELECTION | AUTH_SPICE | MINI_HEADER

MAGIC = b"REDQ"
WORD = struct.Struct("<I")
HEADER = struct.Struct("<III")  # major version, minor version, size
REQUEST = struct.Struct("<IBBIII")  # connection, channel type and id, two counts, offset
_REPLY = struct.Struct("<I162sIII")  # error, public key, two counts, offset
_MINI_MESSAGE = struct.Struct("<HI")  # type, size
_FULL_MESSAGE = struct.Struct("<8xHI4x")

_VERSION = 2
_MAX_REPLY = 4096


class LinkReply(NamedTuple):
    """A server's answer to a link request."""

    error: int
    public_key: bytes = b""
    capabilities: int = 0


def link(
    sock: socket.socket, deadline: Deadline, channel: int = MAIN, connection_id: int = 0
) -> LinkReply:
    """Ask for a channel, without logging in. Faults: closed, timeout, not-spice."""
    what = "the SPICE link reply"
    send(sock, request(channel, connection_id, [CAPABILITIES]), deadline, what)

    magic = receive(sock, len(MAGIC), deadline, what)
    if magic != MAGIC:
        raise Fault("not-spice", f"the answer begins with {magic!r}")
    major, _, size = HEADER.unpack(receive(sock, HEADER.size, deadline, what))
    if major != _VERSION or size > _MAX_REPLY:
        raise Fault("not-spice", f"a link reply of version {major} and {size} bytes")
    return parse_reply(receive(sock, size, deadline, what))


def request(
    channel: int, connection_id: int, common: Sequence[int], own: Sequence[int] = ()
) -> bytes:
    """Packs a link. ``common`` and ``own`` are capabilities: any channel's, and this kind's."""
    body = REQUEST.pack(connection_id, channel, 0, len(common), len(own), REQUEST.size)
    return _framed(body + b"".join(map(WORD.pack, (*common, *own))))


def reply(public_key: bytes) -> bytes:
    return _framed(_REPLY.pack(OK, public_key, 1, 0, _REPLY.size) + WORD.pack(CAPABILITIES))


def parse_reply(body: bytes) -> LinkReply:
    try:
        (error,) = WORD.unpack_from(body)
        if error != OK:
            return LinkReply(error)
        _, public_key, common_words, _, offset = _REPLY.unpack_from(body)
        return LinkReply(OK, public_key, WORD.unpack_from(body, offset)[0] if common_words else 0)
    except struct.error:
        raise Fault("not-spice", "the link reply is cut short") from None


def message_header(capabilities: int) -> struct.Struct:
    """What comes before each message after the login: its type and its size."""
    return _MINI_MESSAGE if capabilities & MINI_HEADER else _FULL_MESSAGE


def _framed(body: bytes) -> bytes:
    return MAGIC + HEADER.pack(_VERSION, _VERSION, len(body)) + body
