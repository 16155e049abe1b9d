"""The declared pools in the cloud's own terms, beside those that are to go."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kayobe_kerbside.plan.pools import Pool, trait_of
from kayobe_kerbside.pools.model import Shape, State, requirement


@dataclass(frozen=True)
class Wanted:
    name: str
    stays: bool
    hosts: set[str] = field(default_factory=set)
    projects: dict[str, str] = field(default_factory=dict)  # Id -> what the site calls it.
    flavors: list[Shape] = field(default_factory=list)
    # Inventory hosts for which no hypervisor was found.
    unmatched: list[str] = field(default_factory=list)

    @property
    def trait(self) -> str:
        return trait_of(self.name)

    def called(self, project: str) -> str:
        return self.projects.get(project, project)


def resolve(
    declared: list[Pool], state: State, names: Mapping[str, str], project_ids: Mapping[str, str]
) -> list[Wanted]:
    """Turns the pools' names into IDs. ``names`` has Nova's name for each matched hypervisor."""
    pools = {}
    for pool in declared:
        hosts = {names[host] for host in pool.hosts if host in names}
        if unmatched := [host for host in pool.hosts if host not in names]:
            # Any member that we can't name may be one of those, so it stays.
            hosts |= state.hosts_of(pool.name) - set(names.values())
        flavors = [
            Shape(f.name, f.vcpus, f.ram, f.disk, f.extra_specs | requirement(pool.name))
            for f in pool.flavors
        ]
        projects = {project_ids[project]: project for project in pool.projects}
        pools[trait_of(pool.name)] = Wanted(pool.name, True, hosts, projects, flavors, unmatched)
    made = [*(each.pool for each in state.aggregates), *(each.pool for each in state.flavors)]
    for name in filter(None, made):
        pools.setdefault(trait_of(name), Wanted(name, stays=False))
    return list(pools.values())
