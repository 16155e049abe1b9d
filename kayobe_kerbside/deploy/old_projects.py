"""When our roles may leave the projects that earlier releases had them on."""

import json
from collections.abc import Collection, Mapping

import yaml

from kayobe_kerbside.plan import ini
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.plan.projects import ADMIN, OWN, SERVICE
from kayobe_kerbside.problems import some

OLD = (SERVICE, ADMIN)
# A node's files that say where it logs in.
FILES = ("kerbside.ini", "sources.yaml", "runtime.json")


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
    """Empty if the grant may go. ``needs`` has each host of the run, with None if it is down."""
    if users := [host for host, found in needs.items() if project in (found or ())]:
        return (
            f"Kerbside on {some(users)} is owed a restart, is yet to be retired, or has an"
            " override that needs it"
        )
    # Another host that is down can't be serving, and HAProxy sends it nobody when it is back.
    if down := [node for node in plan.our_nodes if node in needs and needs[node] is None]:
        return f"{some(down)} is unreachable, and may come back on its old config"
    if outside := [host for host in plan.hosts if host not in needs]:
        return f"the run leaves out {some(outside)}, where an old Kerbside may be running"
    return ""
