"""Profiles as the site declares them in ``kerbside_profiles``, and what would undo them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from kayobe_kerbside.common.profile import SWITCHES, Profile
from kayobe_kerbside.plan.entries import as_list, claimed_twice, parse_each, parse_fields
from kayobe_kerbside.plan.hosts import HTML5, NOVNC, SERIAL, HostGroups
from kayobe_kerbside.plan.pools import Pool
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, refusing, truncated_list
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site

SETTING = "kerbside_profiles"
MOST = 32  # Validation tries each on each node.

_RULES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((*SWITCHES, "owner_only"), values.flag),
    "idle_minutes": values.number(0, 10_080),
    "max_hours": values.number(0, 8_760),
}
# Each of these passes raw SPICE.
_UNDOING = {
    HTML5: ("SPICE proxy for browsers", "remove nova_spice_html5 from kolla/globals.yml"),
    SERIAL: ("serial proxy", "turn enable_nova_serialconsole_proxy off"),
}


@dataclass(frozen=True)
class Assignment:
    profile: Profile
    projects: list[str]  # Names or IDs. With none, it is the default.


def plan(site: Site, problems: list[Problem]) -> list[Assignment]:
    entries = as_list(site.entries(SETTING, problems))
    if len(entries) > MOST:
        problems.append(Problem(f"it has {len(entries)} profiles", SETTING, f"keep at most {MOST}"))
        return []
    declared = list(parse_each(entries, SETTING, _assignment, problems))
    for name in claimed_twice((each.profile.name.lower(), "") for each in declared):
        problems.append(Problem(f"two profiles are called {name}", SETTING, "rename one"))
    claims = (
        (project, each.profile.name)
        for each in declared
        for project in set(map(str.lower, each.projects)) or [""]
    )
    problems += [in_two(project, both) for project, both in claimed_twice(claims).items()]
    return declared


def in_two(project: str, profiles: tuple[str, str]) -> Problem:
    both = f"the profiles {' and '.join(profiles)}"
    if not project:
        return Problem(f"{both} have no projects, so both are the default", SETTING, "keep one")
    return Problem(f"the project {project} is in {both}", SETTING, "keep it in one")


def _assignment(entry: Any, where: str) -> Assignment:
    """A key that is left out allows. One that is empty is refused, since it may be a slip."""
    name = values.matching(
        r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", "up to 64 letters, digits, '.', '_' and '-'"
    )
    parsers = {"name": name, "projects": _projects, **_RULES}
    with refusing() as problems:
        fields = parse_fields(entry, where, parsers, problems, optional=parsers.keys() - {"name"})
    projects = fields.pop("projects", [])
    return Assignment(Profile(**fields), projects)


def _projects(value: Any) -> list[str]:
    expected = "names or IDs of projects"
    if not (projects := values.listed(values.matching(".{1,64}", expected))(value)):
        raise ValueError(f"{expected}, or leave it out to make this the default")
    return projects


def problems(
    declared: list[Assignment], settings: Settings, groups: HostGroups
) -> Iterator[Problem]:
    if declared and settings.mode != "managed":
        what = f"in the mode {settings.mode} the mixin doesn't run Kerbside, so nothing enforces it"
        yield Problem(what, SETTING, "use the mode managed, or remove the profiles")
    restricted = truncated_list(
        each.profile.name for each in declared if each.profile.is_restricted
    )
    for proxy, (name, fix) in _UNDOING.items():
        if restricted and proxy in groups.ways_round:
            what = f"Nova's {name} goes round Kerbside, and would undo the profile {restricted}"
            yield Problem(what, SETTING, fix)


def hosts_without_vnc(
    declared: list[Assignment], pools: list[Pool], groups: HostGroups
) -> list[str]:
    """Finds those of each pool that holds a restricted project, where noVNC is kept."""
    named = {project.lower(): each.profile for each in declared for project in each.projects}
    default = next((each.profile for each in declared if not each.projects), Profile())
    return [
        host
        for pool in (pools if NOVNC in groups.ways_round else [])
        if any(named.get(project.lower(), default).is_restricted for project in pool.projects)
        for host in pool.hosts
    ]
