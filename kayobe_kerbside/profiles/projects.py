"""Finds the projects that each profile names.

A name goes on standing for each project that it has stood for, so a rename lifts no restriction.
Our own project in Keystone remembers them, for each region, while the name is in a profile.
"""

from contextlib import suppress
from typing import NamedTuple

from openstack import exceptions

from kayobe_kerbside.api.login import named
from kayobe_kerbside.common.profile import Profile
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.keystone.client import Keystone
from kayobe_kerbside.plan.entries import claimed_twice
from kayobe_kerbside.plan.profiles import SETTING, Assignment, in_two
from kayobe_kerbside.plan.projects import OWN
from kayobe_kerbside.problems import Problem, Refused, collecting, refusing


class Project(NamedTuple):
    id: str
    name: str
    reference: str  # As the site wrote it.
    profile: Profile


def find(keystone: Keystone, declared: list[Assignment]) -> list[Project]:
    """Refuses a project that is unknown or in two profiles, and warns of one that is renamed."""
    own = keystone.find("project", OWN)
    field = f"kayobe_kerbside_profiles_{keystone.cloud.config.get_region_name()}"
    before = (own and keystone.note("project", own, field)) or {}
    found: list[Project] = []
    with refusing() as problems:
        for each in declared:
            for reference in each.projects:
                with collecting(problems):
                    names = _names(keystone, reference, before.get(reference, []))
                    found += (Project(*pair, reference, each.profile) for pair in names.items())
        claims = dict.fromkeys((each.id, each.profile.name) for each in found)
        for id, both in claimed_twice(claims).items():
            problems.append(in_two(next(each.name for each in found if each.id == id), both))
    now: dict[str, list[str]] = {}
    for project in found:
        now.setdefault(project.reference, []).append(project.id)
    if own and now != before:
        keystone.set_note("project", own, field, now)
    return found


def _names(keystone: Keystone, reference: str, earlier_ids: list[str]) -> dict[str, str]:
    """Gives the present name of each project that the reference stands for, by its ID."""
    projects = []
    for id in earlier_ids:
        with suppress(exceptions.NotFoundException):
            projects.append(keystone.api.get_project(id))
    try:
        projects.append(named("project", reference, keystone.api.find_project, SETTING))
    except Refused as refusal:
        if not projects or any(each.name.lower() == reference.lower() for each in projects):
            raise Refused(*refusal.problems) from None  # It is no less wrong under --check.
    names = {each.id: one_line(each.name) for each in projects}
    for id, name in names.items():
        if reference.lower() not in (id, name.lower()):
            what = f"the project {reference} is now called {name}, and keeps its profile"
            keystone.warnings.append(Problem(what, SETTING, "write its new name there"))
    return names
