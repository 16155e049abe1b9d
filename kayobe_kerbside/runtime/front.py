"""WSGI middleware in front of Kerbside's API."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import parse_qs

from ..wire.scrub import scrub
from . import metrics, state

# For each worker. Few requests run at once, since they share one interpreter and 15 database
# connections. The rest wait, up to a number that leaves threads for the health check.
RUNNING = 8
ADMITTED = 120
THREADS = ADMITTED + 8
WAIT_SECONDS = 45

Environ = dict[str, Any]
Headers = list[tuple[str, str]]
Reply = tuple[str, Headers, bytes]
Application = Callable[[Environ, Callable[..., Any]], Iterable[bytes]]


class Front:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._admitted = threading.Semaphore(ADMITTED)
        self._running = threading.Semaphore(RUNNING)

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> list[bytes]:
        ours = {"/healthz": _health, "/metrics": _metrics}.get(environ["PATH_INFO"])
        status, headers, body = ours() if ours else self._in_turn(environ)
        start_response(status, headers)
        return [body]

    def _in_turn(self, environ: Environ) -> Reply:
        if not self._admitted.acquire(blocking=False):
            return _unavailable("busy")
        try:
            if not self._running.acquire(timeout=WAIT_SECONDS):
                return _unavailable("busy")
            try:
                return _made_safe(environ, *_call(self._application, environ))
            finally:
                self._running.release()
        finally:
            self._admitted.release()


def _health() -> Reply:
    if state.draining():
        return _unavailable("draining")
    if not state.proxy_answers():
        return _unavailable("proxy")
    return _word("200 OK", "ok") if state.is_proven() else _unavailable("login")


def _metrics() -> Reply:
    return _word("200 OK", metrics.text())


def _unavailable(reason: str) -> Reply:
    return _word("503 Service Unavailable", reason)


def _word(status: str, word: str) -> Reply:
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(word)))]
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
