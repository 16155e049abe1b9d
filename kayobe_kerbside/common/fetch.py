"""One HTTP GET over an open socket, bounded in time and in size."""

from __future__ import annotations

import http.client
import io
import socket
import string
from contextlib import suppress
from typing import Any, cast
from urllib.parse import SplitResult, quote

from .sessions import TOKEN_HEADER
from .sockets import Code, Deadline, Fault, send, waiting

_WHAT = "the HTTP reply"
_HEADER_ROOM = 64 * 1024
_ERROR_BODY = 4096


class _Stream(io.RawIOBase):
    """What HTTPResponse takes for a socket, since a real one's time limit is for each read."""

    def __init__(self, sock: socket.socket, deadline: Deadline, limit: int) -> None:
        self._sock = sock
        self._deadline = deadline
        self._room = limit

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._room < 0:
            raise Fault("too-big", "the reply goes on and on")
        with waiting(self._sock, self._deadline, _WHAT):
            size = self._sock.recv_into(buffer)
        self._room -= size
        return size


def get(
    sock: socket.socket, url: SplitResult, deadline: Deadline, limit: int, login: str = ""
) -> str:
    """The body of a 200 reply. Faults: http-<status>, not-vv, timeout, closed, too-big."""
    send(sock, _request(url, login), deadline, _WHAT)
    stream = _Stream(sock, deadline, limit + _HEADER_ROOM)
    try:
        with http.client.HTTPResponse(cast("socket.socket", stream)) as response:
            response.begin()
            if response.status != http.client.OK:
                raise Fault(cast("Code", f"http-{response.status}"), _complaint(response))
            body = response.read(limit + 1)
            if len(body) > limit:
                raise Fault("too-big", f"the reply is larger than {limit // 1024} KiB")
            if response.length:
                raise http.client.IncompleteRead(body)
    except (http.client.RemoteDisconnected, http.client.IncompleteRead):
        raise Fault("closed", "the connection closed before the whole reply") from None
    except (http.client.HTTPException, ValueError):
        raise Fault("not-vv", "the reply isn't HTTP") from None
    return body.decode(errors="replace")


def _request(url: SplitResult, login: str) -> bytes:
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    lines = [
        f"GET {quote(target, safe=string.punctuation, errors='replace')} HTTP/1.1",
        f"Host: {url.netloc.rpartition('@')[2]}",
        "User-Agent: kayobe-kerbside",
        "Accept: */*",
        "Connection: close",
        *([f"{TOKEN_HEADER}: {login}"] if login else []),
    ]
    return "".join(f"{line}\r\n" for line in [*lines, ""]).encode(errors="replace")


def _complaint(response: http.client.HTTPResponse) -> str:
    body = b""
    with suppress(Fault, http.client.HTTPException, ValueError):  # The status says enough.
        body = response.read(_ERROR_BODY)
    return body.decode(errors="replace").strip() or response.reason
