"""Which nodes restart, in which order, and which are retired."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from kayobe_kerbside.agent.node import CONTAINERS, Staged
from kayobe_kerbside.common.declaration import Declaration, digests
from kayobe_kerbside.nodes.checks import stopped_engines
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, Refused, truncated_list
from kayobe_kerbside.run.facts import FactsByHost, reached

Reach = Callable[[Sequence[tuple[str, int]]], list[str]]
# The options of kerbside.ini that say where a console file sends its viewer.
WAY_IN = ("public_fqdn", "public_secure_port", "public_insecure_port")


@dataclass(frozen=True)
class Turn:
    node: str
    reason: str
    options: list[str]  # Those of kerbside.ini that change.
    drain: bool  # Only worth the wait if another node can take its users.
    settle: bool  # A later turn takes a serving node away, so HAProxy must have this one first.


@dataclass
class Rollout:
    turns: list[Turn] = field(default_factory=list)
    database_from: list[str] = field(default_factory=list)  # One node, or none.
    declaration: Declaration = field(default_factory=dict)
    declare_from: list[str] = field(default_factory=list)  # One node, or none.
    retire: list[str] = field(default_factory=list)
    # Former nodes that share the database. Each writes its sources there, once a minute.
    sources_to: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def decide(
    plan: Plan, facts: FactsByHost, staged: Mapping[str, Staged], also_serving: Collection[str] = ()
) -> Rollout:
    """Orders the turns. ``also_serving`` are nodes that serve, out of this run's reach."""
    rollout = Rollout()
    reasons = {name: reason for name, state in staged.items() if (reason := _reason(state))}
    running = [name for name, state in staged.items() if state["running"]]
    down = [name for name in plan.our_nodes if "error" in facts.get(name, {})]
    if not reached(facts, list(facts)) or (plan.managed and down == plan.our_nodes):
        what = "no node could be reached, so nothing of Kerbside's was deployed"
        raise Refused(
            Problem(what, truncated_list(down or facts), "bring one back, and deploy again")
        )
    if stopped := list(stopped_engines(plan, facts)):
        raise Refused(*stopped)
    if not plan.settings.restart:
        for name in running:
            if reason := reasons.pop(name, None):
                rollout.warnings.append(f"A restart is pending on {name}, for {reason}")

    former = [host for host in reached(facts, list(facts)) if _is_former_node(plan, facts, host)]
    rollout.sources_to = former if staged else []
    if former and not plan.settings.restart:  # Retiring a node ends its consoles too.
        why = "kerbside_restart is false"
        rollout.warnings.append(
            f"Kerbside stays on {truncated_list(former)} for now, because {why}"
        )
    else:
        rollout.retire = former

    # A broken node goes first: if it doesn't come back, the roll stops before it costs a good one.
    order = sorted(reasons, key=lambda name: staged[name]["healthy"])
    drained = {name for name, state in staged.items() if state["drained"]}
    serving = {name for name, state in staged.items() if state["healthy"]} - drained
    serving.update(also_serving, rollout.retire)
    for place, name in enumerate(order):
        if serving == {name} and plan.our_nodes != [name] and not plan.settings.restart_force:
            raise Refused(last_node(plan, name, "needs a restart"))
        drain = name in serving and plan.door.balanced and len(serving) > 1
        settle = not serving.isdisjoint([*order[place + 1 :], *rollout.retire])
        rollout.turns.append(Turn(name, reasons[name], staged[name]["new_options"], drain, settle))
        serving |= {name} - drained
    # A migration or a new password must not be sprung on nodes that are not to restart.
    if plan.settings.restart or not running:
        # A database that came back from a backup may be behind nodes that need no restart.
        ahead = [name for name, state in staged.items() if state["other_schema"]]
        rollout.database_from = [*order, *ahead][:1]

    new = {part for name in order for part in staged[name]["new_identity"]} - {"seed"}
    if new and len(plan.our_nodes) > 1:
        rollout.warnings.append(
            f"The {' and '.join(sorted(new))} of Kerbside's certificate changes. Until every node"
            " has restarted, a console file from one node is refused by another, so some new"
            " consoles will fail and must be opened again"
        )
    if down:
        rollout.warnings.append(
            f"Kerbside on {truncated_list(down)} is left as it is. Deploy again when the host is"
            " back"
        )
    return rollout


def declarer(rollout: Rollout, staged: Mapping[str, Staged], wanted: Declaration) -> list[str]:
    """Chooses the node that stores what has changed. That needs no restart, only the schema."""
    said = {name: state["declared"] for name, state in staged.items() if state["declared"]}
    stale = [name for name in said if said[name] != digests(wanted)]
    return [*rollout.database_from, *stale][:1] if stale or not said else []


def last_node(plan: Plan, name: str, state: str) -> Problem:
    others = truncated_list([node for node in plan.our_nodes if node != name])
    return Problem(
        f"{name} {state}, and is left serving, since Kerbside is down or drained on {others}",
        others,
        "bring it back and deploy again, or accept an outage with -e kerbside_restart_force=true",
    )


def no_room(name: str, shortage: Sequence[int], force: str) -> Problem:
    sessions, room = shortage
    return Problem(
        f"it has {sessions} sessions, and the other nodes have room for {room}",
        name,
        f"wait, or add a node, or accept that the rest are cut with -e {force}=true",
    )


def refuse_dead_end(plan: Plan, name: str, options: Mapping[str, str], reach: Reach) -> None:
    """A node's own login can't show a wrong way in, since it doesn't come that way.

    A control host that can't reach the usual front door can't judge another one either.
    """
    host, *ports = (options[key] for key in WAY_IN)
    usual = {(plan.door.host, p) for p in (plan.settings.secure_port, plan.settings.insecure_port)}
    others = sorted({(host, int(port)) for port in ports} - usual)
    if not others or plan.settings.restart_force or set(reach(sorted(usual))) != {"open"}:
        return
    for (_, port), state in zip(others, reach(others), strict=True):
        if state != "open":
            raise Refused(
                Problem(
                    f"its console files would send viewers to port {port} of {host}, which is"
                    f" {state} from the control host, so no node was restarted",
                    name,
                    f"correct {', '.join(WAY_IN)} in kerbside.ini. If only users can reach that"
                    " address, add -e kerbside_restart_force=true",
                )
            )


def _reason(state: Staged) -> str | None:
    if not state["running"]:
        return "its containers, which are not running"
    if state["pending_restart"]:
        return truncated_list(state["pending_restart"], 3)
    return None if state["healthy"] else "its health check, which fails"


def _is_former_node(plan: Plan, facts: FactsByHost, host: str) -> bool:
    survey = facts[host]["survey"]
    containers = [found for name, found in survey["containers"].items() if name in CONTAINERS]
    has_ours = survey["staged"] or any(container["ours"] for container in containers)
    return has_ours and host not in plan.our_nodes
