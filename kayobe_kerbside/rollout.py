"""Which nodes restart, in which order, and which are retired."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from kayobe_kerbside.checks.seen import Cloud, reached
from kayobe_kerbside.onhost.node import CONTAINERS
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import some


class Turn(TypedDict):
    node: str
    reason: str
    drain: bool  # Only worth the wait if another node can take its users.
    settle: bool  # A later turn takes a serving node away, so HAProxy must have this one first.


@dataclass
class Rollout:
    turns: list[Turn] = field(default_factory=list)
    database_from: list[str] = field(default_factory=list)  # One node, or none.
    retire: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def decide(plan: Plan, cloud: Cloud, staged: Mapping[str, Mapping[str, Any]]) -> Rollout:
    rollout = Rollout(retire=_retired(plan, cloud))
    reasons = {name: reason for name, state in staged.items() if (reason := _reason(state))}
    if not plan.settings.restart:
        held = [name for name in reasons if staged[name]["running"]]
        rollout.warnings += [
            f"A restart is owed on {name}, for {reasons.pop(name)}" for name in held
        ]

    # A broken node goes first: if it doesn't come back, the roll stops before it costs a good one.
    order = sorted(reasons, key=lambda name: staged[name]["healthy"])
    serving = {name for name, state in staged.items() if state["healthy"]}
    serving |= {name for name in plan.our_nodes if name not in cloud} | set(rollout.retire)
    for place, name in enumerate(order):
        drain = name in serving and plan.door.balanced and len(serving) > 1
        settle = any(later in serving for later in [*order[place + 1 :], *rollout.retire])
        rollout.turns.append(Turn(node=name, reason=reasons[name], drain=drain, settle=settle))
        serving.add(name)
    # A migration or a new password must not be sprung on nodes that are not to restart.
    if plan.settings.restart or not any(state["running"] for state in staged.values()):
        rollout.database_from = order[:1]

    new = sorted({part for name in order for part in staged[name]["new_identity"]} - {"seed"})
    if new and len(plan.our_nodes) > 1:
        rollout.warnings.append(
            f"The {' and '.join(new)} of Kerbside's certificate changes. Until every node has restarted, a console"
            " file from one node is refused by another, so some new consoles will fail and must be opened again"
        )
    if down := [name for name in plan.our_nodes if "error" in cloud.get(name, {})]:
        rollout.warnings.append(
            f"Kerbside on {some(down)} is left as it is. Deploy again when the host is back"
        )
    return rollout


def _reason(state: Mapping[str, Any]) -> str:
    if not state["running"]:
        return "its containers, which are not running"
    return some(state["owed"], 3) or ("" if state["healthy"] else "its health check, which fails")


def _retired(plan: Plan, cloud: Cloud) -> list[str]:
    def has_ours(host: str) -> bool:
        survey = cloud[host]["survey"]
        return survey["staged"] or any(
            survey["containers"][name]["ours"]
            for name in CONTAINERS
            if name in survey["containers"]
        )

    return [
        host
        for host in reached(cloud, list(cloud))
        if host not in plan.our_nodes and has_ours(host)
    ]
