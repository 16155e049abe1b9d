"""The steps with which ``kerbside-drain.yml`` moves the VIPs, when it is asked to."""

import time
from collections.abc import Callable

from kayobe_kerbside.onhost import node, vip
from kayobe_kerbside.plugins import verdict
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.problems import Problem, Refused

# For each node to make its viewers' passwords good again, and for Ansible to reach it.
SECONDS_A_NODE = 10
_SETTING = "kerbside_drain_vip"


class Vip(Step):
    def step(self, state: str, **arguments: object) -> Result:
        steps: dict[str, Callable[..., Result]] = {
            "held": self._look,
            "standby": self._check_fitness,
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
        if not holds:
            return {"holds": False, "others": []}
        self._check_fitness()
        chosen = self.variables["ansible_play_hosts_all"]
        if not (others := [host for host in plan.parts.balancers if host not in chosen]):
            what = "no other load balancer is left to take the VIP"
            fix = f"leave one out of --limit, or unset {_SETTING}"
            raise Refused(Problem(what, self.host, fix))
        return {"holds": True, "others": others}

    def _check_fitness(self) -> Result:
        """Any standby may win the VIP, so each must be fit."""
        plan = self.plan
        if fault := self.on_host(
            vip.unfit,
            container_engine=plan.hosts[self.host].engine,
            folder=plan.cloud.config_directory,
            needed=["keepalived", "haproxy", *["proxysql"] * plan.database.proxysql],
        ):
            what = f"the VIP can't be moved, since {fault}"
            raise Refused(Problem(what, self.host, "mend that, and run this again"))
        return {}

    def _time(self) -> Result:
        return {"at": time.time() + SECONDS_A_NODE * len(self.plan.our_nodes)}

    def _announce(self, at: float) -> Result:
        if count := self.on_host(node.ask, command=f"send-back {at}"):
            verdict.give(f"Viewers that {self.host} sent back for the VIP's move: {count}")
        return {"changed": bool(count)}

    def _move(self, at: float) -> Result:
        door, settings = self.plan.door, self.plan.settings
        vips = list(dict.fromkeys((door.internal_vip, door.external_vip)))
        ports = settings.secure_port, settings.insecure_port
        if fault := self.on_host(vip.let_go, vips=vips, ports=ports, at=float(at)):
            raise Refused(Problem(fault, self.host, "look at keepalived on each load balancer"))
        verdict.give(f"The VIP has left {self.host}")
        return {"changed": True}
