"""The steps of one node's turn in a roll."""

from kayobe_kerbside.deploy import deploys, rollout
from kayobe_kerbside.onhost import node, roll
from kayobe_kerbside.plugins import verdict
from kayobe_kerbside.plugins.nodes import NodeStep
from kayobe_kerbside.plugins.step import Result, reason_of
from kayobe_kerbside.problems import Problem, Refused, some

START_SECONDS = 90


class Node(NodeStep):
    def step(
        self, state: str, settle: bool = False, drain: bool = True, options: list[str] | None = None
    ) -> Result:
        if state == "drained":
            self._empty(drain)
        elif state == "activated":
            self.on_host(node.activate, container_engine=self.engine, folder=self.folder)
        elif state == "stuck":
            self._stuck()
        else:
            self._await_health(settle, options or [])
        return {}

    def _empty(self, drain: bool) -> None:
        if self.check:
            return
        settings = self.plan.settings
        done = self.on_host(
            roll.begin,
            run=deploys.this(),
            lease=self.lease,
            seconds=settings.drain_seconds if drain else None,
            peers=self.peers,
            force=settings.restart_force,
        )
        if holder := done.get("holder"):
            raise Refused(deploys.in_the_way(holder, self.host))
        if shortage := done.get("shortage"):
            raise Refused(rollout.no_room(self.host, shortage, "kerbside_restart_force"))
        if done["handed"] or done["cut"]:
            said = f"{done['handed']} handed over, {done['cut']} cut"
            verdict.give(f"Sessions on {self.host}: {said}", "yellow" if done["cut"] else None)
        if done["alone"] and not settings.restart_force:
            raise Refused(
                rollout.last_node(
                    self.plan, self.host, "stopped draining" if drain else "needs a restart"
                )
            )
        if done["connections"] and not done["cut"]:
            self.warn([f"{self.host} still has {done['connections']} connections, which now end"])

    def _stuck(self) -> None:
        what = f"{self.engine} couldn't replace Kerbside's containers, so no other node restarts"
        if (failed := self.variables["ansible_failed_result"]).get("msg") != verdict.POINTER:
            what += f": {reason_of(failed)}"
        raise Refused(Problem(what, self.host, "correct that, and deploy again"))

    def _await_health(self, settle: bool, options: list[str]) -> None:
        health, _ = self.all_on_host(
            [
                (node.await_health, {"seconds": START_SECONDS, "settle": settle}),
                (roll.claim, {"run": deploys.this(), "seconds": 0}),
            ]
        )
        if health in node.SOUND:
            return
        why = (health == "login" and self.on_host(node.self_test)) or f"/healthz: {health}"
        what = (
            f"Kerbside is not healthy {START_SECONDS} s after its restart ({why}), so no other node"
            " restarts"
        )
        if options:
            what += f". This deploy changed {some(options, 10)} in kerbside.ini"
        fix = "read /var/log/kolla/kerbside there, correct the cause, and deploy again"
        raise Refused(Problem(what, self.host, fix))
