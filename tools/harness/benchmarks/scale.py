"""How the plan, the report and the reachability check grow with the cloud."""

import gc
import json
import re
import socket
import tempfile
import timeit
import tracemalloc
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from ipaddress import IPv4Address
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import yaml

from harness import network, site, user
from harness.benchmarks import Result
from harness.releases import NEWEST
from harness.shell import run
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.report.model import Report
from kayobe_kerbside.validate import jobs
from tests.support.site import healthy_cloud

SMALL, LARGE = 100, 1000
SAMPLE = 20  # Hosts for wait_for, which would need ten minutes for them all.
FIRST = IPv4Address("198.18.0.10")
CLOCK = {"debug": {"msg": "clock={{ now().timestamp() }}"}}


def plan_and_report() -> Iterator[Result]:
    small, large = _costs(SMALL), _costs(LARGE)
    for what, unit in {
        "Plan, time": "s",
        "Plan, memory": "MB",
        "Report, time": "s",
        "Report, memory": "MB",
    }.items():
        detail = f"{large[what]:.3g} {unit} against {small[what]:.3g} {unit}"
        yield Result(
            f"{what}, {LARGE} hypervisors / {SMALL}", large[what] / small[what], 12, detail
        )


def _costs(hypervisors: int) -> dict[str, float]:
    """The plan is made by the real lookup under the real Kayobe, and the report from that plan."""
    with tempfile.TemporaryDirectory() as folder:
        config, result = Path(folder, "kayobe"), Path(folder, "plan.json")
        _grow(config, hypervisors)
        lookup = {"set_fact": {"plan": "{{ lookup('kerbside.mixin.plan') | to_json }}"}}
        keep = {"copy": {"dest": str(result), "content": "{{ plan }}"}}
        book = _playbook(Path(folder), [CLOCK, lookup, CLOCK, keep])
        peak = (
            "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]);"
            " print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        )
        output = run(
            "python",
            "-c",
            peak,
            "kayobe",
            "playbook",
            "run",
            book,
            env=site.environment(config, Path(folder), NEWEST),
        )
        plan = msgspec.json.decode(result.read_bytes(), type=Plan)
    judge = partial(_report, plan, healthy_cloud(plan))
    # Each sample is as long at either size, or the short ones would slip between disturbances.
    times = LARGE // hypervisors
    seconds = min(timeit.repeat(judge, setup=gc.enable, number=times)) / times
    tracemalloc.start()
    judge()
    held = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "Plan, time": _intervals(output)[0],
        "Plan, memory": int(output.split()[-1]) / 1024,
        "Report, time": seconds,
        "Report, memory": held / 2**20,
    }


def _report(plan: Plan, cloud: Any) -> str:
    report = Report()
    jobs.check_hosts(report, plan, cloud)
    return report.as_text(plan.door.url) + report.as_json()


def _grow(config: Path, hypervisors: int) -> None:
    site.copy(config)
    environment = config / "environments/lab"
    (environment / "inventory/more").write_text(f"[compute]\ncompute[2:{hypervisors - 1}]\n")
    allocation = yaml.safe_load((environment / "network-allocation.yml").read_text())
    allocation["internal_ips"] |= {f"compute{n}": str(FIRST + n) for n in range(2, hypervisors)}
    (environment / "network-allocation.yml").write_text(yaml.safe_dump(allocation))


def reachability() -> Iterator[Result]:
    """Both sides run as Ansible tasks, with the three seconds that validation allows a host."""
    addresses = [str(FIRST + n) for n in range(LARGE)]
    calls = json.dumps([["reach.reach", {"targets": [[a, 5900] for a in addresses], "timeout": 3}]])
    ours = {"kerbside.mixin.jobs": {"calls": f"{calls} "}, "register": "ours"}
    wait_for = {
        "wait_for": {"host": "{{ item }}", "port": 5900, "timeout": 3},
        "loop": addresses[:SAMPLE],
        "failed_when": False,
    }
    count = {"debug": {"msg": "open={{ (ours.answers | string).count('open') }}"}}
    with ExitStack() as stack:
        for name in ("asker", "answerer"):
            run("ip", "netns", "add", network.PREFIX + name)
            stack.callback(run, "ip", "netns", "delete", network.PREFIX + name)
        peer = f"peer name eth0 netns {network.PREFIX}answerer"
        network.ip(
            "asker",
            f"link add eth0 up type veth {peer}",
            "addr add 198.18.0.1/30 dev eth0",
            "route add default via 198.18.0.2",
        )
        # It doesn't forward, so packets for every tenth address, which it lacks, vanish.
        held = [f"addr add {address}/32 dev lo" for n, address in enumerate(addresses) if n % 10]
        network.ip(
            "answerer",
            "link set lo up",
            "link set eth0 up",
            "addr add 198.18.0.2/30 dev eth0",
            *held,
        )
        with user.inside("answerer"):
            stack.enter_context(socket.create_server(("", 5900), backlog=4096))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        book = _playbook(folder, [CLOCK, ours, CLOCK, wait_for, CLOCK, count])
        output = run(*network.enter("asker"), "ansible-playbook", book)
    assert f"open={len(held)}" in output, output
    all_at_once, one_by_one = _intervals(output)
    each, theirs = all_at_once / LARGE, one_by_one / SAMPLE
    detail = f"{each * 1000:.1f} ms a host against {theirs * 1000:.0f} ms"
    yield Result("Reachability, wait_for / ours", theirs / each, 100, detail, at_least=True)


def _playbook(folder: Path, tasks: list[Any]) -> Path:
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    (folder / "bench.yml").write_text(yaml.safe_dump([play]))
    return folder / "bench.yml"


def _intervals(output: str) -> list[float]:
    times = list(map(float, re.findall(r"clock=([\d.]+)", output)))
    return [later - earlier for earlier, later in pairwise(times)]
