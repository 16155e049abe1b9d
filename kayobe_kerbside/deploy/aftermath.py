"""What to tell an operator whose run failed after Kolla had done its part."""

from collections.abc import Sequence
from dataclasses import dataclass

from kayobe_kerbside.checks.seen import Cloud, has_vnc, reached, reconfigure, runs
from kayobe_kerbside.onhost.node import CONTAINERS
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import playbook, some

HOOKS = ("account", "groups", "deploy", "validate")


@dataclass(frozen=True)
class Before:
    """The cloud as the precheck saw it, and what Kolla was about to do."""

    running: list[str]  # The hosts that ran Kerbside.
    unseen: list[str]  # The nodes that were down, or outside the limit.
    on_vnc: list[str]  # The hypervisors that had VNC, and are to have SPICE.
    nova: bool  # Kolla configures the hypervisors in this run.


def before(plan: Plan, cloud: Cloud, ships_nova: bool) -> Before:
    seen = reached(cloud, list(cloud))
    return Before(
        running=[host for host in seen if runs(cloud[host]["survey"], *CONTAINERS)],
        unseen=[host for host in plan.parts.nodes if host not in seen],
        on_vnc=[h for h in reached(cloud, plan.parts.hypervisors) if has_vnc(cloud[h]["survey"])],
        nova=ships_nova,
    )


def describe(hook: str, plan: Plan | None, was: Before | None, roll: Sequence[str] = ()) -> str:
    """``roll`` is the nodes whose turn to be replaced or retired has come, the failed one last."""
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
    done = f", after {some(roll[:-1])}" if roll[:-1] else ""
    return f"The work on Kerbside's nodes stopped at {roll[-1]}{done}."


def _native(hook: str, plan: Plan, was: Before, roll: Sequence[str]) -> str:
    if hook == "validate":
        return "Native ones are known to open only if the check door.picture passed."
    if not plan.managed:
        return "The mixin doesn't run this Kerbside, which needs its account to open native ones."
    replaced = [host for host in roll[:-1] if host in plan.parts.nodes]
    untouched = [host for host in was.running if host not in roll]
    if left := [*replaced, *untouched]:
        return (
            f"Kerbside was left running on {some(left)}, so native ones should open, unless this"
            " run changed a password or a port that it uses."
        )
    if was.unseen:
        return f"Native ones open only if Kerbside runs on {some(was.unseen)}, which wasn't seen."
    if roll:
        return f"Kerbside runs on no other node, so native ones are down until {roll[-1]} is well."
    return "Kerbside runs on no node, so nobody has a native one."


def _browser(plan: Plan, was: Before) -> str:
    if plan.settings.keep_novnc or (was.on_vnc and not was.nova):
        return "noVNC is still on."
    in_browser = "Instances with SPICE have Kolla's console in the browser."
    if not plan.parts.console_proxies:
        in_browser = "This cloud has no console in the browser."
    if not was.on_vnc:
        return in_browser
    return (
        f"Nova has gone from VNC to SPICE on {some(was.on_vnc)}, so an instance that was running"
        f" there has no console at all until a hard reboot. {in_browser}"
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
        vnc = f"set kerbside_keep_novnc: true and run {reconfigure(plan, 'nova,loadbalancer')}"
        return f"{vnc}, which brings noVNC back. To remove Kerbside as well, {back_out}"
    if was.running:
        return revert
    return f"{revert} To remove Kerbside, {back_out}" if was.unseen else back_out
