"""Moves our roles from the projects service and admin to our own, with no outage."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import yaml

from kayobe_kerbside.agent.node import RUNNING
from kayobe_kerbside.common.files import read, write
from kayobe_kerbside.keystone import account, groups, jobs
from kayobe_kerbside.nodes.config import files_for
from kayobe_kerbside.plan import ini
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.plan.projects import ADMIN, OWN, SERVICE
from kayobe_kerbside.problems import truncated_list
from kayobe_kerbside.run.task import HostLost, Registered, Task
from kayobe_kerbside.site.store import KEYSTONE_PASSWORD

OLD = (SERVICE, ADMIN)
# A node's files that say where it logs in.
FILES = ("kerbside.ini", "sources.yaml", "runtime.json")
_RUNTIME = str(RUNNING / "runtime.json")


@dataclass(frozen=True)
class Needs:
    projects: list[str] | None  # None for a host that is down.


NEEDS = Registered("__kerbside_old_projects", Needs)


def join_own_project(task: Task) -> None:
    """Gives the new roles, unless the node has moved. It can then be repaired with no Keystone."""
    try:
        running = task.on_host(read, [_RUNTIME])
    except HostLost:
        return
    if "login_project" not in json.loads(running.get(_RUNTIME, "{}")):
        jobs.change(task, account.join_own_project, groups.join_own_project)


def find_needs(task: Task) -> Needs:
    try:
        if task.host not in task.plan.our_nodes:
            return Needs(list(OLD) if task.on_host(read, [_RUNTIME]) else [])
        wanted = files_for(task, task.host)
        if task.on_host(write, {str(RUNNING / name): wanted[name] for name in FILES}, check=True):
            return Needs(list(OLD))
    except HostLost:
        return Needs(None)
    password = task.store.one(KEYSTONE_PASSWORD)
    return Needs(named_in(wanted, task.plan.settings.keystone_user, password))


def leave(task: Task) -> None:
    needs = {host: found.projects for host, found in task.results(NEEDS).items()}
    changes = {SERVICE: account.leave_old_project, ADMIN: groups.leave_old_project}
    for project in OLD:
        if why := why_kept(task.plan, needs, project):
            task.warn([f"Any role of Kerbside's on {project} stays for now, because {why}"])
            del changes[project]
    if changes:
        jobs.change(task, *changes.values())


def named_in(files: Mapping[str, str], user: str, password: str) -> list[str]:
    """The old projects that a node on these files needs: a site's override may keep it on one."""
    options = dict(line.split(" = ", 1) for line in files["kerbside.ini"].splitlines()[1:])
    logins = [(options[ini.USER], options[ini.PASSWORD], options[ini.PROJECT])]
    logins += (
        (source["username"], source["password"], source["project_name"])
        for source in yaml.safe_load(files["sources.yaml"])
        if source["type"] == "openstack"
    )
    # Another cloud's account may well have the same name.
    ours = [at for name, secret, at in logins if (name.lower(), secret) == (user.lower(), password)]
    needs = {
        SERVICE: SERVICE in map(str.lower, ours),
        ADMIN: json.loads(files["runtime.json"]).get("login_project") != OWN,
    }
    return [project for project, needed in needs.items() if needed]


def why_kept(plan: Plan, needs: Mapping[str, Collection[str] | None], project: str) -> str:
    """Says why the grant stays, or nothing. ``needs`` has each host, with None if it is down."""
    if users := [host for host, found in needs.items() if project in (found or ())]:
        return (
            f"Kerbside on {truncated_list(users)} has a restart pending, is yet to be retired, or"
            " has an override that needs it"
        )
    # Another host that is down can't be serving, and HAProxy sends it nobody when it is back.
    if down := [node for node in plan.our_nodes if node in needs and needs[node] is None]:
        return f"{truncated_list(down)} is unreachable, and may come back on its old config"
    if outside := [host for host in plan.hosts if host not in needs]:
        return f"the run leaves out {truncated_list(outside)}, where an old Kerbside may be running"
    return ""
