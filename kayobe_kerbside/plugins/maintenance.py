"""The steps of ``kerbside-drain.yml`` and ``kerbside-undrain.yml``."""

from functools import partial

from kayobe_kerbside.deploy import deploys, rollout
from kayobe_kerbside.onhost import maintenance
from kayobe_kerbside.plugins import verdict
from kayobe_kerbside.plugins.nodes import NodeStep
from kayobe_kerbside.plugins.step import Result
from kayobe_kerbside.problems import Problem, Refused, playbook, some

SERVES_SECONDS = 30


class _OnChosenNodes(NodeStep):
    def chosen(self) -> list[str]:
        if not self.plan.managed:
            what = "the mixin doesn't run this Kerbside, so it can't drain it"
            raise Refused(Problem(what, "kerbside_mode", "use that Kerbside's load balancer"))
        nodes = self.plan.our_nodes
        chosen = [n for n in nodes if n in self.variables["ansible_play_hosts_all"]]
        if not (chosen or self.plan.settings.drain_vip):
            raise Refused(Problem("it has no node", "--limit", f"name one of {some(nodes)}"))
        return chosen


class Drain(_OnChosenNodes):
    def step(self) -> Result:
        chosen, settings = self.chosen(), self.plan.settings
        if self.host not in chosen:
            return {}
        take_out = partial(
            self.on_host,
            maintenance.take_out,
            run=deploys.this(),
            lease=self.lease,
            seconds=settings.drain_seconds,
            peers=[peer for name, peer in self.peers.items() if name not in chosen],
            force=settings.drain_force,
            check=self.check,
        )
        if holder := (done := take_out()).get("holder"):  # A deploy that fails leaves its claim.
            deploys.refuse_unless_over(holder, self.host)
            done = take_out(ended=holder)
        if shortage := done.get("shortage"):
            raise Refused(rollout.no_room(self.host, shortage, "kerbside_drain_force"))
        if why := done.get("refused"):
            raise Refused(self._problem(why, done.get("holder", ""), chosen))
        if not self.check:
            moved = f"{done.get('handed', 0)} handed over, {done.get('cut', 0)} cut"
            verdict.give(f"{self.host} is drained. Its sessions: {moved}")
        return {"changed": done["changed"]}

    def _problem(self, why: str, holder: str, chosen: list[str]) -> Problem:
        if why == "claimed":
            return deploys.in_the_way(holder, self.host)
        if why == "release":
            what = "it runs an earlier release, which can't stay drained"
            return Problem(what, self.host, f"run {playbook('deploy')} first")
        return Problem(
            "no other node is in service, so draining would end every console",
            some(chosen),
            "leave a node that serves out of --limit, or accept an outage with"
            " -e kerbside_drain_force=true",
        )


class Undrain(_OnChosenNodes):
    def step(self) -> Result:
        if self.host not in self.chosen():
            return {}
        done = self.on_host(maintenance.put_back, seconds=SERVES_SECONDS, check=self.check)
        if done["health"] != "ok":
            what = f"it is no longer drained, but it doesn't serve (/healthz: {done['health']})"
            raise Refused(Problem(what, self.host, f"run {playbook('deploy')}"))
        if not self.check:
            verdict.give(f"{self.host} is in service")
        return {"changed": done["changed"]}
