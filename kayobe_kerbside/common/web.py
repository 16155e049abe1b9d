"""HTTP requests, bounded in time and in size. They follow no redirect and use no web proxy."""

from __future__ import annotations

import http.client
import io
import socket
import ssl
import string
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, cast
from urllib.parse import SplitResult, quote, urlsplit

from . import tls
from .sockets import Code, Deadline, Fault, dial, send, waiting

_WHAT = "the HTTP reply"
_HEADER_ROOM = 64 * 1024
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Reply(NamedTuple):
    status: int
    text: str
    headers: Any  # A mapping that takes no notice of case.

    def require_ok(self) -> str:
        """Gives the text. Faults: http-<status>."""
        if self.status != http.client.OK:
            said = self.text.strip() or http.client.responses.get(self.status, "")
            raise Fault(cast("Code", f"http-{self.status}"), said)
        return self.text


class Web(NamedTuple):
    """Makes requests that log no URL at any level. They raise ``Fault``."""

    context: ssl.SSLContext
    seconds: float
    most_bytes: int = 2**24  # Room for a page of a thousand sessions, all with the longest names.

    def ask(
        self, url: str, headers: Mapping[str, str] | None = None, body: bytes | None = None
    ) -> Reply:
        (parts, host, port), deadline = split(url), Deadline(self.seconds)
        with ExitStack() as held:
            sock = held.enter_context(dial([host], port, deadline))
            if parts.scheme == "https":
                sock = held.enter_context(tls.handshake(sock, self.context, host, deadline))
            return exchange(sock, parts, deadline, self.most_bytes, headers, body)


def split(text: str) -> tuple[SplitResult, str, int]:
    """Gives a URL with its host and its port. Faults: unresolved."""
    with suppress(ValueError):
        url = urlsplit(text.strip())
        if url.scheme in _DEFAULT_PORTS and url.hostname:
            return url, url.hostname, url.port or _DEFAULT_PORTS[url.scheme]
    raise Fault("unresolved", "it isn't an http or https URL with a host")


def exchange(
    sock: socket.socket,
    url: SplitResult,
    deadline: Deadline,
    limit: int,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
) -> Reply:
    """Makes one request on an open socket. Faults: not-vv, timeout, closed, too-big."""
    connection = http.client.HTTPConnection("", 0)
    connection.sock = _Bounded(sock, deadline, limit + _HEADER_ROOM)
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    ours = {
        "Host": url.netloc.rpartition("@")[2],
        "User-Agent": "kayobe-kerbside",
        "Accept": "*/*",
        "Connection": "close",
    }
    try:
        target = quote(target, safe=string.punctuation, errors="replace")
        connection.request("POST" if body else "GET", target, body, {**ours, **(headers or {})})
        with connection.getresponse() as response:
            return Reply(response.status, _read(response, limit), response.headers)
    except (http.client.RemoteDisconnected, http.client.IncompleteRead):
        raise Fault("closed", "the connection closed before the whole reply") from None
    except (http.client.HTTPException, ValueError):
        raise Fault("not-vv", "the reply isn't HTTP") from None


def _read(response: http.client.HTTPResponse, limit: int) -> str:
    if response.status != http.client.OK:
        with suppress(Fault, http.client.HTTPException, ValueError):
            return response.read(4096).decode(errors="replace")
        return ""  # The status says enough.
    content = response.read(limit + 1)
    if len(content) > limit:
        raise Fault("too-big", f"the reply is larger than {limit // 1024} KiB")
    if response.length:
        raise http.client.IncompleteRead(content)
    return content.decode(errors="replace")


class _Bounded(io.RawIOBase):
    """What ``http.client`` takes for a socket, since a real one's time limit is for each read."""

    def __init__(self, sock: socket.socket, deadline: Deadline, limit: int) -> None:
        self._sock, self._deadline, self._room = sock, deadline, limit

    def sendall(self, data: bytes) -> None:
        send(self._sock, data, self._deadline, _WHAT)

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def close(self) -> None:
        """Stays open, since the connection closes it before the reply has been read."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._room < 0:
            raise Fault("too-big", "the reply goes on and on")
        with waiting(self._sock, self._deadline, _WHAT):
            size = self._sock.recv_into(buffer)
        self._room -= size
        return size
