"""A QEMU on loopback for the node's own tests, which plays the guest's side of them."""

import secrets
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from queue import SimpleQueue
from typing import NamedTuple
from uuid import UUID

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from ...common import spice
from ...common.sockets import Deadline, Fault, receive, send
from . import messages
from .guard import LOOPBACK
from .messages import Address
from .session import SELFTEST_UUID_PREFIX

SECONDS = 10
CONNECTION_ID = 1
_HEADER = spice.message_header(spice.CAPABILITIES)


class Peer(NamedTuple):
    """Either end of a channel, after its login."""

    sock: socket.socket
    deadline: Deadline

    def say(self, kind: int, body: bytes = b"") -> None:
        send(self.sock, _HEADER.pack(kind, len(body)) + body, self.deadline, "a message")

    def hear(self) -> tuple[int, bytes]:
        kind, size = _HEADER.unpack(receive(self.sock, _HEADER.size, self.deadline, "a message"))
        return kind, receive(self.sock, size, self.deadline, "a message")


class PretendQemu(NamedTuple):
    instance: str
    address: Address
    mains: SimpleQueue[Peer]  # Its end of each main channel.


def new_instance() -> str:
    return f"{SELFTEST_UUID_PREFIX}{secrets.token_hex(2)}-{secrets.token_hex(6)}"


@contextmanager
def running() -> Iterator[PretendQemu]:
    instance, is_over = new_instance(), threading.Event()
    mains: SimpleQueue[Peer] = SimpleQueue()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(Fault, messages.Malformed):
                _answer(Peer(self.request, Deadline(SECONDS)), instance, mains)
                is_over.wait()

    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield PretendQemu(instance, Address(LOOPBACK, server.server_address[1], 0), mains)
        finally:
            is_over.set()
            server.shutdown()


def _answer(peer: Peer, instance: str, mains: SimpleQueue[Peer]) -> None:
    (sock, deadline), what = peer, "the proxy"
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    size = messages.link_size(receive(sock, messages.LINK_HEADER_SIZE, deadline, what))
    channel = spice.REQUEST.unpack_from(receive(sock, size, deadline, what))[1]
    send(sock, spice.reply(_public_key()), deadline, what)
    receive(sock, spice.WORD.size + messages.TICKET_SIZE, deadline, what)
    send(sock, spice.WORD.pack(spice.OK), deadline, what)
    if channel == spice.MAIN:
        peer.say(spice.MAIN_INIT, spice.WORD.pack(CONNECTION_ID) + bytes(28))
        peer.say(messages.INSTANCE, UUID(instance).bytes)
        mains.put(peer)
    else:
        peer.say(messages.PING, bytes(12))


@cache
def _public_key() -> bytes:
    """Makes one of the only size that a SPICE link has room for."""
    key = rsa.generate_private_key(65537, 1024).public_key()
    return key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
