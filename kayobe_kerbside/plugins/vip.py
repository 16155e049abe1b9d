"""The steps with which ``kerbside-drain.yml`` moves the VIPs, when it is asked to."""

import time
from collections.abc import Callable

from kayobe_kerbside.onhost import node, vip
from kayobe_kerbside.plugins import verdict
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.problems import Problem, Refused, some

# For each node to make its viewers' passwords good again, and for Ansible to reach it.
SECONDS_A_NODE = 10
_SETTING = "kerbside_drain_vip"


class Vip(Step):
    def step(self, state: str, **arguments: object) -> Result:
        steps: dict[str, Callable[..., Result]] = {
            "held": self._look,
            "standby": self._ask,
            "planned": self._plan,
            "timed": self._time,
            "announced": self._announce,
            "moved": self._move,
        }
        return steps[state](**arguments)

    def _look(self) -> Result:
        plan = self.plan
        if not plan.door.balanced:
            what = "the mixin doesn't configure this cloud's load balancer"
            raise Refused(Problem(what, _SETTING, "leave it unset"))
        holds = self.host in plan.parts.balancers and self.on_host(
            vip.holds, address=plan.door.internal_vip
        )
        if holds and (fault := self._ask()["unfit"]):
            raise Refused(Problem(f"the VIP can't be moved, since {fault}", self.host, "mend that"))
        chosen = self.variables["ansible_play_hosts_all"]
        others = [host for host in plan.parts.balancers if host not in chosen]
        return {"holds": holds, "others": others if holds else []}

    def _ask(self) -> Result:
        plan = self.plan
        fault = self.on_host(
            vip.unfit,
            container_engine=plan.hosts[self.host].engine,
            folder=plan.cloud.config_directory,
            needed=["keepalived", "haproxy", *["proxysql"] * plan.database.proxysql],
        )
        return {"unfit": fault}

    def _plan(self, standbys: list[Result]) -> Result:
        """Any standby may win the VIP, so each must be fit."""
        if unfit := [f"{each['item']}: {each['unfit']}" for each in standbys if each["unfit"]]:
            what = f"the VIP can't be moved, since on {some(unfit)}"
            raise Refused(Problem(what, self.host, "mend that, and run this again"))
        if not standbys:
            what = "no other load balancer is left to take the VIP"
            raise Refused(
                Problem(what, self.host, f"leave one out of --limit, or unset {_SETTING}")
            )
        return {}

    def _time(self) -> Result:
        return {"at": time.time() + SECONDS_A_NODE * len(self.plan.our_nodes)}

    def _announce(self, at: float) -> Result:
        return {"sessions": self.on_host(node.ask, command=f"send-back {at}") or 0}

    def _move(self, at: float, nodes: list[Result]) -> Result:
        door, settings = self.plan.door, self.plan.settings
        vips = list(dict.fromkeys((door.internal_vip, door.external_vip)))
        ports = settings.secure_port, settings.insecure_port
        if fault := self.on_host(vip.let_go, vips=vips, ports=ports, at=float(at)):
            raise Refused(Problem(fault, self.host, "look at keepalived on each load balancer"))
        count = sum(each["sessions"] for each in nodes)
        verdict.give(f"The VIP has left {self.host}. Viewers that were sent back for it: {count}")
        return {"changed": True}
