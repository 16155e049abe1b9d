"""Sockets under one deadline, whose every failure is a Fault."""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import Literal, TypeVar

# Long enough for two lost SYNs, and short enough to leave time for a name's other addresses.
CONNECT_SECONDS = 5.0
_T = TypeVar("_T")

# An HTTP status that isn't 200 is a code too, as "http-404".
Code = Literal[
    "closed", "denied", "dropped", "expired", "late", "no-cryptography", "no-redirect", "not-spice",
    "not-tls", "not-vv", "refused", "timeout", "too-big", "unresolved", "untrusted", "wrong-name",
    "wrong-subject", "no-wsproto",
]  # fmt: skip


class Fault(Exception):
    """What a probe saw in place of a good answer: a code for programs, a detail for people."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail


def in_url(host: str) -> str:
    return f"[{host}]" if ":" in host and "[" not in host else host


class Deadline:
    """One time limit for a whole conversation, which a slow drip of bytes can't stretch."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        """Gives the seconds, and never zero, which a socket would take to mean "don't block"."""
        return max(self._end - time.monotonic(), 0.001)

    def passed(self) -> bool:
        return time.monotonic() >= self._end

    def until(self, done: Callable[[], object], every: float = 0.5) -> bool:
        """Whether it came true in time."""
        while not done():
            if self.passed():
                return False
            time.sleep(every)
        return True

    def call(self, job: Callable[[], _T]) -> _T:
        """Runs a job that has no time limit of its own. Raises ``futures.TimeoutError``."""
        outcome: futures.Future[_T] = futures.Future()

        def run() -> None:
            try:
                outcome.set_result(job())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()  # An executor's would hold up the exit.
        return outcome.result(self.left())


def resolve(host: str, deadline: Deadline) -> list[str]:
    """The host's addresses, in the order in which a client would try them."""
    try:
        found = deadline.call(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    except futures.TimeoutError:
        raise Fault("unresolved", f"{host}: the resolver didn't answer in time") from None
    except (OSError, ValueError) as error:
        raise Fault("unresolved", f"{host}: {error}") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def dial(addresses: Sequence[str], port: int, deadline: Deadline) -> socket.socket:
    """Connect to the first address that answers."""
    errors: dict[str, OSError] = {}
    for index, address in enumerate(addresses):
        share = deadline.left() / (len(addresses) - index)
        try:
            sock = socket.create_connection((address, port), min(share, CONNECT_SECONDS))
        except OSError as error:
            errors[address] = error
        else:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return sock
    refused = any(isinstance(error, ConnectionRefusedError) for error in errors.values())
    raise Fault(
        "refused" if refused else "dropped",
        "; ".join(f"{at} port {port}: {error.strerror or error}" for at, error in errors.items()),
    )


def keep_alive(sock: socket.socket) -> None:
    """Notices a peer that has rebooted within 10 s, and one that is gone within 100 s."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 10)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 9)


@contextmanager
def waiting(sock: socket.socket, deadline: Deadline, what: str) -> Iterator[None]:
    """Run one socket call on the way to ``what``, in the time that is left."""
    late = Fault("timeout", f"timed out waiting for {what}")
    if deadline.passed():
        raise late
    sock.settimeout(deadline.left())
    try:
        yield
    except socket.timeout:
        raise late from None
    except OSError as error:
        raise Fault("closed", f"the connection broke before {what}: {error}") from None


def send(sock: socket.socket, data: bytes, deadline: Deadline, what: str) -> None:
    with waiting(sock, deadline, what):
        sock.sendall(data)


def receive(sock: socket.socket, size: int, deadline: Deadline, what: str) -> bytes:
    """Read exactly ``size`` bytes."""
    data = b""
    while len(data) < size:
        with waiting(sock, deadline, what):
            chunk = sock.recv(size - len(data))
        if not chunk:
            raise Fault("closed", f"the connection closed before {what}")
        data += chunk
    return data
