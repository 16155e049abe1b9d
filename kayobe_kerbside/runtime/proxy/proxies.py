"""Several of Kerbside's proxy processes on loopback, which pass for one."""

import math
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...common import spice, tls
from ...common.sockets import Deadline, Fault, dial
from ...common.web import Web
from .. import log
from ..log import LOG

# Of its 1,000. A process frees a place a moment after we have closed it.
PER_PROXY = 980
# A process that answers no link for this long is hung.
HUNG_SECONDS = 8
# A desktop has eight with sound and two USB ports. More monitors and ports take more.
CHANNELS = 12
# Room for those that are still logging in, when the node is full.
SPARE = 400


class Ports(NamedTuple):
    secure: int
    insecure: int
    metrics: int


Process = subprocess.Popen[bytes]


@dataclass
class Proxy:
    ports: Ports
    process: Process | None = None
    is_up: bool = False


def needed(sessions: int) -> int:
    return math.ceil((sessions * CHANNELS + SPARE) / PER_PROXY)


class Proxies:
    """As much of ``Popen`` as Kerbside's daemon uses. A process that fails is replaced alone."""

    def __init__(self, count: int) -> None:
        with ExitStack() as held:
            free = [
                held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count * 3)
            ]
            numbers = [sock.getsockname()[1] for sock in free]
        self.each = [Proxy(Ports(*numbers[index::count])) for index in range(count)]
        self._is_stopping = False
        self.pid = 0

    def start(self, launch: Callable[[Ports], Process], failed: Callable[[], object]) -> None:
        """Returns once all listen. ``failed`` is called when one has died."""
        for proxy in self.each:
            proxy.process = launch(proxy.ports)
        if not all(map(_comes_up, self.each)):
            self.kill()
            raise OSError("Kerbside's proxy ended as it started")
        self.pid = self._processes()[0].pid
        for proxy in self.each:
            threading.Thread(target=self._keep, args=[proxy, launch, failed], daemon=True).start()

    def poll(self) -> int | None:
        return None

    def terminate(self) -> None:
        self._is_stopping = True
        for process in self._processes():
            process.terminate()

    def kill(self) -> None:
        self._is_stopping = True
        for process in self._processes():
            process.kill()

    def wait(self, timeout: float | None = None) -> None:
        for process in self._processes():
            process.wait(timeout)

    def metrics(self) -> str:
        urls = (
            f"http://127.0.0.1:{each.ports.metrics}/metrics" for each in self.each if each.is_up
        )
        return summed(Web(tls.unverified(), 2).ask(url).text for url in urls)

    def _processes(self) -> list[Process]:
        return [proxy.process for proxy in self.each if proxy.process]

    def _keep(
        self, proxy: Proxy, launch: Callable[[Ports], Process], failed: Callable[[], object]
    ) -> None:
        while proxy.process:
            status = _outlast(proxy.process, proxy.ports)
            proxy.is_up = False
            if self._is_stopping:
                return
            failed()
            LOG.warning(f"A proxy process ended with status {status}, and is replaced")
            time.sleep(0.5)
            with log.errors("A proxy process couldn't be started"):
                proxy.process = launch(proxy.ports)
                _comes_up(proxy)


def _comes_up(proxy: Proxy) -> bool:
    while proxy.process and proxy.process.poll() is None and not proxy.is_up:
        proxy.is_up = demands_tls("127.0.0.1", proxy.ports.insecure)
        time.sleep(0.05)
    return proxy.is_up


def _outlast(process: Process, ports: Ports) -> int:
    """Returns its status once it has ended, and kills it if it hangs."""
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(3)
        if not Deadline(HUNG_SECONDS).until(
            lambda: process.poll() or demands_tls("127.0.0.1", ports.insecure)
        ):
            process.kill()


def demands_tls(address: str, port: int) -> bool:
    """Whether it answers so to a link in plaintext, which costs it no key."""
    deadline = Deadline(HUNG_SECONDS)
    with suppress(Fault), dial([address], port, deadline) as sock:
        return spice.link(sock, deadline).error == spice.NEED_SECURED
    return False


def summed(texts: Iterable[str]) -> str:
    """Adds up metrics in Prometheus's text format. All that the proxy exports are counts."""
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
