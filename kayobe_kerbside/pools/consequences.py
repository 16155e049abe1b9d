"""What follows from a change, for the operator to read before it is made."""

from collections.abc import Iterator

from kayobe_kerbside.pools.model import Instance, State, required_traits
from kayobe_kerbside.pools.wanted import Wanted
from kayobe_kerbside.problems import truncated_list

MOST = 20  # Instances to name in one list.


def of(pool: Wanted, state: State, instances: list[Instance]) -> Iterator[str]:
    yield from _for_instances(pool, state, instances)
    yield from _for_flavors(pool, state)
    yield from _from_other_aggregates(pool, state)


def _for_instances(pool: Wanted, state: State, instances: list[Instance]) -> Iterator[str]:
    declared = {shape.name for shape in pool.flavors}
    retired = {flavor.shape.name for flavor in state.flavors_of(pool.name)} - declared
    lists: dict[str, list[str]] = {}
    for instance in instances:
        belongs, inside = instance.project in pool.projects, instance.host in pool.hosts
        flavor = instance.flavor
        holds = bool(flavor and pool.trait in flavor.traits)
        if holds and not belongs:
            about = "Instances whose project is not in the pool can't migrate until resized"
        elif inside and not belongs:
            about = "Other projects' instances stay on its hosts until they are migrated"
        elif belongs and not inside and holds:
            about = "Its instances stay on other hosts until they are migrated"
        elif belongs and not holds and not (flavor and flavor.pool_traits):
            where = "on its hosts" if inside else "elsewhere"
            about = f"Its projects' instances {where} can't migrate until resized to its flavors"
        elif flavor and flavor.name in retired:
            about = "Instances keep their copy of a flavor that is deleted"
        else:
            continue
        lists.setdefault(about, []).append(str(instance))
    for about, names in lists.items():
        yield f"{about}: {truncated_list(names, MOST)}"


def _for_flavors(pool: Wanted, state: State) -> Iterator[str]:
    theirs = [flavor for flavor in state.flavors if not flavor.pool]
    if joining := sorted(set(pool.projects) - state.projects_of(pool.name)):
        public = [f.shape.name for f in theirs if f.is_public and not f.shape.pool_traits]
        names = truncated_list(map(pool.called, joining))
        such_as = f", such as {truncated_list(public)}," if public else ""
        yield f"For {names}, flavors that are not a pool's{such_as} will stop scheduling"
    if not pool.stays and (left := [f.shape.name for f in theirs if pool.trait in f.shape.traits]):
        yield (
            "The site's own flavors that require its trait will stop scheduling:"
            f" {truncated_list(left)}"
        )


def _from_other_aggregates(pool: Wanted, state: State) -> Iterator[str]:
    for aggregate in (each for each in state.aggregates if not each.pool):
        shared, needs = sorted(aggregate.hosts & pool.hosts), required_traits(aggregate.metadata)
        if shared and (lacking := [s.name for s in pool.flavors if not needs <= s.traits]):
            yield (
                f"{truncated_list(lacking)} will not schedule on {truncated_list(shared)},"
                f" where the aggregate {aggregate.name} requires {truncated_list(sorted(needs))}"
            )
        if named := sorted(aggregate.projects & set(pool.projects)):
            names = truncated_list(map(pool.called, named))
            yield f"{names} can still use the hosts of the aggregate {aggregate.name}"
