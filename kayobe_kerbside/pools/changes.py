"""What would make the cloud as declared, in an order that is safe to cut off anywhere.

A project is confined to a pool only once the pool has hosts and the project has its flavors, and
is let go before either is taken away. The aggregate is made first and deleted last, because it is
how the next run knows what is ours.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from kayobe_kerbside.pools.model import MARK, TENANT_KEY, State, requirement
from kayobe_kerbside.pools.wanted import Wanted
from kayobe_kerbside.pools.write import Writer
from kayobe_kerbside.problems import truncated_list

# An aggregate with no tenant key is open to any project whose image requires the trait.
NO_PROJECT = {TENANT_KEY: "nobody"}


@dataclass(frozen=True)
class Change:
    pool: str
    words: str
    make: Callable[[Writer], None]

    def __str__(self) -> str:
        return f"{self.words} (pool {self.pool})"


Steps = Iterator[Change]


def decide(pools: list[Wanted], state: State) -> list[Change]:
    staying = [pool for pool in pools if pool.stays]
    declared = {shape.name.lower() for pool in pools for shape in pool.flavors}
    return [
        *(change for pool in staying for change in _prepare(pool, state)),
        *(change for pool in staying for change in _add_hosts(pool, state)),
        *(change for pool in staying for change in _grant(pool, state)),
        *(change for pool in pools for change in _set_projects(pool, state)),
        *(change for pool in pools for change in _retire_flavors(pool, state, declared)),
        *(change for pool in pools for change in _remove_hosts(pool, state)),
        *(change for pool in pools if not pool.stays for change in _delete(pool, state)),
    ]


def _prepare(pool: Wanted, state: State) -> Steps:
    """Makes what doesn't move the scheduler, so a flavor that Nova turns down has done no harm."""
    name, aggregate = pool.name, state.aggregate_of(pool.name)
    if not aggregate:
        yield Change(name, "create the aggregate", partial(Writer.create_aggregate, pool=name))
    metadata = {MARK: name} | requirement(name)
    if not (aggregate and metadata.items() <= aggregate.metadata.items()):
        mark = partial(Writer.set_metadata, pool=name, metadata=metadata)
        yield Change(name, f"make the aggregate require {pool.trait}", mark)
    if pool.trait not in state.with_trait:
        create = partial(Writer.set_trait, pool=name, present=True)
        yield Change(name, f"create the trait {pool.trait}", create)
    for shape in pool.flavors:
        old = state.flavor_called(shape.name)
        if old and old.shape == shape:
            continue
        if old:
            delete = partial(Writer.delete_flavor, name=old.shape.name)
            yield Change(name, f"delete the flavor {old.shape.name}, which differs", delete)
        create = partial(Writer.create_flavor, pool=name, shape=shape)
        yield Change(name, f"create the flavor {shape.name}", create)


def _add_hosts(pool: Wanted, state: State) -> Steps:
    name, providers = pool.name, state.providers(pool.hosts)
    for provider in sorted(providers - state.with_trait.get(pool.trait, set())):
        give = partial(Writer.set_provider_trait, pool=name, provider=provider, present=True)
        yield Change(name, f"give {state.host_with(provider)} the trait", give)
    for host in sorted(pool.hosts - state.hosts_of(name)):
        add = partial(Writer.set_host, pool=name, host=host, present=True)
        yield Change(name, f"add {host} to the aggregate", add)
    # Nova is meant to do this itself, but only logs a warning when it can't.
    for provider in sorted(providers - _in_placement(pool, state)):
        add = partial(Writer.set_provider_aggregate, pool=name, provider=provider, present=True)
        words = f"add {state.host_with(provider)} to Placement's aggregate"
        yield Change(name, words, add)


def _grant(pool: Wanted, state: State) -> Steps:
    for shape in pool.flavors:
        old = state.flavor_called(shape.name)
        have = old.projects if old and old.shape == shape else set()
        for project in sorted(have ^ set(pool.projects)):
            present = project in pool.projects
            words = f"{'open' if present else 'close'} {shape.name} to {pool.called(project)}"
            access = partial(Writer.set_access, name=shape.name, project=project, present=present)
            yield Change(pool.name, words, access)


def _set_projects(pool: Wanted, state: State) -> Steps:
    """Writes one key for each, since Nova confines a project only where its id is a whole value."""
    aggregate = state.aggregate_of(pool.name)
    old = aggregate.tenant_keys if aggregate else {}
    new = {f"{TENANT_KEY}_{project}": project for project in pool.projects} or NO_PROJECT
    if old != new and (pool.stays or old):
        keys = partial(Writer.set_metadata, pool=pool.name, metadata=dict.fromkeys(old) | new)
        names = truncated_list(pool.projects.values()) or "no project"
        yield Change(pool.name, f"reserve the hosts for {names}", keys)


def _retire_flavors(pool: Wanted, state: State, declared: set[str]) -> Steps:
    for name in (flavor.shape.name for flavor in state.flavors_of(pool.name)):
        if name.lower() not in declared:
            delete = partial(Writer.delete_flavor, name=name)
            yield Change(pool.name, f"delete the flavor {name}", delete)


def _remove_hosts(pool: Wanted, state: State) -> Steps:
    """The trait goes first: a host that had it outside the aggregate would be open to any image."""
    name, providers = pool.name, state.providers(pool.hosts)
    for provider in sorted(state.with_trait.get(pool.trait, set()) - providers):
        take = partial(Writer.set_provider_trait, pool=name, provider=provider, present=False)
        yield Change(name, f"take the trait from {state.host_with(provider)}", take)
    for host in sorted(state.hosts_of(name) - pool.hosts):
        take = partial(Writer.set_host, pool=name, host=host, present=False)
        yield Change(name, f"take {host} out of the aggregate", take)
    for provider in sorted(_in_placement(pool, state) - providers):
        take = partial(Writer.set_provider_aggregate, pool=name, provider=provider, present=False)
        words = f"take {state.host_with(provider)} out of Placement's aggregate"
        yield Change(name, words, take)


def _delete(pool: Wanted, state: State) -> Steps:
    name = pool.name
    if pool.trait in state.with_trait:
        delete = partial(Writer.set_trait, pool=name, present=False)
        yield Change(name, f"delete the trait {pool.trait}", delete)
    if state.aggregate_of(name):
        yield Change(name, "delete the aggregate", partial(Writer.delete_aggregate, pool=name))


def _in_placement(pool: Wanted, state: State) -> set[str]:
    return state.members[aggregate.uuid] if (aggregate := state.aggregate_of(pool.name)) else set()
