"""WSGI middleware in front of Kerbside's API."""

import io
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import parse_qs

from ...common import sessions
from ...common.scrub import scrub
from .. import log, metrics, state

# For each worker. Few requests run at once, since they share one interpreter and 15 database
# connections. The rest wait, up to a number that leaves threads for the health check.
RUNNING = 8
ADMITTED = 120
THREADS = ADMITTED + 8
WAIT_SECONDS = 45
# Where a caller's Keystone token is in the environment. Kerbside would log it as a header.
CALLERS_TOKEN = "kayobe_kerbside.token"
# Where the application may leave a function, which is called only if its whole reply was sent.
ONCE_SENT = "kayobe_kerbside.once_sent"
BODY_BYTES = 64 * 1024
# Hanging up on a client that is still sending would lose it the reply.
_DISCARDED_BYTES = 64 * 1024 * 1024

Environ = dict[str, Any]
Headers = list[tuple[str, str]]
Reply = tuple[str, Headers, bytes]
Application = Callable[[Environ, Callable[..., Any]], Iterable[bytes]]


class Front:
    def __init__(
        self,
        application: Application,
        of_sessions: Application | None = None,
        browser: Application | None = None,
    ) -> None:
        self._application, self._of_sessions, self._browser = application, of_sessions, browser
        self._admitted = threading.Semaphore(ADMITTED)
        self._running = threading.Semaphore(RUNNING)

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        # HAProxy lets anyone reach this prefix. A channel lasts for hours, so it takes no turn.
        if self._browser and environ["PATH_INFO"].startswith(sessions.BROWSER):
            return self._browser(environ, start_response)
        return self._reply(environ, start_response)

    def _reply(self, environ: Environ, start_response: Callable[..., Any]) -> Iterator[bytes]:
        ours = _OURS.get(environ["PATH_INFO"])
        status, headers, body = ours() if ours else self._in_turn(environ)
        start_response(status, headers)
        yield body
        if then := environ.get(ONCE_SENT):
            with log.errors("A reply that was sent couldn't be recorded"):
                then()

    def _in_turn(self, environ: Environ) -> Reply:
        if not self._admitted.acquire(blocking=False):
            return _unavailable("busy")
        try:
            if refusal := _too_big(environ):
                return refusal
            if not self._running.acquire(timeout=WAIT_SECONDS):
                return _unavailable("busy")
            try:
                return self._answer(environ)
            finally:
                self._running.release()
        finally:
            self._admitted.release()

    def _answer(self, environ: Environ) -> Reply:
        # HAProxy lets anyone reach any path with this prefix, so Kerbside must get none of them.
        if self._of_sessions and environ["PATH_INFO"].startswith(sessions.API):
            return _call(self._of_sessions, environ)
        environ[CALLERS_TOKEN] = environ.pop("HTTP_X_AUTH_TOKEN", "")
        if refusal := _bad_limit(environ):
            return refusal
        reply = _made_safe(environ, *_call(self._application, environ))
        return _to_the_login_page() if reply[0].startswith("401") and _is_a_page(environ) else reply


def _bad_limit(environ: Environ) -> Reply | None:
    """Refuses what the audit trail's page would answer with 500."""
    limits = parse_qs(environ.get("QUERY_STRING", ""), keep_blank_values=True).get("limit", [])
    if all(re.fullmatch("[0-9]{1,9}", each) for each in limits):
        return None
    return _word("400 Bad Request", "limit must be a whole number.")


def _is_a_page(environ: Environ) -> bool:
    is_person = environ["REQUEST_METHOD"] == "GET" and "text/html" in environ.get("HTTP_ACCEPT", "")
    return is_person and environ["PATH_INFO"].startswith(("/console", "/session", "/source"))


def _to_the_login_page() -> Reply:
    return "302 Found", [("Location", "/"), ("Content-Length", "0")], b""


def _too_big(environ: Environ) -> Reply | None:
    """Reads the body, before the request takes a turn that a slow client would hold."""
    stream = environ["wsgi.input"]
    body = stream.read(BODY_BYTES + 1)
    if len(body) <= BODY_BYTES:
        environ["wsgi.input"] = io.BytesIO(body)
        return None
    for _ in range(_DISCARDED_BYTES // BODY_BYTES):
        if not stream.read(BODY_BYTES):
            break
    error = {"code": 413, "message": f"The body is larger than {BODY_BYTES // 1024} KiB."}
    return _word("413 Content Too Large", json.dumps({"error": error}), "application/json")


def _health() -> Reply:
    if state.draining():
        return _unavailable("draining")
    if not state.proxy_answers():
        return _unavailable("proxy")
    if not state.is_proven():
        return _unavailable("login")
    return _unavailable("drained") if state.is_drained() else _word("200 OK", "ok")


def _metrics() -> Reply:
    return _word("200 OK", metrics.text())


# The file that release 1.0.0 gave HAProxy asks for both, and a site may keep it for a while.
_OURS = {"/healthz": _health, "/healthz/proxy-protocol": _health, "/metrics": _metrics}


def _unavailable(reason: str) -> Reply:
    return _word("503 Service Unavailable", reason)


def _word(status: str, word: str, kind: str = "text/plain") -> Reply:
    headers = [("Content-Type", kind), ("Content-Length", str(len(word)))]
    return status, headers, word.encode()


def _call(application: Application, environ: Environ) -> Reply:
    started: list[tuple[str, Headers]] = []
    chunks = application(environ, lambda status, headers, *_: started.append((status, headers)))
    try:
        body = b"".join(chunks)
    finally:
        if hasattr(chunks, "close"):
            chunks.close()
    return (*started[-1], body)


def _made_safe(environ: Environ, status: str, headers: Headers, body: bytes) -> Reply:
    if int(status[:3]) >= 400:
        tokens = parse_qs(environ.get("QUERY_STRING", "")).get("token", [])
        body = scrub(body.decode(errors="replace"), tokens).encode()
        headers = [header for header in headers if header[0].lower() != "content-length"]
        headers.append(("Content-Length", str(len(body))))
    if environ["wsgi.url_scheme"] == "https":
        # The session cookie holds a Keystone token, and Kerbside never marks it.
        headers = [
            (name, f"{value}; Secure" if name.lower() == "set-cookie" else value)
            for name, value in headers
        ]
    return status, headers, body
