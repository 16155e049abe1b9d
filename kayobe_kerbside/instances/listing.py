"""Whether each instance is ready for a SPICE console, and where it belongs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from openstack.connection import Connection

from kayobe_kerbside.instances.displays import Sighting
from kayobe_kerbside.plan.pools import trait_of
from kayobe_kerbside.pools import read
from kayobe_kerbside.pools.model import Aggregate, Hypervisor, Instance
from kayobe_kerbside.problems import Problem, Refused, nearest, playbook

# The states that need someone to act.
FIXES = {
    "needs-hard-reboot": "Run openstack server reboot --hard on it",
    "host-without-spice": "Give its host SPICE, or cold-migrate it to one that has it",
    "wrong-pool": "Migrate it, or resize it to a flavor of its project's pool",
    "orphaned-trait": "Resize it to a flavor that requires only traits that some host has",
    "unknown": f"Look at the hypervisors again: {playbook('validate')}",
}


@dataclass(frozen=True)
class Readiness:
    id: str
    name: str
    project: str
    host: str | None
    pool: str | None  # Its host's.
    status: str
    states: list[str]
    project_name: str | None = None  # None for a project that has been deleted.


class Judge:
    def __init__(
        self,
        aggregates: list[Aggregate],
        hypervisors: dict[str, Hypervisor],
        traits: set[str],
        sightings: dict[str, Sighting],
    ) -> None:
        pools = [aggregate for aggregate in aggregates if aggregate.pool]
        self._pool_of = {host: pool for pool in pools for host in pool.hosts}
        self._pool_traits = {trait_of(pool.pool) for pool in pools}
        self._confined = {project for pool in pools for project in pool.projects}
        self._bare_metal = {host for host, found in hypervisors.items() if found.is_bare_metal}
        self._traits = traits
        by_short_name = {_short(name): sighting for name, sighting in sightings.items()}
        self._sightings = {
            host: sightings.get(host) or by_short_name.get(_short(host)) for host in hypervisors
        }

    def row(self, instance: Instance) -> Readiness:
        pool = self._pool_of.get(instance.host)
        states = list(self._faults(instance)) or ["ready" if instance.host else "no-host"]
        place = instance.host or None, pool.pool if pool else None
        return Readiness(
            instance.id, instance.name, instance.project, *place, instance.status, states
        )

    def _faults(self, instance: Instance) -> Iterator[str]:
        if not instance.flavor:
            yield "unknown"
            return
        if instance.host:
            yield from filter(None, [self._display_fault(instance)])
            if not self._belongs(instance, instance.flavor.traits):
                yield "wrong-pool"
        if instance.flavor.traits - self._traits:
            yield "orphaned-trait"

    def _belongs(self, instance: Instance, traits: set[str]) -> bool:
        if pool := self._pool_of.get(instance.host):
            return instance.project in pool.projects and trait_of(pool.pool) in traits
        return instance.project not in self._confined and not traits & self._pool_traits

    def _display_fault(self, instance: Instance) -> str:
        seen = self._sightings.get(instance.host)
        if instance.host in self._bare_metal or (seen and not seen.spice):
            return "host-without-spice"
        if not seen:
            return "unknown"
        # Nova builds a guest anew each time it starts one, and then it gets what its host has.
        if seen.guests.get(instance.id) or instance.status == "SHUTOFF":
            return ""
        if instance.id in seen.guests:
            return "needs-hard-reboot" if instance.updated <= seen.time else "unknown"
        return "" if instance.created > seen.time else "unknown"


@dataclass(frozen=True)
class Listing:
    rows: list[Readiness]
    unseen_hosts: list[str]  # Their cell is down, so their instances may be missing.


def rows(
    cloud: Connection, sightings: dict[str, Sighting], project: str, host: str
) -> list[Readiness]:
    return look(cloud, sightings, project, host).rows


def look(cloud: Connection, sightings: dict[str, Sighting], project: str, host: str) -> Listing:
    answers, filters = read.compute_hosts(cloud), {}
    down = sorted(name for name, answered in answers.items() if not answered)
    # While any cell is down, Nova fails the whole list of hypervisors.
    hypervisors = dict.fromkeys(answers, Hypervisor("", False)) if down else read.hypervisors(cloud)
    if project:
        filters["project_id"] = read.project_ids(cloud, [project], "--project")[project]
    if host:
        filters["host"] = _known(host, list(hypervisors))
        down = [name for name in down if name == filters["host"]]
    judge = Judge(read.aggregates(cloud), hypervisors, read.traits_on_hosts(cloud), sightings)
    instances = read.instances(cloud, **filters)
    if down and project and not host:
        instances += [i for i in read.in_down_cells(cloud) if i.project == filters["project_id"]]
    found = sorted(map(judge.row, instances), key=lambda row: (row.host or "", row.name, row.id))
    names = read.project_names(cloud, {row.project for row in found})
    return Listing([replace(row, project_name=names.get(row.project)) for row in found], down)


def _known(host: str, hosts: list[str]) -> str:
    """Refuses a misspelt name, for which Nova would list nothing, which looks like good news."""
    matches = [host] if host in hosts else [name for name in hosts if _short(name) == host]
    if len(matches) != 1:
        meant = nearest(host, matches or hosts)
        fix = f"did you mean {meant}? Use Nova's name for it" if meant else "deploy it"
        raise Refused(Problem(f"Nova has no hypervisor {host}", "--host", fix))
    return matches[0]


def _short(host: str) -> str:
    return host.partition(".")[0]
