"""The jobs that bring each hypervisor a ``nova-libvirt`` with the QEMU that the site has chosen."""

import fcntl
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from kayobe_kerbside.agent import derive
from kayobe_kerbside.images import recipe
from kayobe_kerbside.images.libvirt import registry_login
from kayobe_kerbside.plan import qemu
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Finding, Problem, Refused, playbook, truncated_list
from kayobe_kerbside.run.facts import FactsByHost, HostFacts
from kayobe_kerbside.run.task import Call, HostLost, Skipped, Task

# The step that failed -> what that means, and the fix.
_FAILURES = {
    "pull": ("{base} can't be pulled", "push that image, or correct the registry or its login"),
    "build": (
        "QEMU from {source} can't be installed into {base}",
        f"correct that. A mirror or a key goes in {recipe.SITES}, and a proxy in"
        " kerbside_image_build_args",
    ),
    "trial": (
        "{base} with QEMU from {source} is refused",
        f"choose another {qemu.SETTING}, or wait until this one has caught up with the image",
    ),
    "push": (
        "the image with QEMU from {source} can't be pushed, so each hypervisor builds its own",
        "check kerbside_image_registry and the registry's login",
    ),
}


def is_wanted(plan: Plan, host: str) -> bool:
    return bool(plan.settings.qemu_source) and host in plan.groups.hypervisors and not plan.errors


def comparison(task: Task) -> Call:
    """Gives the call that says whether the host has the right image, and changes nothing."""
    return partial(derive.state, _order(task))


def provide_if_due(task: Task, seen: HostFacts) -> HostFacts:
    """Brings the image in the precheck of a run in which Kolla may start it."""
    plan, kolla_run, state = task.plan, task.scope.kolla_run, seen.get("derived")
    is_due = kolla_run.nova and kolla_run.may_prepare and not (task.check or plan.conflicts)
    if not (state and is_due) or state["is_current"] or seen["survey"]["engine_fault"]:
        return seen
    try:
        return {**seen, "derived": _provide_in_turn(task)}
    except HostLost:
        return HostFacts(error="the connection to the host was lost")


def publish(task: Task) -> None:
    """Builds the image on the site's builder of images, and pushes it if that was asked for."""
    if task.check:
        raise Skipped("--check builds nothing")
    _conclude(task, _provide(task, task.scope.push), must_push=True)


def deliver(task: Task) -> None:
    """Brings the image to a hypervisor ahead of a deploy."""
    try:
        is_current = task.on_host(comparison(task))["is_current"]
    except HostLost:
        task.warn([f"{task.host} is unreachable, and is skipped"])
        return
    if not is_current:
        task.announce([f"derive an image with SPICE on {task.host}"])
        if not task.check:
            _conclude(task, _provide_in_turn(task))


def problems(plan: Plan, facts: FactsByHost, must_have: bool) -> Iterator[tuple[Problem, bool]]:
    """Lists the hypervisors that lack the image or couldn't share it, and whether that stops."""
    hosts_with: dict[tuple[Finding, bool], list[str]] = defaultdict(list)
    for host, seen in facts.items():
        if not (state := seen.get("derived")):
            continue
        if state["failed_step"]:
            hosts_with[_finding(plan, host, state), not state["is_current"]].append(host)
        elif not state["is_current"]:
            what = (
                f"the image with QEMU from {plan.settings.qemu_source} is yet to be made and tried"
            )
            stops = must_have and not seen["survey"]["engine_fault"]
            hosts_with[(what, f"deploy, or run {playbook('image')}"), stops].append(host)
    for ((what, fix), stops), hosts in hosts_with.items():
        yield Problem(what, truncated_list(hosts), fix), stops


def _provide_in_turn(task: Task) -> derive.Derived:
    """Lets one host build and push while the others wait, so that they pull the same image."""
    if _order(task)["repository"] and task.scope.push:
        with _turn(task) as is_first:
            if is_first:
                return _provide(task, push=True)
    return _provide(task, push=False)


@contextmanager
def _turn(task: Task) -> Iterator[bool]:
    """Says whether this is the first of the run's hosts with its base. Each is in its own fork."""
    base = task.plan.cloud.on(task.host).libvirt_image
    with (task.run_folder / "kerbside-derived").open("a+") as begun:
        fcntl.flock(begun, fcntl.LOCK_EX)
        begun.seek(0)
        is_first = base not in begun.read().split()
        print(base, file=begun, flush=True)
        yield is_first


def _provide(task: Task, push: bool) -> derive.Derived:
    order, source = _order(task), task.plan.settings.qemu_source
    task.say(f"{task.host} gets {order['base']} with QEMU from {source}, and tries it")
    logins = {
        "base": registry_login(task, order["base"]),
        "repository": registry_login(task, order["repository"]),
    }
    contents = recipe.contents(task.site, task.store, source)
    done = task.on_host(derive.provide, order, contents, logins, push)
    task.changed = done["changed"]
    return done


def _conclude(task: Task, done: derive.Derived, must_push: bool = False) -> None:
    if done["failed_step"]:
        what, fix = _finding(task.plan, task.host, done)
        if must_push or not done["is_current"]:
            raise Refused(Problem(what, task.host, fix))
        task.warn([Problem(what, task.host, fix)])


def _finding(plan: Plan, host: str, done: derive.Derived) -> Finding:
    what, fix = _FAILURES[done["failed_step"]]
    base, source = plan.cloud.on(host).libvirt_image, plan.settings.qemu_source
    return f"{what.format(base=base, source=source)}: {done['fault'].rstrip('.')}", fix


def _order(task: Task) -> derive.Order:
    plan, source = task.plan, task.plan.settings.qemu_source
    base = plan.cloud.on(task.host).libvirt_image
    return derive.Order(
        engine=task.site.get("container_engine", task.host) or "docker",  # The seed is in no plan.
        base=base,
        recipe=recipe.digest(source),
        may_be_base=source == qemu.DISTRIBUTION,
        name=f"{qemu.LOCAL_NAME}:{base.rpartition(':')[2]}",
        repository=plan.image.namespace and f"{plan.image.namespace}/{qemu.REPOSITORY}",
    )
