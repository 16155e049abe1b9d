"""The jobs with which ``kerbside-drain.yml`` moves the VIPs, when it is asked to."""

import time
from dataclasses import dataclass

from kayobe_kerbside.agent import node, vip
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.run.task import Registered, Task

# For each node to make its viewers' passwords good again, and for Ansible to reach it.
SECONDS_A_NODE = 10
_SETTING = "kerbside_drain_vip"


@dataclass(frozen=True)
class Holding:
    standbys: list[str]  # The load balancers that may take the VIP. None unless this host has it.


@dataclass(frozen=True)
class Moment:
    at: float


MOMENT = Registered("__kerbside_moment", Moment)


def find_standbys(task: Task) -> Holding:
    door, balancers = task.plan.door, task.plan.groups.balancers
    if not door.balanced:
        what = "the mixin doesn't configure this cloud's load balancer"
        raise Refused(Problem(what, _SETTING, "leave it unset"))
    if not (task.host in balancers and task.on_host(vip.holds, door.internal_vip)):
        return Holding([])
    require_fit(task)
    if not (others := [host for host in balancers if host not in task.chosen_hosts]):
        what = "no other load balancer is left to take the VIP"
        raise Refused(Problem(what, task.host, f"leave one out of --limit, or unset {_SETTING}"))
    return Holding(others)


def require_fit(task: Task) -> None:
    """Refuses a load balancer that can't take part. Any standby may win the VIP."""
    needed = ["keepalived", "haproxy", *["proxysql"] * task.plan.database.proxysql]
    if fault := task.on_host(vip.unfit, task.engine, task.plan.cloud.config_directory, needed):
        what = f"the VIP can't be moved, since {fault}"
        raise Refused(Problem(what, task.host, "mend that, and run this again"))


def choose_moment(task: Task) -> Moment:
    return Moment(time.time() + SECONDS_A_NODE * len(task.plan.our_nodes))


def send_viewers_back(task: Task) -> None:
    if count := task.on_host(node.ask, f"send-back {_moment(task)}"):
        task.conclude(f"Viewers that {task.host} sent back for the VIP's move: {count}")
        task.changed = True


def let_go(task: Task) -> None:
    door, settings = task.plan.door, task.plan.settings
    vips = list(dict.fromkeys((door.internal_vip, door.external_vip)))
    ports = settings.secure_port, settings.insecure_port
    if fault := task.on_host(vip.let_go, vips, ports, _moment(task)):
        raise Refused(Problem(fault, task.host, "look at keepalived on each load balancer"))
    task.conclude(f"The VIP has left {task.host}")
    task.changed = True


def _moment(task: Task) -> float:
    moment = task.result(MOMENT)
    assert moment
    return moment.at
