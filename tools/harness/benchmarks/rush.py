"""Nine o'clock, and patch day: a crowd logs in at once, and is handed to another node."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median
from typing import NamedTuple

import requests

from harness import bare, cloud, crowd, desktop, guests, hosts, network, site, user
from harness.benchmarks import Result, streams, timed
from harness.benchmarks.consoles import DOOR
from harness.paths import SITE
from harness.shell import Failed, run, wait_until
from kayobe_kerbside.canary import canary
from kayobe_kerbside.common.sockets import Deadline, Fault, dial

STORM, HALF_STORM, ROUNDS = 200, 100, 5
STALLED = DEAF = STORM // 20
FRONT_DOOR = network.public("vip")


def storm() -> Iterator[Result]:
    with guests.paused(STORM) as paused:
        yield from beside_open_sessions(paused)
    with guests.paused(HALF_STORM) as paused, bare.beside_ours():
        ways = FRONT_DOOR, bare.ADDRESS
        rounds = [[_rush(way, paused) for way in ways] for _ in range(ROUNDS)]
    if lost := [whole for each in rounds for whole, _ in each[:1] if whole != HALF_STORM]:
        raise Failed(f"Only {lost} of {HALF_STORM} desktops opened")
    ours, theirs = (median(seconds for _, seconds in each) for each in zip(*rounds, strict=True))
    detail = f"medians of {ROUNDS}: {ours:.1f} s against {theirs:.1f} s"
    yield Result(f"The last of {HALF_STORM} logins / bare Kerbside", ours / theirs, 0.8, detail)


def beside_open_sessions(paused: Sequence[guests.Guest]) -> Iterator[Result]:
    """One open session shares the crowd's node, and another goes straight to QEMU."""
    with user.inside(), canary.canaries(user.connect()) as canaries, ExitStack() as held:
        first, second = (canaries.settled(canaries.boot("compute0")).id for _ in range(2))
        files = [_file(canaries.member, guest) for guest in (first, second)]
        row = f"SELECT hypervisor, insecure_port FROM kerbside.consoles WHERE uuid = '{second}'"
        host, port = cloud.sql(row).split()
        time.sleep(5)  # The guests boot.
        with user.inside("client"):
            ours = held.enter_context(desktop.from_file(files[0]))
        with user.inside("controller0"):
            connect = partial(dial, [host], int(port), Deadline(30))
            straight = held.enter_context(desktop.Desktop(connect, ""))
            unhealthy = held.enter_context(_sampling(_unhealthy_nodes, 0.5))
        stalls = [
            held.enter_context(_sampling(partial(_echo, each), 0.05)) for each in (ours, straight)
        ]
        # With the open one, the node then holds its limit.
        whole, seconds = _rush(FRONT_DOOR, paused[1:])
        whole += ours.open_channels() == 3
        mine, theirs = map(max, stalls)
    what = f"Desktops lost among {len(paused)} in a rush"
    yield Result(what, len(paused) - whole, 0, f"the last was in after {seconds:.0f} s")
    yield Result("Guests that crashed", len(paused) - guests.running(), 0, "of those")
    yield Result("Health checks that failed", sum(unhealthy), 0, f"of {2 * len(unhealthy)}")
    detail = f"{mine * 1000:.0f} ms against {theirs * 1000:.0f} ms"
    yield Result("An open session's worst stall / straight to QEMU", mine / theirs, 10, detail)


class Drained(NamedTuple):
    seconds: float
    gaps: list[float]  # Of the desktops that followed, and are whole.
    followers: int


