"""Find out how TCP ports answer, many at once and without sending a byte."""

from __future__ import annotations

import errno
import ipaddress
import resource
import selectors
import socket
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from ..wire.sockets import Deadline, Fault, resolve

_SPARE_DESCRIPTORS = 16
_VERDICTS = {0: "open", errno.ECONNREFUSED: "refused", errno.ETIMEDOUT: "dropped"}


def reach(targets: Sequence[tuple[str, int]], timeout: float = 2) -> list[str]:
    """For each address and port: ``open``, ``refused``, ``dropped`` or ``unreachable``.

    Names share one more ``timeout``, and one that doesn't resolve in it is unreachable.
    """
    deadline = Deadline(timeout)
    addresses = {host: _address(host, deadline) for host in {host for host, _ in targets}}
    verdicts = ["unreachable"] * len(targets)
    queued = deque(index for index, (host, _) in enumerate(targets) if addresses[host])
    # In the order of their starts, so the first is the next to expire.
    dialling: dict[socket.socket, tuple[int, float]] = {}
    room = _free_descriptors()

    with selectors.DefaultSelector() as selector:

        def settle(sock: socket.socket, error: int) -> None:
            index, _ = dialling.pop(sock)
            verdicts[index] = _VERDICTS.get(error, "unreachable")
            selector.unregister(sock)
            sock.close()

        while queued or dialling:
            while queued and len(dialling) < room:
                index = queued.popleft()
                host, port = targets[index]
                try:
                    sock = _start(addresses[host], port)
                except OSError as error:
                    verdicts[index] = _VERDICTS.get(error.errno or -1, "unreachable")
                else:
                    dialling[sock] = index, time.monotonic() + timeout
                    selector.register(sock, selectors.EVENT_WRITE, sock)
            if not dialling:
                break
            oldest, (_, expiry) = next(iter(dialling.items()))
            ready = selector.select(expiry - time.monotonic())
            for key, _ in ready:
                settle(key.data, key.data.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
            if oldest in dialling and time.monotonic() >= expiry:
                settle(oldest, errno.ETIMEDOUT)
    return verdicts


def _address(host: str, deadline: Deadline) -> str:
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        try:
            return "" if deadline.passed() else resolve(host, deadline)[0]
        except Fault:
            return ""


def _start(address: str, port: int) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    sock.setblocking(False)
    error = sock.connect_ex((address, port))
    if error not in (0, errno.EINPROGRESS):
        sock.close()
        raise OSError(error, errno.errorcode[error])
    return sock


def _free_descriptors() -> int:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    in_use = sum(1 for _ in Path("/proc/self/fd").iterdir())
    return max(limit - in_use - _SPARE_DESCRIPTORS, 1)
