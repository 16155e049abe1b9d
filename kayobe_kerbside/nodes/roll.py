"""The jobs of a roll, in order. ``rollout`` decides it, and ``agent.roll`` is a node's side."""

from dataclasses import replace
from functools import partial

from kayobe_kerbside.agent import node, roll
from kayobe_kerbside.common.reach import reach
from kayobe_kerbside.nodes import claims, config, database, rollout
from kayobe_kerbside.nodes.rollout import Rollout, Turn
from kayobe_kerbside.problems import Problem, Refused, truncated_list
from kayobe_kerbside.run.facts import HostFacts
from kayobe_kerbside.run.survey import look
from kayobe_kerbside.run.task import Registered, Task

ROLLOUT = Registered("__kerbside_rollout", Rollout)


def stage(task: Task) -> HostFacts:
    """Stages a node's config, and looks at any host, since any may once have been a node."""
    if task.host not in task.plan.our_nodes:
        return look(task)
    outside = {
        name: peer for name, peer in config.peers(task).items() if name not in task.play_hosts
    }
    files, restart = config.files_for(task, task.host), task.plan.settings.restart
    call = partial(roll.stage, config.setup(task), files, outside, restart, task.check)

    def attempt(claim: roll.Claim) -> tuple[HostFacts, str]:
        seen = look(task, {"staging": partial(call, claim)})
        return seen, seen["staging"]["holder"] if "staging" in seen else ""

    seen = claims.past_a_dead_deploy(task, attempt)
    staged = seen["staging"]["staged"] if "staging" in seen else None
    task.changed = bool(staged and staged["files"])
    return seen


def decide(task: Task) -> Rollout:
    """Says which nodes restart, and in which order. Under ``--check`` none gets its turn."""
    stagings = {host: seen["staging"] for host, seen in task.facts.items() if "staging" in seen}
    staged = {host: each["staged"] for host, each in stagings.items() if each["staged"]}
    serving = {name for each in stagings.values() for name in each["serving"]}
    decided = rollout.decide(task.plan, task.facts, staged, serving)
    for turn in decided.turns:
        if not set(turn.options).isdisjoint(rollout.WAY_IN):
            options = node.ini_options(config.files_for(task, turn.node))
            rollout.refuse_dead_end(task.plan, turn.node, options, reach)
    if staged:
        wanted = database.declaration(task)
        if declarer := rollout.declarer(decided, staged, wanted):
            decided = replace(decided, declaration=wanted, declare_from=declarer)
    task.warn(decided.warnings)
    task.announce(f"restart {turn.node}, for {turn.reason}" for turn in decided.turns)
    task.changed &= task.check  # In a real run, each turn reports its own changes.
    return replace(decided, turns=[] if task.check else decided.turns, warnings=[])


def declare(task: Task) -> None:
    """Stores the profiles and the hosts, which every node then reads."""
    wanted = (task.result(ROLLOUT) or Rollout()).declaration
    if task.check or task.on_host(node.database, config.setup(task), ["declare"], wanted):
        task.announce(["store the profiles and the list of hosts"])


def update_sources(task: Task) -> None:
    """Gives a former node the present sources, which it would otherwise undo in the database."""
    text = config.files_for(task, task.plan.our_nodes[0])[node.LIVE]
    task.changed = bool(task.on_host(node.update_sources, text, task.check))


def drain(task: Task) -> None:
    """Hands the node's sessions to the others, before it is replaced or retired."""
    if task.check:
        return
    settings, is_worth_it = task.plan.settings, _turn(task).drain
    seconds = settings.drain_seconds if is_worth_it else None
    peers = list(config.peers(task).values())
    done = task.on_host(roll.begin, claims.claim(task), seconds, peers, settings.restart_force)
    if done["holder"]:
        raise Refused(claims.in_the_way(done["holder"], task.host))
    if done["shortage"]:
        raise Refused(rollout.no_room(task.host, done["shortage"], "kerbside_restart_force"))
    if done["handed"] or done["cut"]:
        said = f"{done['handed']} handed over, {done['cut']} cut"
        task.conclude(f"Sessions on {task.host}: {said}", "yellow" if done["cut"] else None)
    if done["alone"] and not settings.restart_force:
        state = "stopped draining" if is_worth_it else "needs a restart"
        raise Refused(rollout.last_node(task.plan, task.host, state))
    if done["connections"] and not done["cut"]:
        task.warn([f"{task.host} still has {done['connections']} connections, which now end"])


def activate(task: Task) -> None:
    task.on_host(node.activate, config.setup(task))


def await_health(task: Task, seconds: int) -> None:
    """Ends the node's turn, and stops the roll unless the node serves."""
    turn, waiting = _turn(task), partial(node.await_health, int(seconds))
    calls = partial(waiting, turn.settle), partial(roll.release, claims.claim(task))
    health, _ = task.on_host_together(calls)
    if health in node.SOUND:
        return
    why = (health == "login" and task.on_host(node.self_test)) or f"/healthz: {health}"
    what = (
        f"Kerbside is not healthy {seconds} s after its restart ({why}), so no other node restarts"
    )
    if turn.options:
        what += f". This deploy changed {truncated_list(turn.options, 10)} in kerbside.ini"
    fix = "read /var/log/kolla/kerbside there, correct the cause, and deploy again"
    raise Refused(Problem(what, task.host, fix))


def _turn(task: Task) -> Turn:
    turns = (task.result(ROLLOUT) or Rollout()).turns
    retiring = Turn(task.host, "its retirement", options=[], drain=True, settle=False)
    return next((turn for turn in turns if turn.node == task.host), retiring)
