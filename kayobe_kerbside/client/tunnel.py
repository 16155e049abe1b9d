"""Carries a viewer's connections through loopback, to see which side ends its session.

``remote-viewer`` exits 0 either way. It takes this for a web proxy, so its TLS stays end to end.
From here they can also go through the proxies that it can't use itself.
"""

import select
import socket
import socketserver
import threading
import time
from contextlib import suppress
from typing import Any

from kayobe_kerbside.client import network
from kayobe_kerbside.common.vv import Console

# A way that has been silent for half a minute is taken for lost. macOS names the first differently.
_KEEP_ALIVE = {
    "TCP_KEEPIDLE": 10, "TCP_KEEPALIVE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4,
    "TCP_USER_TIMEOUT": 30_000,
}  # fmt: skip
_CHUNK = 256 * 1024


class Tunnel(socketserver.ThreadingTCPServer):
    """Leads to one console's two ports, and nowhere else."""

    daemon_threads = True
    request_queue_size = 32

    def __init__(self, console: Console, proxy: str = "") -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.was_used = False
        self.cut_at: float | None = None  # When the far side ended the session.
        self._console, self._proxy, self._lock = console, proxy, threading.Lock()
        self._main: socket.socket | None = None
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    @property
    def is_open(self) -> bool:
        return self._main is not None

    def finish_request(self, request: Any, _: Any) -> None:
        console = self._console
        with suppress(OSError, ValueError):
            if (port := _asked_port(request)) not in (console.port, console.tls_port):
                return
            try:
                far = network.dial(console.host, port, self._proxy)
            except OSError:
                if not self.is_open:
                    self.cut_at = time.monotonic()
                return
            with far:
                _tune(request, far)
                request.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
                self._join(request, far)

    def _join(self, viewer: socket.socket, far: socket.socket) -> None:
        # The two ports may be one, so only its first byte shows a connection that is to last.
        is_tls = viewer.recv(1, socket.MSG_PEEK) == b"\x16"
        with self._lock:
            if is_tls and not self._main:  # A viewer opens its main channel first.
                self._main, self.was_used, self.cut_at = far, True, None
        ended_by = _carry(viewer, far)
        with self._lock:
            if self._main is far:
                self.cut_at = time.monotonic() if ended_by is far else None
                self._main = None


def _asked_port(viewer: socket.socket) -> int:
    """Reads ``CONNECT host:port``. The viewer sends nothing more until it is answered."""
    with viewer.makefile("rb") as head:
        _, target, _ = head.readline(1024).split()
        while head.readline(1024).strip():
            pass
    return int(target.rpartition(b":")[2])


def _tune(viewer: socket.socket, far: socket.socket) -> None:
    far.settimeout(None)
    far.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        if hasattr(socket, name):
            far.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    for sock in (viewer, far):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _carry(viewer: socket.socket, far: socket.socket) -> socket.socket:
    """Returns the one that ended. One thread does both ways, as TLS to a proxy demands."""
    while True:
        for source in select.select([viewer, far], [], [])[0]:
            busy = source
            try:
                if not (data := source.recv(_CHUNK)):
                    return source
                busy = far if source is viewer else viewer
                busy.sendall(data)
            except OSError:
                return busy
