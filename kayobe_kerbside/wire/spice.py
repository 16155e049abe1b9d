"""The opening of a SPICE main channel, up to the login. A link harms no one."""

from __future__ import annotations

import socket
import struct
from typing import NamedTuple

from .sockets import Deadline, Fault, receive, send

OK = 0
NEED_SECURED = 5

_MAGIC = b"REDQ"
_VERSION = 2
_MAIN_CHANNEL = 1
_MAX_REPLY = 4096
AUTH_SELECTION, AUTH_SPICE, MINI_HEADER = 1 << 0, 1 << 1, 1 << 3

WORD = struct.Struct("<I")
_HEADER = struct.Struct("<III")  # major version, minor version, size
_REQUEST = struct.Struct("<IBBIII")  # connection, channel type and id, two counts, offset
_REPLY = struct.Struct("<I162sIII")  # error, public key, two counts, offset


class Link(NamedTuple):
    """A server's answer to a link request."""

    error: int
    public_key: bytes = b""
    capabilities: int = 0


def link(sock: socket.socket, deadline: Deadline) -> Link:
    """Ask for the main channel, without logging in. Faults: closed, timeout, not-spice."""
    what = "the SPICE link reply"
    request = _REQUEST.pack(0, _MAIN_CHANNEL, 0, 1, 0, _REQUEST.size)
    request += WORD.pack(AUTH_SELECTION | AUTH_SPICE | MINI_HEADER)
    send(sock, _MAGIC + _HEADER.pack(_VERSION, _VERSION, len(request)) + request, deadline, what)

    magic = receive(sock, len(_MAGIC), deadline, what)
    if magic != _MAGIC:
        raise Fault("not-spice", f"the answer begins with {magic!r}")
    major, _, size = _HEADER.unpack(receive(sock, _HEADER.size, deadline, what))
    if major != _VERSION or size > _MAX_REPLY:
        raise Fault("not-spice", f"a link reply of version {major} and {size} bytes")
    return parse_reply(receive(sock, size, deadline, what))


def parse_reply(body: bytes) -> Link:
    try:
        (error,) = WORD.unpack_from(body)
        if error != OK:
            return Link(error)
        _, public_key, common_words, _, offset = _REPLY.unpack_from(body)
        return Link(OK, public_key, WORD.unpack_from(body, offset)[0] if common_words else 0)
    except struct.error:
        raise Fault("not-spice", "the link reply is cut short") from None
