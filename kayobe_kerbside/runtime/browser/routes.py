"""Everything under ``/browser/``. None of it takes a login: a channel needs its file's password."""

import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address
from typing import Any

from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Request, Response

from ...common.sessions import BROWSER, CHANNEL, GUEST_ENDED, OBSTACLES
from ..sessions.history import History
from ..settings import Options
from . import files

# spice-html5 opens four. The rest is for those that are yet to log in.
CHANNELS_A_SESSION, SPARE_CHANNELS = 5, 200
LACKING = "This cloud's desktop service has no client for browsers. Use Open desktop instead."
_ENDINGS = OBSTACLES | {GUEST_ENDED: "The instance ended the console, as it does when it stops."}
_LOST = "The connection to the desktop was lost."
_PAGE_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # A bare URL has a token.
    "Content-Security-Policy": (
        "default-src 'self'; img-src data: blob:; media-src blob:; connect-src 'self' ws: wss:;"
        " object-src 'none'; base-uri 'none'"
    ),
}
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def most_channels(options: Options) -> int:
    return options.max_sessions * CHANNELS_A_SESSION + SPARE_CHANNELS


class Browser:
    def __init__(self, options: Options, spice_port: int, history: History) -> None:
        self._balancers, self._history = options.balancers, history
        self._node = _LOOPBACK.get(options.address, options.address), spice_port
        self._files = files.load() if find_spec("wsproto") else None
        self._room = threading.Semaphore(most_channels(options))

    def __call__(self, environ: Any, start_response: Callable[..., Any]) -> Iterable[bytes]:
        return self._answer(Request(environ))(environ, start_response)

    def _answer(self, request: Request) -> Response:
        path = request.path.removeprefix(BROWSER)
        if not self._files:
            return Response(LACKING, 501)
        if not path:
            return Response(self._files.page, headers=_PAGE_HEADERS, mimetype="text/html")
        if file := self._files.by_path.get(path):
            return _static(file, bool(request.accept_encodings["gzip"]))
        if path == CHANNEL:
            return self._bridge(request)
        if path.startswith("ending/"):
            return Response(self._ending(path.removeprefix("ending/")))
        return Response("There is no such page.", 404)

    def _ending(self, session: str) -> str:
        """Says why to whoever has the session's ID, and names nobody."""
        with suppress(SQLAlchemyError):
            if row := self._history.get(session):
                who = "an operator" if row.reason == "closed" else "someone"
                return _ENDINGS.get(row.reason, _LOST).format(who=who)
        return _LOST

    def _bridge(self, request: Request) -> Response:
        from ...common.websocket import WebSocket
        from . import bridge

        if not self._room.acquire(blocking=False):
            return Response("This node has no room for another channel.", 503)
        sock = request.environ["gunicorn.socket"]
        try:
            address = self._address(request)
            bridge.carry(WebSocket.accept(sock, request.headers), address, self._node)
        except ValueError:
            return Response("This takes a WebSocket.", 400)
        finally:
            self._room.release()
        with suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)
        raise StopIteration  # gunicorn then closes the connection, and writes no reply.

    def _address(self, request: Request) -> str:
        """Believes only a load balancer about where the request comes from."""
        peer = (request.remote_addr or "").removeprefix("::ffff:")
        told = request.headers.get("X-Forwarded-For") if peer in self._balancers else None
        return str(ip_address(told or peer))


def _static(file: files.File, may_zip: bool) -> Response:
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    headers |= {"Content-Encoding": "gzip"} if may_zip else {}
    return Response(file.gzipped if may_zip else file.content, headers=headers, mimetype=file.kind)
