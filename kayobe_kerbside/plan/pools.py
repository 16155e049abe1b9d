"""Desktop pools as the site declares them in ``kerbside_pools``."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from kayobe_kerbside.plan import scheduler
from kayobe_kerbside.plan.entries import as_list, claimed_twice, parse_each, parse_fields
from kayobe_kerbside.plan.hosts import HostGroups
from kayobe_kerbside.problems import Problem, nearest, refusing, truncated_list
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla
from kayobe_kerbside.site.overrides import Override

T = TypeVar("T")

SETTING = "kerbside_pools"
TRAIT_PREFIX = "CUSTOM_KERBSIDE_POOL_"


@dataclass(frozen=True)
class DeclaredFlavor:
    name: str
    vcpus: int
    ram: int
    disk: int
    extra_specs: dict[str, str]


@dataclass(frozen=True)
class Pool:
    name: str
    hosts: list[str]  # As the inventory names them.
    projects: list[str]  # Names or ids.
    flavors: list[DeclaredFlavor]


@dataclass(frozen=True)
class Pools:
    declared: list[Pool]
    scheduler: dict[str, dict[str, str]]  # Section -> option -> value.


def trait_of(pool: str) -> str:
    """A pool is known by this, so two names with one trait are one pool."""
    return TRAIT_PREFIX + re.sub(r"[^A-Z0-9]", "_", pool.upper())


def plan(
    site: Site, kolla: Kolla, groups: HostGroups, overrides: list[Override], problems: list[Problem]
) -> Pools:
    entries = as_list(site.entries(SETTING, problems))
    declared = list(
        parse_each(entries, SETTING, lambda *entry: _pool(site, groups, *entry), problems)
    )
    problems += _clashes(declared)
    return Pools(declared, scheduler.plan(site, kolla, overrides, problems) if entries else {})


def _pool(site: Site, groups: HostGroups, entry: Any, where: str) -> Pool:
    parsers: dict[str, Callable[[Any], Any]] = {
        "name": values.matching(
            r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", "up to 64 letters, digits, '.', '_' and '-'"
        ),
        "hosts": _at_least_one(values.listed(values.text), "inventory hosts or groups"),
        "projects": _projects,
        "flavors": _at_least_one(as_list, "flavors, each with a name, vcpus, ram and disk"),
    }
    with refusing() as problems:
        fields = parse_fields(entry, where, parsers, problems)
        hosts = _hosts(site, groups, fields.get("hosts", []), f"{where}.hosts", problems)
        flavors = list(parse_each(fields.get("flavors", []), f"{where}.flavors", _flavor, problems))
    return Pool(fields["name"], hosts, fields["projects"], flavors)


def _at_least_one(parse: Callable[[Any], list[T]], what: str) -> Callable[[Any], list[T]]:
    def parse_some(value: Any) -> list[T]:
        if not (items := parse(value)):
            raise ValueError(f"one or more {what}")
        return items

    return parse_some


def _projects(value: Any) -> list[str]:
    """An empty list lets the projects go, so it has to be written out."""
    expected = "names or ids of projects"
    if value in (None, ""):
        raise ValueError(f"{expected}, or to [] for a pool that is being emptied")
    return values.listed(values.matching(".{1,64}", expected))(value)


def _hosts(
    site: Site, groups: HostGroups, names: list[str], where: str, problems: list[Problem]
) -> list[str]:
    everyone, hosts = site.members("all"), []
    for name in names:
        members = [name] if name in everyone else site.members(name)
        if not members:
            meant = nearest(name, {*everyone, *site.groups} - {name}, cutoff=0.7)
            fix = f"did you mean {meant}? Rename it" if meant else "name a hypervisor"
            what = f"'{name}' is no inventory host, and no group that has one"
            problems.append(Problem(what, where, fix))
        hosts += members
    hosts, with_spice = list(dict.fromkeys(hosts)), set(groups.hypervisors)
    if without := [host for host in hosts if host in groups.other_hypervisors]:
        fix = "add it to the group kerbside-hypervisors, or take it out of the pool"
        problems.append(Problem(f"{truncated_list(without)} has no SPICE", where, fix))
    if others := [host for host in hosts if host not in with_spice and host not in without]:
        what = f"{truncated_list(others)} is not a hypervisor"
        problems.append(Problem(what, where, "take it out of the pool"))
    return hosts


def _flavor(entry: Any, where: str) -> DeclaredFlavor:
    parsers: dict[str, Callable[[Any], Any]] = {
        "name": values.matching(".{1,255}", "a name of 1 to 255 characters"),
        "vcpus": values.number(1, 4096),
        "ram": values.number(1, 100_000_000),
        "disk": values.number(0, 1_000_000),
        "extra_specs": _extra_specs,
    }
    with refusing() as problems:
        fields = parse_fields(entry, where, parsers, problems)
    return DeclaredFlavor(**fields)


def _extra_specs(value: Any) -> dict[str, str]:
    """Turns each value to text, as Nova keeps it, so that they compare equal at the next run."""
    if not isinstance(value or {}, dict):
        raise ValueError("a mapping of names to values")
    name = values.matching(r"[A-Za-z0-9_:. -]{1,255}", "names of letters, digits and ':._-'")
    text = values.matching(".{1,255}", "values of 1 to 255 characters")
    specs = {
        name(key): text(str(item).lower() if isinstance(item, bool) else item)
        for key, item in (value or {}).items()
    }
    if any(TRAIT_PREFIX in key for key in specs):
        raise ValueError("specs that name no pool's trait, since the mixin adds that")
    return specs


def _clashes(pools: list[Pool]) -> Iterator[Problem]:
    for first, second in claimed_twice((trait_of(pool.name), pool.name) for pool in pools).values():
        what = f"the pools {first} and {second} would share a trait"
        yield Problem(what, SETTING, "rename one")
    for host, both in claimed_twice((h, pool.name) for pool in pools for h in pool.hosts).items():
        what = f"{host} is in the pools {' and '.join(both)}, so nothing could start on it"
        yield Problem(what, SETTING, "keep it in one")
    # Nova's database compares names without regard to case.
    for name in claimed_twice((f.name.lower(), pool.name) for pool in pools for f in pool.flavors):
        yield Problem(f"two flavors are called {name}", SETTING, "rename one")
