"""What to tell an operator whose run failed after Kolla had done its part.

The last hooks run in another process than the precheck. It leaves them a record of what it saw,
since looking again would cost every run a round trip.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kayobe_kerbside.agent.node import CONTAINERS
from kayobe_kerbside.common import files
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import playbook, reconfigure, truncated_list
from kayobe_kerbside.run.facts import FactsByHost, has_vnc, reached, runs
from kayobe_kerbside.run.task import Task
from kayobe_kerbside.site import commandline

HOOKS = ("account", "groups", "deploy", "validate")


@dataclass(frozen=True)
class Before:
    """The cloud as the precheck saw it, and what Kolla was about to do."""

    running: list[str]  # The hosts that ran Kerbside.
    unseen: list[str]  # The nodes that were down, or outside the limit.
    on_vnc: list[str]  # The hypervisors that had VNC, and are to have SPICE.
    nova: bool  # Kolla configures the hypervisors in this run.


def before(plan: Plan, facts: FactsByHost, ships_nova: bool) -> Before:
    seen = reached(facts, list(facts))
    return Before(
        running=[host for host in seen if runs(facts[host]["survey"], *CONTAINERS)],
        unseen=[host for host in plan.groups.nodes if host not in seen],
        on_vnc=[h for h in reached(facts, plan.groups.hypervisors) if has_vnc(facts[h]["survey"])],
        nova=ships_nova,
    )


def record(task: Task) -> None:
    was = before(task.plan, task.facts, task.scope.kolla_run.nova)
    text = msgspec.json.encode((commandline.process(), was), enc_hook=str.__str__).decode()
    with suppress(OSError):
        files.replace(_record_path(task), text, 0o600)


def _recorded(task: Task) -> Before | None:
    """Reads the record, if this very run of Kayobe wrote it."""
    with suppress(OSError, msgspec.DecodeError):
        process, was = msgspec.json.decode(_record_path(task).read_bytes(), type=tuple[str, Before])
        if process and process == commandline.process():
            return was
    return None


def _record_path(task: Task) -> Path:
    name = hashlib.sha256(bytes(task.site.environment)).hexdigest()[:12]
    return task.scratch / f"kerbside-{name}.json"


def of_task(task: Task, hook: str) -> str:
    roll = task.site.members("kerbside_restarting", "kerbside_retiring")
    if task.host in roll:
        roll = roll[: roll.index(task.host) + 1]
    elif roll:  # The firewall's turn, which comes after every node's.
        roll.append(task.host)
    return describe(hook, task.scope.plan, _recorded(task), roll)


def describe(hook: str, plan: Plan | None, was: Before | None, roll: Sequence[str] = ()) -> str:
    """Says where the cloud stands. ``roll`` is the nodes that had a turn, the failed one last."""
    first, *rest = HOOKS[HOOKS.index(hook) :]
    finish = " ".join([playbook(first), *(playbook(name).split()[-1] for name in rest)])
    if plan and was:
        consoles = f"{_native(hook, plan, was, roll)} {_browser(plan, was)}".strip()
    else:
        consoles = "Whether users have one is unknown, since this run's precheck left no record."
    lines = [
        f"The cloud: Kolla has finished, and its changes stay. {_progress(hook, roll)}",
        f"Consoles: {consoles}",
        f"To finish, correct the cause and run this, with the same limit and variables: {finish}",
        f"To undo, {_undo(plan, was)}",
    ]
    return "\n".join(lines)


def _progress(hook: str, roll: Sequence[str]) -> str:
    if hook == "validate":
        return "Kerbside's own deploy has finished too, and its validation did not pass."
    if not roll:
        return "The mixin has not started, restarted or stopped any of Kerbside's nodes."
    done = f", after {truncated_list(roll[:-1])}" if roll[:-1] else ""
    return f"The work on Kerbside's nodes stopped at {roll[-1]}{done}."


def _native(hook: str, plan: Plan, was: Before, roll: Sequence[str]) -> str:
    if hook == "validate":
        return "Native ones are known to open only if the check door.picture passed."
    if not plan.managed:
        return "The mixin doesn't run this Kerbside, which needs its account to open native ones."
    replaced = [host for host in roll[:-1] if host in plan.groups.nodes]
    untouched = [host for host in was.running if host not in roll]
    if left := [*replaced, *untouched]:
        return (
            f"Kerbside was left running on {truncated_list(left)}, so native ones should open,"
            " unless this run changed a password or a port that it uses."
        )
    if was.unseen:
        return (
            f"Native ones open only if Kerbside runs on {truncated_list(was.unseen)}, which wasn't"
            " seen."
        )
    if roll:
        return f"Kerbside runs on no other node, so native ones are down until {roll[-1]} is well."
    return "Kerbside runs on no node, so nobody has a native one."


def _browser(plan: Plan, was: Before) -> str:
    if plan.settings.keep_novnc or (was.on_vnc and not was.nova):
        return "noVNC is still on."
    in_browser = "Instances with SPICE have Kolla's console in the browser."
    if not plan.groups.console_proxies:
        has = "Consoles in the browser need Kerbside too"
        in_browser = f"{has if plan.managed else 'This cloud has no console in the browser'}."
    if not was.on_vnc:
        return in_browser
    return (
        f"Nova has gone from VNC to SPICE on {truncated_list(was.on_vnc)}, so an instance that was"
        f" running there has no console at all until a hard reboot. {in_browser}"
    )


def _undo(plan: Plan | None, was: Before | None) -> str:
    revert = "revert the change to the site's config, and run the same Kayobe command again."
    back_out = (
        f"run {playbook('destroy')}, then kayobe-kerbside detach, then kayobe overcloud service"
        " reconfigure."
    )
    if not (plan and was):
        return f"{revert} To remove Kerbside, {back_out}"
    if was.on_vnc and was.nova and not plan.settings.keep_novnc:
        vnc = f"set kerbside_keep_novnc: true and run {reconfigure('nova,loadbalancer')}"
        return f"{vnc}, which brings noVNC back. To remove Kerbside as well, {back_out}"
    if was.running:
        return revert
    return f"{revert} To remove Kerbside, {back_out}" if was.unseen else back_out
