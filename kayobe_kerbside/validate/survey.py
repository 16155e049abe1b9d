"""The jobs that gather what validation judges: each host's state, and what it can reach."""

from dataclasses import dataclass
from functools import partial

from kayobe_kerbside.agent import button, listener, node
from kayobe_kerbside.common.reach import reach
from kayobe_kerbside.firewall.checks import Target, outsiders, targets
from kayobe_kerbside.firewall.jobs import comparison
from kayobe_kerbside.run.facts import HostFacts, reached
from kayobe_kerbside.run.survey import look
from kayobe_kerbside.run.task import Call, HostLost, Registered, Task


@dataclass(frozen=True)
class Targets:
    of: dict[str, list[Target]]  # By the host that is to try them.


TARGETS = Registered("__kerbside_targets", Targets)
REACHED = Registered("__kerbside_reached", HostFacts)


def survey(task: Task) -> HostFacts:
    plan, address = task.plan, task.plan.hosts[task.host].address
    calls: dict[str, Call] = {}
    if task.host in plan.our_nodes:
        calls["node"] = partial(node.status, task.engine, test=not task.check)
        if plan.profiles and not task.check:
            calls["profile_faults"] = partial(node.try_profiles)
    if task.host in plan.button.hosts:
        calls["button"] = partial(button.status, plan.button.scheme, address, plan.button.port)
    if task.host in plan.groups.hypervisors and address and not task.check:
        seconds = 60 + 2 * len(task.play_hosts)  # It has to outlast this task on every other host.
        first, last = plan.settings.console_ports
        calls["listener_port"] = partial(listener.start, address, first, last, seconds)
    if plan.rows_for(task.host):
        calls["firewall"] = comparison(task)
    return look(task, calls, qemu_in="container")


def choose_targets(task: Task) -> Targets:
    plan, facts = task.plan, task.facts
    barred = outsiders(plan, reached(facts, list(facts)))
    askers = reached(facts, [*plan.groups.nodes, *plan.groups.balancers, *barred])
    return Targets({host: found for host in askers if (found := targets(plan, facts, host))})


def try_targets(task: Task) -> HostFacts:
    ours = (task.result(TARGETS) or Targets({})).of[task.host]
    try:
        verdicts = task.on_host(reach, ours, timeout=3)
    except HostLost:
        return HostFacts(reach={})
    names = (f"{address} {port}" for address, port in ours)
    return HostFacts(reach=dict(zip(names, verdicts, strict=True)))
