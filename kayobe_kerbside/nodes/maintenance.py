"""The jobs of ``kerbside-drain.yml`` and ``kerbside-undrain.yml``."""

from kayobe_kerbside.agent import roll
from kayobe_kerbside.nodes import claims, config, rollout
from kayobe_kerbside.problems import Problem, Refused, playbook, truncated_list
from kayobe_kerbside.run.task import Task

SERVES_SECONDS = 30


def drain(task: Task) -> None:
    chosen, settings = _chosen(task), task.plan.settings
    if task.host not in chosen:
        return
    peers = [peer for name, peer in config.peers(task).items() if name not in chosen]

    def attempt(claim: roll.Claim) -> tuple[roll.Drained, str]:
        seconds, force = settings.drain_seconds, settings.drain_force
        done = task.on_host(roll.take_out, claim, seconds, peers, force, task.check)
        return done, done["holder"]

    done = claims.past_a_dead_deploy(task, attempt)
    if done["shortage"]:
        raise Refused(rollout.no_room(task.host, done["shortage"], "kerbside_drain_force"))
    if done["alone"]:
        what = "no other node is in service, so draining would end every console"
        fix = "leave a node that serves out of --limit, or accept an outage with"
        raise Refused(Problem(what, truncated_list(chosen), f"{fix} -e kerbside_drain_force=true"))
    if not task.check:
        moved = f"{done['handed']} handed over, {done['cut']} cut"
        task.conclude(f"{task.host} is drained. Its sessions: {moved}")
    task.changed = done["changed"]


def undrain(task: Task) -> None:
    if task.host not in _chosen(task):
        return
    task.changed, health = task.on_host(roll.put_back, SERVES_SECONDS, task.check)
    if health != "ok":
        what = f"it is no longer drained, but it doesn't serve (/healthz: {health})"
        raise Refused(Problem(what, task.host, f"run {playbook('deploy')}"))
    if not task.check:
        task.conclude(f"{task.host} is in service")


def _chosen(task: Task) -> list[str]:
    if not task.plan.managed:
        what = "the mixin doesn't run this Kerbside, so it can't drain it"
        raise Refused(Problem(what, "kerbside_mode", "use that Kerbside's load balancer"))
    nodes = task.plan.our_nodes
    chosen = [name for name in nodes if name in task.chosen_hosts]
    if not (chosen or task.plan.settings.drain_vip):
        raise Refused(Problem("it has no node", "--limit", f"name one of {truncated_list(nodes)}"))
    return chosen
