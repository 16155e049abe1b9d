"""A small SPICE client that holds a session open, for what ``remote-viewer`` can't be asked."""

import os
import queue
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from kayobe_kerbside.common import spice, ticket, tls, vv
from kayobe_kerbside.common.sockets import Deadline, Fault, dial, receive

CURSOR, PLAYBACK, RECORD, USB = 4, 5, 6, 9
# Each channel's kind and number, after the main one.
PLAIN = ((spice.DISPLAY, 0), (spice.INPUTS, 0))
EIGHT = (*PLAIN, (CURSOR, 0), (PLAYBACK, 0), (RECORD, 0), (USB, 0), (USB, 1))
DRAW_COPY = 304

Dial = Callable[[], socket.socket]

_HEADER = spice.message_header(spice.CAPABILITIES)
_SET_ACK, _PING, _SWITCH_HOST = 3, 4, 111
_ACK_SYNC, _ACK, _PONG, _KEY_DOWN, _KEY_UP = 1, 2, 3, 101, 102
DISPLAY_INIT = ticket.display_init(spice.CAPABILITIES)
_NUMBER_AT = len(spice.MAGIC) + spice.HEADER.size + 5
_SECONDS = 120  # A slow machine takes over a minute to make the keys of 200 desktops.


def secure(host: str, port: int) -> Dial:
    context = tls.unverified()

    def connect() -> socket.socket:
        deadline = Deadline(_SECONDS)
        return tls.handshake(dial([host], port, deadline), context, host, deadline)

    return connect


def after_plaintext(host: str, port: int, then: Dial) -> Dial:
    """As ``remote-viewer`` opens each channel, unless its file says that all of them need TLS."""

    def connect() -> socket.socket:
        deadline = Deadline(_SECONDS)
        with dial([host], port, deadline) as sock:
            spice.link(sock, deadline)
        return then()

    return connect


def from_file(text: str, channels: Sequence[tuple[int, int]] = PLAIN) -> "Desktop":
    console = vv.parse(text)
    return Desktop(secure(console.host, console.tls_port), console.password, channels)


def log_in(connect: Dial, password: str, kind: int, number: int = 0, id: int = 0) -> socket.socket:
    """One channel, with nothing yet read from QEMU. Raises ``Fault``."""
    deadline = Deadline(_SECONDS)
    request = bytearray(spice.request(kind, id, [spice.CAPABILITIES]))
    request[_NUMBER_AT] = number
    with ExitStack() as unless_in:
        sock = unless_in.enter_context(connect())
        sock.sendall(request)
        header = receive(sock, len(spice.MAGIC) + spice.HEADER.size, deadline, "the link")
        reply = receive(sock, spice.HEADER.unpack(header[4:])[2], deadline, "the link")
        ticket.login(sock, spice.parse_reply(reply), password, deadline)
        unless_in.pop_all()
    return sock


class Desktop(ExitStack):
    def __init__(
        self,
        connect: Dial,
        password: str,
        channels: Sequence[tuple[int, int]] = PLAIN,
        sent_back: Callable[[], None] = lambda: None,
    ) -> None:
        """Raises ``Fault`` unless QEMU's first message arrives and each channel is admitted."""
        super().__init__()
        self.connect, self.password, self._sent_back = connect, password, sent_back
        # When each picture came, and how many lines high it is.
        self.draws: queue.SimpleQueue[tuple[float, int]] = queue.SimpleQueue()
        self._answering: dict[socket.socket, threading.Thread] = {}
        self._quiet: dict[tuple[int, int], socket.socket] = {}
        with ExitStack() as unless_open:
            unless_open.callback(self.close)
            main = self._keep(log_in(connect, password, spice.MAIN))
            self.id = spice.WORD.unpack_from(_read(main)[1])[0]
            self._answer_on(main)
            # All at once, as a viewer opens them.
            with ThreadPoolExecutor(len(channels) or 1) as pool:
                opening = [pool.submit(self.add, *channel) for channel in channels]
            for each in opening:
                each.result()
            unless_open.pop_all()

    def add(self, kind: int, number: int) -> None:
        sock = self._keep(log_in(self.connect, self.password, kind, number, self.id))
        if kind == spice.DISPLAY:
            sock.sendall(DISPLAY_INIT)
            self._answer_on(sock)
        else:
            self._quiet[kind, number] = sock

    def open_channels(self) -> int:
        answering = sum(thread.is_alive() for thread in self._answering.values())
        return answering + sum(map(is_open, self._quiet.values()))

    def echo(self, scancode: int = 0x1E) -> float:
        """Seconds from a key to its letter. The blinking cursor is only two lines high."""
        inputs, start = self._quiet[spice.INPUTS, 0], time.perf_counter()
        down, up = (spice.WORD.pack(code) for code in (scancode, scancode | 0x80))
        inputs.sendall(_HEADER.pack(_KEY_DOWN, 4) + down + _HEADER.pack(_KEY_UP, 4) + up)
        while (left := start + 5 - time.perf_counter()) > 0:
            with suppress(queue.Empty):
                when, height = self.draws.get(timeout=left)
                if when > start and height > 4:
                    return when - start
        raise Fault("timeout", "a key had no echo")

    def _keep(self, sock: socket.socket) -> socket.socket:
        def hang_up() -> None:
            # Beneath TLS, which another thread may be reading.
            with suppress(OSError), socket.socket(fileno=os.dup(sock.fileno())) as beneath:
                beneath.shutdown(socket.SHUT_RDWR)
            if thread := self._answering.get(sock):
                thread.join()
            sock.close()

        self.callback(hang_up)
        return sock

    def _answer_on(self, sock: socket.socket) -> None:
        self._answering[sock] = threading.Thread(target=self._answer, args=[sock], daemon=True)
        self._answering[sock].start()

    def _answer(self, sock: socket.socket) -> None:
        """QEMU stops drawing for a viewer that doesn't acknowledge, and drops a silent one."""
        window = count = 0
        with suppress(Fault, OSError):
            while True:
                kind, body = _read(sock, seconds=86_400)
                count += 1
                if kind == _SET_ACK:
                    window, count = spice.WORD.unpack_from(body, 4)[0], 0
                    _send(sock, _ACK_SYNC, body[:4])
                elif kind == _PING:
                    _send(sock, _PONG, body[:12])
                elif kind == _SWITCH_HOST and sock is next(iter(self._answering)):
                    self._sent_back()
                elif kind == DRAW_COPY:
                    top, _, bottom = struct.unpack_from("<4xiii", body)
                    self.draws.put((time.perf_counter(), bottom - top))
                if window and count == window:
                    count = 0
                    _send(sock, _ACK, b"")


def _read(sock: socket.socket, seconds: float = _SECONDS) -> tuple[int, bytes]:
    deadline = Deadline(seconds)
    kind, size = _HEADER.unpack(receive(sock, _HEADER.size, deadline, "a message"))
    return kind, receive(sock, size, deadline, "a message")


def _send(sock: socket.socket, kind: int, body: bytes) -> None:
    sock.sendall(_HEADER.pack(kind, len(body)) + body)


def is_open(sock: socket.socket) -> bool:
    if sock.fileno() < 0:
        return False
    sock.setblocking(False)
    try:
        while sock.recv(65536):
            pass
    except (ssl.SSLWantReadError, BlockingIOError):
        return True
    except OSError:
        pass
    finally:
        sock.settimeout(_SECONDS)
    return False
