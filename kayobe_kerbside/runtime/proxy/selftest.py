"""Logs in through this node, to a pretend QEMU on loopback, so that no guest is needed.

Three things must hold: the wrong instance stays hidden, the right one opens, and so does a display.
"""

import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from uuid import UUID

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from ...common import peer, spice, ticket
from ...common.sockets import Deadline, Fault, dial, receive, send
from . import messages
from .guard import LOOPBACK, SELFTEST_UUID_PREFIX
from .messages import Address

SECONDS = 10

# Gives the password of a console that exists for the time being.
Issue = Callable[[str, Address], AbstractContextManager[str]]

_CONNECTION_ID = 1
_PING = 4


def fault(issue: Issue, node: Address, expected: peer.Expected) -> str:
    """What went wrong, or nothing."""
    right, wrong = (
        f"{SELFTEST_UUID_PREFIX}{secrets.token_hex(2)}-{secrets.token_hex(6)}" for _ in range(2)
    )
    deadline = Deadline(SECONDS)

    def opens(stack: ExitStack, password: str, channel: int, connection_id: int = 0) -> bool:
        plain = stack.enter_context(dial([node.host], node.tls_port, deadline))
        sock = stack.enter_context(expected.handshake(plain, deadline))
        expected.check_subject(sock)
        ticket.login(sock, spice.link(sock, deadline, channel, connection_id), password, deadline)
        with suppress(Fault):
            if channel == spice.DISPLAY:
                send(sock, ticket.display_init(spice.CAPABILITIES), deadline, "a picture")
            return bool(receive(sock, 1, deadline, "the first message"))
        return False

    step = "A login with a new password"
    try:
        with ExitStack() as stack:
            address = stack.enter_context(_pretend_qemu(right))
            if opens(stack, stack.enter_context(issue(wrong, address)), spice.MAIN):
                return "A console opened another instance than its own"
            password = stack.enter_context(issue(right, address))
            if not opens(stack, password, spice.MAIN):
                return "A console's main channel didn't open"
            step = "A login to a console's display"
            if not opens(stack, password, spice.DISPLAY, _CONNECTION_ID):
                return "A console's display channel didn't open"
    except Fault as failure:
        return f"{step} failed: {failure.detail}"
    return ""


@contextmanager
def _pretend_qemu(instance: str) -> Iterator[Address]:
    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(Fault, messages.Malformed):
                _answer(self.request, instance)

    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield Address(LOOPBACK, server.server_address[1], 0)
        finally:
            server.shutdown()


def _answer(sock: socket.socket, instance: str) -> None:
    deadline, what = Deadline(SECONDS), "the proxy"
    size = messages.link_size(receive(sock, messages.LINK_HEADER_SIZE, deadline, what))
    channel = spice.REQUEST.unpack_from(receive(sock, size, deadline, what))[1]
    send(sock, spice.reply(_public_key()), deadline, what)
    receive(sock, spice.WORD.size + messages.TICKET_SIZE, deadline, what)
    said = {_PING: bytes(12)}
    if channel == spice.MAIN:
        first = spice.WORD.pack(_CONNECTION_ID) + bytes(28)
        said = {spice.MAIN_INIT: first, messages.INSTANCE: UUID(instance).bytes}
    header = spice.message_header(spice.CAPABILITIES)
    stream = b"".join(header.pack(kind, len(body)) + body for kind, body in said.items())
    send(sock, spice.WORD.pack(spice.OK) + stream, deadline, what)
    while True:  # Until the proxy hangs up.
        receive(sock, 1, deadline, what)


@cache
def _public_key() -> bytes:
    """Makes one of the only size that a SPICE link has room for."""
    key = rsa.generate_private_key(65537, 1024).public_key()
    return key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
