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
import yaml
from openstack.connection import Connection

from harness import bare, cloud, guests, hosts, network, user
from harness.benchmarks import Result, timed
from harness.paths import ENVIRONMENT
from harness.shell import Failed
from kayobe_kerbside.agent.node import UID
from kayobe_kerbside.canary import canary
from kayobe_kerbside.common import probe

ROUNDS = 15
CROWD = 50
PAST = 100_000
MINUTE = 65
DOOR = f"http://{network.public('vip')}:13002"


def first_frame() -> Iterator[Result]:
    ours, direct = [], []
    with bare.beside_ours(), _default_hash_cost(), user.inside(), _guests(1) as [guest]:
        for _ in range(ROUNDS):  # Turn about, so that both meet the same load.
            ours.append(_to_first_frame(DOOR, *guest))
            direct.append(_to_first_frame(bare.URL, *guest))
    detail = f"medians of {ROUNDS}: {median(ours):.2f} s against {median(direct):.2f} s"
    yield Result(
        "First frame, front door / bare Kerbside", median(ours) / median(direct), 0.7, detail
    )


def long_history() -> Iterator[Result]:
    """The rows are too new to be pruned. Each minute includes a round of the daemon's chores."""

    def measure() -> tuple[float, float]:
        # One minute can cost a quarter more than the next, with or without a history.
        idle = median(_idle_minute() for _ in range(3))
        return median(_to_first_frame(DOOR, *guest) for _ in range(2 * ROUNDS)), idle

    with user.inside(), _guests(1) as [guest]:
        new = measure()
        try:
            guests.remember(PAST, days_ago=0)
            old = measure()
        finally:
            guests.forget()
    for what, then, now in zip(("First frame", "A node's idle minute"), old, new, strict=True):
        detail = f"{then:.2f} s against {now:.2f} s"
        yield Result(f"{what}, with {PAST:,} past consoles / with none", then / now, 1.25, detail)


def _idle_minute() -> float:
    before = _processor_seconds()
    time.sleep(MINUTE)
    return _processor_seconds() - before


def _to_first_frame(door: str, owner: Connection, guest: str) -> float:
    def open_console() -> None:
        query = user.console_url(owner, guest).partition("?")[2]
        _await_frame(requests.get(f"{door}/nova-console.vv?{query}", timeout=30).text)

    return timed(open_console)


@contextmanager
def _default_hash_cost() -> Iterator[None]:
    """The quick lab's Keystone makes cheap hashes, and checks any at the cost that it was made."""
    password = yaml.safe_load((ENVIRONMENT / "kolla/passwords.yml").read_text())
    script = "import bcrypt; print(bcrypt.hashpw(input().encode(), bcrypt.gensalt(12)).decode())"
    python = "/opt/openstack/bin/python", "-c", script
    costly = hosts.on("controller0", *python, input=password["kerbside_keystone_password"])
    ours = "local_user_id IN (SELECT id FROM keystone.local_user WHERE name = 'kerbside')"
    current = f"WHERE {ours} AND expires_at_int IS NULL"
    cheap = cloud.sql(f"SELECT password_hash FROM keystone.password {current}")
    change = f"UPDATE keystone.password SET password_hash = '{{}}' {current}"
    cloud.sql(change.format(costly.strip()))
    try:
        yield
    finally:
        cloud.sql(change.format(cheap.strip()))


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
    with user.inside(), _guests(CROWD) as booted, ThreadPoolExecutor(CROWD) as pool:
        start, peak = time.monotonic(), 0.0
        opening = [pool.submit(_fault, *guest) for guest in booted]
        while wait(opening, timeout=1).not_done:
            peak = max(peak, *map(megabytes, hosts.CONTROLLERS))
        faults = [str(console.exception() or console.result()) for console in opening]
        failed = Counter(fault[:80] for fault in faults if fault)
        detail = ", ".join([f"{len(booted)} guests", f"{time.monotonic() - start:.0f} s", *failed])
    yield Result(f"Failures among {CROWD} consoles asked for at once", failed.total(), 0, detail)
    yield Result("Largest node meanwhile, in MB", peak, 512, "proportional set size")


@contextmanager
def _guests(count: int) -> Iterator[list[tuple[Connection, str]]]:
    """Each with its owner. It takes several runs, since one has room for only so many."""
    with ExitStack() as projects:
        booted: list[tuple[Connection, str]] = []
        while room := min(count - len(booted), canary.MOST):
            canaries = projects.enter_context(canary.canaries(user.connect()))
            servers = [canaries.boot(hosts.HYPERVISORS[n % 2]) for n in range(room)]
            booted += [(canaries.member, canaries.settled(server).id) for server in servers]
        yield booted


def _fault(owner: Connection, guest: str) -> str:
    reply = requests.get(user.console_url(owner, guest), timeout=60)
    return probe.probe_file(reply.text, log_in=True, timeout=60)[-1]["fault"]


def megabytes(host: str) -> float:
    sizes = re.findall(r"^Pss: +(\d+)", _of_each_process(host, "smaps_rollup"), re.MULTILINE)
    return sum(map(int, sizes)) / 1024


def _processor_seconds() -> float:
    lines = _of_each_process("controller1", "stat").splitlines()
    return sum(int(ticks) for line in lines for ticks in line.split(")")[-1].split()[11:13]) / 100


def _of_each_process(host: str, file: str) -> str:
    script = f"for pid in $(pgrep --uid {UID}); do cat /proc/$pid/{file}; done"
    return hosts.on(host, "sh", "-c", script, check=False)
