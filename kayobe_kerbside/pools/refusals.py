"""Changes that must not be made."""

import shlex
from collections.abc import Collection, Iterator

from kayobe_kerbside.plan import scheduler
from kayobe_kerbside.plan.pools import SETTING
from kayobe_kerbside.pools.model import AGGREGATE_PREFIX, Aggregate, Instance, Shape, State
from kayobe_kerbside.pools.wanted import Wanted
from kayobe_kerbside.problems import Problem, truncated_list


def dormant_keys(aggregates: list[Aggregate], waking: Collection[str]) -> Iterator[Problem]:
    """The site's own keys that would start to act once the scheduler has the options ``waking``."""
    for aggregate in (each for each in aggregates if not each.pool):
        traits = [k for k, v in aggregate.metadata.items() if k[:6] == "trait:" and v == "required"]
        for option, keys, effect in (
            (scheduler.CONFINE, aggregate.tenant_keys, "confine those projects to its hosts"),
            (scheduler.FILTERS, aggregate.tenant_keys, "close its hosts to other projects"),
            (scheduler.ISOLATE, traits, "close its hosts to instances without those traits"),
        ):
            if keys and option in waking:
                name = option.partition(".")[2]
                accept = f"add {scheduler.FILTER} to" if option == scheduler.FILTERS else "turn on"
                yield Problem(
                    f"pools would wake {', '.join(sorted(keys))}, and so {effect}",
                    f"the aggregate {aggregate.name}",
                    f"unset that, or if it is meant, {accept} {name} in the site's own nova.conf",
                )


def in_the_way(pool: Wanted, state: State) -> Iterator[Problem]:
    """What keeps a declared pool from being as declared."""
    if not pool.hosts:
        what = (
            f"Nova has no hypervisor for {truncated_list(pool.unmatched)}, so {pool.name} has no"
            " host"
        )
        yield Problem(what, SETTING, "deploy it first, and run this with no --limit")
    for shape in pool.flavors:
        if (found := state.flavor_called(shape.name)) and not found.pool:
            what = f"there is a flavor {found.shape.name} that the mixin didn't make"
            yield Problem(what, SETTING, "give the pool's flavor another name")
    for aggregate in (each for each in state.aggregates if not each.pool):
        where, shared = f"the aggregate {aggregate.name}", sorted(aggregate.hosts & pool.hosts)
        is_namesake = aggregate.name.lower() == (AGGREGATE_PREFIX + pool.name).lower()
        if is_namesake and not state.aggregate_of(pool.name):
            yield Problem("the mixin didn't make it", where, "rename it, or rename the pool")
        # The filter lets in the projects of all of a host's aggregates together.
        if shared and (others := sorted(aggregate.projects - set(pool.projects))):
            what = (
                f"it would let {truncated_list(others)} onto {truncated_list(shared)} of the pool"
                f" {pool.name}"
            )
            yield Problem(what, where, "take the host out of it, or out of the pool")


def harms(pools: list[Wanted], state: State, instances: list[Instance]) -> Iterator[Problem]:
    if unseen := [instance.id for instance in instances if not instance.flavor]:
        what = f"a cell doesn't answer, so nothing is known of {truncated_list(unseen)}"
        yield Problem(what, "Nova", "bring the cell back first")
    for pool in pools:
        yield from _edits_in_use(pool, state, instances)
        yield from _stranded(pool, pools, state, instances)


def _edits_in_use(pool: Wanted, state: State, instances: list[Instance]) -> Iterator[Problem]:
    for shape in pool.flavors:
        old = state.flavor_called(shape.name)
        if old and old.pool and old.shape != shape:
            users = [str(i) for i in instances if i.flavor and i.flavor.name == old.shape.name]
            if users:
                what = f"the flavor {shape.name} would change, unseen by {truncated_list(users)}"
                yield Problem(what, SETTING, "declare it under a new name, and resize them to that")


def _stranded(
    pool: Wanted, pools: list[Wanted], state: State, instances: list[Instance]
) -> Iterator[Problem]:
    leaving = sorted(state.hosts_of(pool.name) - pool.hosts)
    if pool.stays and not leaving:
        return
    loss = (
        f"{truncated_list(leaving)} in the pool {pool.name}"
        if pool.stays
        else f"the pool {pool.name}"
    )
    for instance in instances:
        flavor = instance.flavor
        if flavor and pool.trait in flavor.traits and not pool.hosts - {instance.host}:
            what = f"without {loss} it could not migrate, since its flavor requires {pool.trait}"
            fix = _way_out(instance, flavor, pool, pools, state)
            yield Problem(what, f"instance {instance}", fix)


def _way_out(
    instance: Instance, old: Shape, pool: Wanted, pools: list[Wanted], state: State
) -> str:
    """A project that has a pool can resize only into one, so it may have to be let go first."""
    project = instance.project
    others = [p for p in pools if p is not pool and project in p.projects and p.hosts]
    choices = [shape for other in others for shape in other.flavors] or [
        f.shape for f in state.flavors if f.is_public and not f.shape.pool_traits
    ]
    fitting = [
        s for s in choices if s.vcpus >= old.vcpus and s.ram >= old.ram and s.disk >= old.disk
    ]
    best = min(fitting, key=lambda s: (len(s.traits), s.vcpus, s.ram, s.disk), default=None)
    resize = f"openstack server resize --flavor {shlex.quote(best.name) if best else 'FLAVOR'}"
    if not others and project in state.projects_of(pool.name):
        first = f"take {pool.called(project)} out of its projects and run this playbook; then "
    else:
        first = "run this playbook; then " if others else ""
    return f"keep the pool's hosts for now; {first}run {resize} {instance.id}"
