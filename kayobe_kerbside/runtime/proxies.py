"""Several of Kerbside's proxy processes on loopback, which pass for one."""

from __future__ import annotations

import math
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ..wire import tls
from ..wire.web import Web
from .dispatcher import PER_PROXY

# A desktop has eight with sound and two USB ports. More monitors and ports take more.
CHANNELS = 12
# Room for those that are still logging in, when the node is full.
SPARE = 400


class Ports(NamedTuple):
    secure: int
    insecure: int
    metrics: int


def needed(sessions: int) -> int:
    return math.ceil((sessions * CHANNELS + SPARE) / PER_PROXY)


class Proxies:
    """As much of ``Popen`` as Kerbside's daemon uses. It ends when any of its processes does."""

    def __init__(self, count: int) -> None:
        with ExitStack() as held:
            free = [
                held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count * 3)
            ]
            numbers = [sock.getsockname()[1] for sock in free]
        self.ports = [Ports(*numbers[index::count]) for index in range(count)]
        self._children: list[subprocess.Popen[bytes]] = []

    def start(self, launch: Callable[[Ports], subprocess.Popen[bytes]]) -> None:
        """Returns once all listen. Each has by then cleared the node's channels in the database."""
        self._children = [launch(ports) for ports in self.ports]
        self.pid = self._children[0].pid
        while self.poll() is None and not all(_listens(ports.insecure) for ports in self.ports):
            time.sleep(0.05)

    def poll(self) -> int | None:
        return next(
            (child.returncode for child in self._children if child.poll() is not None), None
        )

    def terminate(self) -> None:
        for child in self._children:
            child.terminate()

    def kill(self) -> None:
        for child in self._children:
            child.kill()

    def wait(self, timeout: float | None = None) -> None:
        for child in self._children:
            child.wait(timeout)

    def metrics(self) -> str:
        urls = (f"http://127.0.0.1:{ports.metrics}/metrics" for ports in self.ports)
        return summed(Web(tls.unverified(), 2).ask(url).text for url in urls)


def summed(texts: Iterable[str]) -> str:
    """Prometheus's text format. All that the proxy exports are counts, so they add up."""
    families: dict[str, dict[str, float | None]] = {}
    for line in (line for text in texts for line in text.splitlines() if line):
        if line.startswith("#"):
            family = families.setdefault(line.split()[2], {})
            family[line] = None
        else:
            series, _, value = line.rpartition(" ")
            family[series] = (family.get(series) or 0) + float(value)
    return "".join(
        f"{line}\n" if value is None else f"{line} {value:.17g}\n"
        for family in families.values()
        for line, value in family.items()
    )


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False
