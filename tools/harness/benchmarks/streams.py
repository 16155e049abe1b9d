"""How many bytes a second pass through, from a server that sends as fast as they are taken.

No emulated guest draws fast enough to show a difference, so the server only pretends to be QEMU.
"""

import multiprocessing
import socket
import socketserver
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import median
from uuid import UUID, uuid4

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness import bare, desktop, guests, network, user
from harness.benchmarks import Result
from kayobe_kerbside.common import spice

ROUNDS, SECONDS = 21, 2
# Each with its target. A display takes one more hop, so that a cut login can't crash its guest.
CHANNELS = ("main", spice.MAIN, 0.8), ("display", spice.DISPLAY, 0.6)
_HEADER = spice.message_header(spice.CAPABILITIES)
_AGENT_DATA, _INSTANCE, GO = 109, 114, _HEADER.pack(2, 0)
_PIECE = 2048  # QEMU cuts a clipboard or a file so. A picture is as large as it comes.


def bytes_a_second() -> Iterator[Result]:
    ours = desktop.secure(network.public("vip"), 5898)
    theirs = desktop.secure(bare.ADDRESS, 5898)
    with bare.beside_ours(), user.inside(), pretend_qemu() as guest, guests.known([guest]):
        for name, kind, target in CHANNELS:
            rounds = [[_rate(way, guest, kind) for way in (ours, theirs)] for _ in range(ROUNDS)]
            mine, bare_rate = map(median, zip(*rounds, strict=True))
            what = f"Bytes a second on the {name} channel / bare Kerbside"
            detail = f"medians of {ROUNDS}: {mine:.0f} MB/s against {bare_rate:.0f} MB/s"
            yield Result(what, mine / bare_rate, target, detail, at_least=True)


def _rate(connect: desktop.Dial, guest: guests.Guest, kind: int) -> float:
    [password] = guests.passwords([guest])
    with desktop.log_in(connect, password, spice.MAIN) as main:
        main.recv(1)
        with main if kind == spice.MAIN else desktop.log_in(connect, password, kind, id=1) as sock:
            sock.sendall(GO if kind == spice.MAIN else desktop.DISPLAY_INIT)
            buffer, total, start = bytearray(1 << 20), 0, time.perf_counter()
            while time.perf_counter() - start < SECONDS:
                if not (size := sock.recv_into(buffer)):
                    raise EOFError("The stream was cut")
                total += size
            return total / (time.perf_counter() - start) / 1e6


def stalled_viewer(connect: desktop.Dial, guest: guests.Guest) -> socket.socket:
    """A main channel that makes a pretend QEMU stream, and reads none of it."""
    sock = desktop.log_in(connect, guests.passwords([guest])[0], spice.MAIN)
    sock.sendall(GO)
    return sock


@contextmanager
def pretend_qemu(picture_size: int = 64 * 1024) -> Iterator[guests.Guest]:
    """Each channel streams once it has been sent anything."""
    instance = uuid4()
    key = rsa.generate_private_key(65537, 1024).public_key()
    reply = spice.reply(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                _stream(self.request, reply, instance, picture_size)

    address = network.internal(network.CONTROL)
    with socketserver.ThreadingTCPServer((address, 0), Handler) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield guests.Guest(str(instance), address, server.server_address[1])
        finally:
            process.kill()


def _stream(sock: socket.socket, reply: bytes, instance: UUID, picture_size: int) -> None:
    def message(kind: int, body: bytes) -> bytes:
        return _HEADER.pack(kind, len(body)) + body

    size = spice.HEADER.unpack(sock.recv(16, socket.MSG_WAITALL)[4:])[2]
    channel = spice.REQUEST.unpack_from(sock.recv(size, socket.MSG_WAITALL))[1]
    sock.sendall(reply)
    sock.recv(132, socket.MSG_WAITALL)
    sock.sendall(spice.WORD.pack(spice.OK))
    if channel == spice.MAIN:
        first = message(spice.MAIN_INIT, spice.WORD.pack(1) + bytes(28))
        sock.sendall(first + message(_INSTANCE, instance.bytes))
    kind, size = (
        (_AGENT_DATA, _PIECE) if channel == spice.MAIN else (desktop.DRAW_COPY, picture_size)
    )
    block = message(kind, bytes(size)) * max(2**20 // size, 1)
    if sock.recv(len(GO)):
        while True:
            sock.sendall(block)
