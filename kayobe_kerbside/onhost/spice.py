"""The opening of a SPICE main channel: link, log in, hear the first message.

A link harms no one. A login disconnects whoever is on that console.
"""

from __future__ import annotations

import socket
import struct
import time
from typing import NamedTuple

from .wire import Deadline, Fault, receive, send

OK = 0
NEED_SECURED = 5
MAIN_INIT = 103

# Kerbside accepts a password before it dials the hypervisor. It then hangs up within this time
# if the hypervisor refuses, and much later if packets are lost.
AT_ONCE_SECONDS = 2.0

_MAGIC = b"REDQ"
_VERSION = 2
_MAIN_CHANNEL = 1
_MAX_REPLY = 4096
_AUTH_SELECTION, _AUTH_SPICE, _MINI_HEADER = 1 << 0, 1 << 1, 1 << 3
_TICKET_MECHANISM = 1

_WORD = struct.Struct("<I")
_HEADER = struct.Struct("<III")  # major version, minor version, size
_REQUEST = struct.Struct("<IBBIII")  # connection, channel type and id, two counts, offset
_REPLY = struct.Struct("<I162sIII")  # error, public key, two counts, offset
_MINI_MESSAGE = struct.Struct("<HI")  # type, size
_FULL_MESSAGE = struct.Struct("<8xHI4x")


class Link(NamedTuple):
    """A server's answer to a link request."""

    error: int
    public_key: bytes = b""
    capabilities: int = 0


def link(sock: socket.socket, deadline: Deadline) -> Link:
    """Ask for the main channel, without logging in. Faults: closed, timeout, not-spice."""
    what = "the SPICE link reply"
    request = _REQUEST.pack(0, _MAIN_CHANNEL, 0, 1, 0, _REQUEST.size)
    request += _WORD.pack(_AUTH_SELECTION | _AUTH_SPICE | _MINI_HEADER)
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
        (error,) = _WORD.unpack_from(body)
        if error != OK:
            return Link(error)
        _, public_key, common_words, _, offset = _REPLY.unpack_from(body)
        return Link(OK, public_key, _WORD.unpack_from(body, offset)[0] if common_words else 0)
    except struct.error:
        raise Fault("not-spice", "the link reply is cut short") from None


def login(sock: socket.socket, reply: Link, password: str, deadline: Deadline) -> None:
    """Present the password. Faults: denied, closed, timeout, not-spice, no-cryptography."""
    what = "the answer to the login"
    mechanism = _WORD.pack(_TICKET_MECHANISM) if reply.capabilities & _AUTH_SELECTION else b""
    send(sock, mechanism + _encrypt(password, reply.public_key), deadline, what)
    (result,) = _WORD.unpack(receive(sock, _WORD.size, deadline, what))
    if result != OK:
        raise Fault("denied", f"the login was answered with SPICE error {result}")


def await_main(sock: socket.socket, reply: Link, deadline: Deadline) -> None:
    """Hear the hypervisor's first message, after a login. Faults: closed, late, not-spice."""
    header = _MINI_MESSAGE if reply.capabilities & _MINI_HEADER else _FULL_MESSAGE
    started = time.monotonic()
    try:
        kind, _ = header.unpack(receive(sock, header.size, deadline, "the first message"))
    except Fault as fault:
        waited = time.monotonic() - started
        if fault.code == "closed" and waited < AT_ONCE_SECONDS:
            raise
        raise Fault("late", f"{fault.detail}, after {waited:.0f} s") from None
    if kind != MAIN_INIT:
        raise Fault("not-spice", f"the first message is of type {kind}, not {MAIN_INIT}")


def _encrypt(password: str, public_key: bytes) -> bytes:
    try:
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.asymmetric import padding, rsa
        from cryptography.hazmat.primitives.hashes import SHA1
        from cryptography.hazmat.primitives.serialization import load_der_public_key
    except ImportError:
        raise Fault("no-cryptography", "a SPICE login needs Python's cryptography") from None

    try:
        key = load_der_public_key(public_key)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPublicKey):
        raise Fault("not-spice", "the link reply holds no RSA key")
    try:
        return key.encrypt(
            password.encode() + b"\0", padding.OAEP(padding.MGF1(SHA1()), SHA1(), None)
        )
    except ValueError:
        raise Fault("denied", "the password doesn't fit in a SPICE ticket") from None
