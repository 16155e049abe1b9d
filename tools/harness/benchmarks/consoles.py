"""How fast a console opens, and what a crowd does to the nodes."""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import requests
from openstack.connection import Connection

from harness import bare, hosts, network, site, user
from harness.benchmarks import Result, timed
from harness.paths import SITE
from harness.shell import Failed, run
from kayobe_kerbside.api import canary
from kayobe_kerbside.onhost import probe

ROUNDS = 15
CROWD = 50


def first_frame() -> Iterator[Result]:
    ours, direct = [], []
    with (
        bare.kerbside(bare.node_files()),
        _admitting(bare.ADDRESS),
        user.inside(),
        canary.canaries(user.connect()) as canaries,
    ):
        guest = canaries.settled(canaries.boot("compute0"))

        def open_console(door: str) -> None:
            query = user.console_url(canaries.member, guest.id).partition("?")[2]
            _await_frame(requests.get(f"{door}/nova-console.vv?{query}", timeout=30).text)

        for _ in range(ROUNDS):  # Turn about, so that both meet the same load.
            ours.append(timed(lambda: open_console(f"http://{network.public('vip')}:13002")))
            direct.append(timed(lambda: open_console(bare.URL)))
    detail = f"medians of {ROUNDS}: {median(ours):.2f} s against {median(direct):.2f} s"
    yield Result(
        "First frame, front door / bare Kerbside", median(ours) / median(direct), 1.25, detail
    )


@contextmanager
def _admitting(address: str) -> Iterator[None]:
    def firewall(*options: str) -> None:
        playbook = SITE / "environments/kerbside/ansible/kerbside-firewall.yml"
        command, env = site.kayobe(["playbook", "run", str(playbook), *options])
        run(*command, env=env)

    firewall("-e", f"kerbside_external_addresses={address}")
    try:
        yield
    finally:
        firewall()


def _await_frame(console_file: str) -> None:
    """ryll is a real SPICE client that needs no screen, and can be asked for its picture."""
    with tempfile.TemporaryDirectory() as folder:
        file, control = Path(folder, "console.vv"), Path(folder, "control")
        file.write_text(
            console_file.replace(f"host={network.PUBLIC_NAME}", f"host={network.public('vip')}")
        )
        command = [
            f"{sys.prefix}/bin/ryll",
            "--headless",
            "--file",
            str(file),
            "--control-socket",
            str(control),
        ]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as ryll:
            try:
                _poll_for_picture(control)
            finally:
                ryll.kill()


def _poll_for_picture(control: Path) -> None:
    deadline = time.monotonic() + 20
    with socket.socket(socket.AF_UNIX) as link:
        while link.connect_ex(str(control)) and time.monotonic() < deadline:
            time.sleep(0.005)
        replies = link.makefile()

        def ask(method: str, **params: Any) -> bool:
            link.sendall(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")
            return bool(json.loads(replies.readline()).get("ok"))

        ask("hello", client_name="bench", protocol_version="1.0")
        while not ask("screenshot"):
            if time.monotonic() > deadline:
                raise Failed("No frame arrived")
            time.sleep(0.005)


def crowd() -> Iterator[Result]:
    with user.inside(), _guests(CROWD) as guests, ThreadPoolExecutor(CROWD) as pool:
        start, peak = time.monotonic(), 0.0
        opening = [pool.submit(_fault, *guest) for guest in guests]
        while wait(opening, timeout=1).not_done:
            peak = max(peak, *map(_megabytes, hosts.CONTROLLERS))
        faults = [str(console.exception() or console.result()) for console in opening]
        failed = Counter(fault[:80] for fault in faults if fault)
        detail = ", ".join([f"{len(guests)} guests", f"{time.monotonic() - start:.0f} s", *failed])
    yield Result(f"Failures among {CROWD} consoles asked for at once", failed.total(), 0, detail)
    yield Result("Largest node meanwhile, in MB", peak, 512, "proportional set size")


@contextmanager
def _guests(count: int) -> Iterator[list[tuple[Connection, str]]]:
    """Each with its owner. It takes several runs, since one has room for only so many."""
    with ExitStack() as projects:
        guests: list[tuple[Connection, str]] = []
        while room := min(count - len(guests), canary.MOST):
            canaries = projects.enter_context(canary.canaries(user.connect()))
            servers = [canaries.boot(hosts.HYPERVISORS[n % 2]) for n in range(room)]
            guests += [(canaries.member, canaries.settled(server).id) for server in servers]
        yield guests


def _fault(owner: Connection, guest: str) -> str:
    reply = requests.get(user.console_url(owner, guest), timeout=60)
    return probe.probe_file(reply.text, log_in=True, timeout=60)[-1]["fault"]


def _megabytes(host: str) -> float:
    script = "for pid in $(pgrep --uid 42495); do cat /proc/$pid/smaps_rollup; done"
    sizes = re.findall(
        r"^Pss: +(\d+)", hosts.on(host, "sh", "-c", script, check=False), re.MULTILINE
    )
    return sum(map(int, sizes)) / 1024
