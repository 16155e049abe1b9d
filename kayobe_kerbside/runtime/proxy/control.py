"""What the daemon serves beside SPICE: its metrics, and a socket for the deploy on its own host."""

import http.server
import json
import socket
import socketserver
import threading
from collections.abc import Callable, Mapping
from typing import Any

from ...common.sockets import Fault
from .. import settings

SOCKET = "run/kerbside/control.sock"


def serve_commands(commands: Mapping[str, Callable[..., Any]]) -> socketserver.BaseServer:
    """A line with a command's name and its words is answered with JSON. The folder is private."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            name, *words = self.rfile.readline(64).decode().split()
            self.wfile.write(json.dumps(commands[name](*words)).encode())

    path = settings.path(SOCKET)
    path.unlink(missing_ok=True)
    return _in_background(socketserver.ThreadingUnixStreamServer(str(path), Handler))


def serve_metrics(address: str, port: int, text: Callable[[], str]) -> socketserver.BaseServer:
    class Handler(http.server.BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            try:
                body = text().encode()
            except Fault:
                return self.send_error(503)
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return None

        def log_message(self, *_: Any) -> None:
            pass

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.getaddrinfo(address, None)[0][0]
        allow_reuse_address = True

    return _in_background(Server((address, port), Handler))


def _in_background(server: socketserver.BaseServer) -> socketserver.BaseServer:
    server.daemon_threads = True  # type: ignore[attr-defined]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