def drain() -> Iterator[Result]:
    """The order of the four drains cancels a steady change in the machine's speed."""
    with guests.paused(STORM) as paused, user.inside(), ExitStack() as held:
        flooding = [held.enter_context(streams.pretend_qemu()) for _ in range(STALLED)]
        held.enter_context(guests.known(flooding))
        troubled = partial(_drain, paused[STALLED:], flooding, DEAF)
        drains = [_drain(paused), troubled(), troubled(), _drain(paused)]
    gaps = [gap for each in drains for gap in each.gaps]
    followers = sum(each.followers for each in drains)
    yield Result(
        f"Followers cut, in hand-overs of {STORM}", followers - len(gaps), 0, f"of {followers}"
    )
    yield Result("The longest gap, in seconds", max(gaps), 3, f"the median is {median(gaps):.2f}")
    first, second, third, last = (each.seconds for each in drains)
    detail = f"{second:.0f} s and {third:.0f} s against {first:.0f} s and {last:.0f} s"
    what = "The drain with a tenth stalled or deaf / with none"
    yield Result(what, (second + third) / (first + last), 1.25, detail)


def _drain(
    paused: Sequence[guests.Guest], flooding: Sequence[guests.Guest] = (), deaf: int = 0
) -> Drained:
    """The ``flooding`` guests' viewers read nothing, and ``deaf`` of the others don't follow."""
    door, deaf_ones = desktop.secure(FRONT_DOOR, 5898), range(len(paused))[::10][:deaf]
    with user.inside("client"), ExitStack() as held:
        passwords = guests.passwords(paused)
        viewers = held.enter_context(
            crowd.arriving(door, passwords, is_deaf=deaf_ones.__contains__)
        )
        for guest in flooding:
            held.enter_context(streams.stalled_viewer(door, guest))
        nodes = "SELECT DISTINCT node FROM kerbside.mixin_history WHERE started AND ended IS NULL"
        [node] = cloud.sql(nodes).split()
        held.callback(_playbook, "undrain", node)
        seconds = timed(lambda: _playbook("drain", node))
        gaps = [max(each.gaps) for each in viewers if each.gaps and each.is_whole()]
    _await_no_sessions()
    return Drained(seconds, gaps, len(paused) - deaf)


def _playbook(name: str, node: str) -> str:
    playbook = SITE / f"environments/kerbside/ansible/kerbside-{name}.yml"
    command, env = site.kayobe(["playbook", "run", str(playbook), "--limit", node])
    return run(*command, env=env)


def _rush(host: str, paused: Sequence[guests.Guest]) -> tuple[int, float]:
    """In a process of its own, so that the open sessions don't wait for this one's interpreter."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        outcome = apart.submit(_arrive, host, guests.passwords(paused)).result()
    _await_no_sessions(but=1)
    return outcome


def _arrive(host: str, passwords: Sequence[str]) -> tuple[int, float]:
    start = time.monotonic()
    connect = desktop.secure(host, 5898)
    if host == bare.ADDRESS:
        connect = desktop.after_plaintext(host, 5899, connect)
    with user.inside("client"), crowd.arriving(connect, passwords) as viewers:
        time.sleep(5)
        last = max((each.opened_at for each in viewers), default=start)
        return sum(each.is_whole() for each in viewers), last - start


def _await_no_sessions(but: int = 0) -> None:
    count = "SELECT COUNT(*) FROM kerbside.mixin_history WHERE started AND ended IS NULL"
    wait_until(lambda: int(cloud.sql(count)) <= but, "the sessions to end")
    time.sleep(5)  # Kerbside tidies up.


def _file(owner: object, guest: str) -> str:
    query = user.console_url(owner, guest).partition("?")[2]
    return requests.get(f"{DOOR}/nova-console.vv?{query}", timeout=30).text


def _echo(opened: desktop.Desktop) -> float:
    try:
        return opened.echo(0x10 + int(time.monotonic() * 20) % 7)
    except (Fault, OSError):
        return float("inf")


def _unhealthy_nodes() -> float:
    urls = (f"http://{network.internal(node)}:13002/healthz" for node in hosts.CONTROLLERS)
    return sum(not requests.get(url, timeout=30).ok for url in urls)


@contextmanager
def _sampling(measure: Callable[[], float], pause: float) -> Iterator[list[float]]:
    samples, done = [measure()], threading.Event()

    def repeat() -> None:
        while not done.wait(pause):
            samples.append(measure())

    with ThreadPoolExecutor() as pool:
        repeating = pool.submit(repeat)
        try:
            yield samples
        finally:
            done.set()
    repeating.result()
