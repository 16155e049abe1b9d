"""What the precheck and the deploy ask about profiles. Only named projects need Keystone."""

import json
from typing import TYPE_CHECKING

from kayobe_kerbside.common.declaration import DEFAULT
from kayobe_kerbside.common.profile import Profile
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.plan.profiles import SETTING
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.run.task import Task

if TYPE_CHECKING:
    from kayobe_kerbside.profiles.projects import Project


def early_problems(task: Task) -> list[Problem]:
    """A Keystone that is down, or refuses the login, is no problem: the run may be its repair."""
    try:
        _projects(task, may_record=False)
    except Refused as refusal:
        return [problem for problem in refusal.problems if problem.where == SETTING]
    return []


def to_store(task: Task) -> dict[str, str]:
    return as_stored(task.plan, _projects(task, may_record=not task.check))


def as_stored(plan: Plan, projects: "list[Project]") -> dict[str, str]:
    """Gives the profiles as the nodes read them, by each project's ID."""
    default = next((each.profile for each in plan.profiles if not each.projects), Profile())
    profiles = {DEFAULT: default} | {each.id: each.profile for each in projects}
    return {key: json.dumps(profile._asdict()) for key, profile in profiles.items()}


def _projects(task: Task, may_record: bool) -> "list[Project]":
    if not any(each.projects for each in task.plan.profiles):
        return []
    # Imported only now: openstacksdk takes a second.
    from kayobe_kerbside.api.connection import as_admin
    from kayobe_kerbside.keystone.client import Keystone
    from kayobe_kerbside.profiles import projects

    with as_admin(task) as admin:
        found = projects.find(keystone := Keystone(admin, not may_record), task.plan.profiles)
    task.warn(keystone.warnings)
    return found
