"""Logging in to a SPICE channel. On the main one that disconnects whoever is on that console."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable

from .sockets import Deadline, Fault, receive, send
from .spice import AUTH_SELECTION, DISPLAY, MAIN_INIT, OK, WORD, LinkReply, link, message_header

# Kerbside accepts a password before it dials the hypervisor. It then hangs up within this time
# if the hypervisor refuses, and much later if packets are lost.
AT_ONCE_SECONDS = 2.0

_TICKET_MECHANISM = 1
DISPLAY_INIT, _DRAW_COPY = 101, 304
DISPLAY_INIT_SIZE = 14  # Two caches' ids and sizes, which may all be zero.
_MOST_BEFORE_A_PICTURE = 1024 * 1024


Encrypt = Callable[[str, bytes], bytes]  # Given a password and a public key.


def login(
    sock: socket.socket,
    reply: LinkReply,
    password: str,
    deadline: Deadline,
    encrypt: Encrypt | None = None,
) -> None:
    """Present the password. Faults: denied, closed, timeout, not-spice, no-cryptography."""
    what = "the answer to the login"
    mechanism = WORD.pack(_TICKET_MECHANISM) if reply.capabilities & AUTH_SELECTION else b""
    send(sock, mechanism + (encrypt or _encrypt)(password, reply.public_key), deadline, what)
    (result,) = WORD.unpack(receive(sock, WORD.size, deadline, what))
    if result != OK:
        raise Fault("denied", f"the login was answered with SPICE error {result}")


def await_main(sock: socket.socket, reply: LinkReply, deadline: Deadline) -> None:
    """Hear the hypervisor's first message, after a login. Faults: closed, late, not-spice."""
    header = message_header(reply.capabilities)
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


def connection_id(sock: socket.socket, deadline: Deadline) -> int:
    """Reads, after ``await_main``, what ties a session's other channels to the main one."""
    return int(WORD.unpack(receive(sock, WORD.size, deadline, "the first message"))[0])


def display_init(capabilities: int) -> bytes:
    """A viewer's first message on a display channel."""
    header = message_header(capabilities)
    return header.pack(DISPLAY_INIT, DISPLAY_INIT_SIZE) + bytes(DISPLAY_INIT_SIZE)


def await_picture(sock: socket.socket, reply: LinkReply, deadline: Deadline) -> None:
    """Waits on a display channel, after a login. Faults: closed, timeout, not-spice."""
    header, what = message_header(reply.capabilities), "a picture"
    send(sock, display_init(reply.capabilities), deadline, what)
    while True:
        kind, size = header.unpack(receive(sock, header.size, deadline, what))
        if kind == _DRAW_COPY:
            return
        if size > _MOST_BEFORE_A_PICTURE:
            raise Fault("not-spice", f"a message of type {kind} and {size} bytes came first")
        receive(sock, size, deadline, what)


def see_picture(
    connect: Callable[[], socket.socket],
    password: str,
    deadline: Deadline,
    encrypt: Encrypt | None = None,
) -> None:
    """Logs in to the main channel and then to the display, and waits for its first picture."""
    reply = link(main := connect(), deadline)
    login(main, reply, password, deadline, encrypt)
    await_main(main, reply, deadline)
    session = connection_id(main, deadline)
    reply = link(display := connect(), deadline, DISPLAY, session)
    login(display, reply, password, deadline, encrypt)
    await_picture(display, reply, deadline)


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
