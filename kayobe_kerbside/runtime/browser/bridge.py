"""Carries one channel between a browser's WebSocket and this node's SPICE port, on one thread."""

import selectors
import socket
import ssl
from contextlib import ExitStack, suppress

from ...common import tls
from ...common.sockets import Deadline, Fault, dial, receive
from ...common.spice import MAGIC
from ...common.websocket import WebSocket
from ..proxy import proxy_protocol

SILENT_SECONDS = 10  # Until the browser has begun its link.
OPENING_SECONDS = 60  # A rush makes a login wait its turn.
STALLED_SECONDS = 60
# A company's proxy may end a connection that is idle, as the keyboard's channel can be.
PING_SECONDS = 20
# spice-html5 joins a picture's pieces slowly, so it gets few and large ones.
_MOST_AT_ONCE = 1024 * 1024


def carry(browser: WebSocket, address: str, node: tuple[str, int]) -> None:
    """Returns when either side has ended. ``address`` is the user's."""
    with suppress(OSError, Fault), ExitStack() as held:
        browser.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        first = receive(browser, len(MAGIC), Deadline(SILENT_SECONDS), "a link")  # type: ignore[arg-type]
        host, port = node
        deadline = Deadline(OPENING_SECONDS)
        plain = held.enter_context(dial([host], port, deadline))
        plain.sendall(proxy_protocol.of_a_browser(address))
        # The peer is this node itself.
        proxy = held.enter_context(tls.handshake(plain, tls.unverified(), host, deadline))
        proxy.sendall(first + browser.take_unread())
        _pump(browser, proxy)


def _pump(browser: WebSocket, proxy: socket.socket) -> None:
    with selectors.PollSelector() as waiting:
        for sock in (browser.sock, proxy):
            waiting.register(sock, selectors.EVENT_READ)
        while True:
            ready = [key.fileobj for key, _ in waiting.select(PING_SECONDS)]
            if not ready:
                browser.ping()
            if browser.sock in ready and (data := _available(browser.sock)):
                proxy.sendall(browser.unwrap(data))
            if proxy in ready and (data := _available(proxy)):
                browser.sendall(data)


def _available(sock: socket.socket) -> bytes:
    """Reads what has come, which over TLS may be nothing. Raises ``OSError`` at the end."""
    data = bytearray()
    sock.setblocking(False)
    with suppress(BlockingIOError, ssl.SSLWantReadError):
        while len(data) < _MOST_AT_ONCE and (more := sock.recv(_MOST_AT_ONCE)):
            data += more
        if not data:
            raise ConnectionResetError
    sock.settimeout(STALLED_SECONDS)
    return bytes(data)
