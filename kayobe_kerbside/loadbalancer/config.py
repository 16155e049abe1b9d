"""The load balancers' files that Kolla has no override for. Kolla's next run makes them live."""

import re

import yaml

from kayobe_kerbside.agent.survey import HAPROXY_FILE
from kayobe_kerbside.common import files
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.run.task import Skipped, Task
from kayobe_kerbside.site.store import DATABASE_PASSWORD, Store

# Kolla keeps one block like this for each of its services in the same map.
_BLOCK = re.compile(r"# BEGIN kerbside-mixin\n.*?# END kerbside-mixin\n", re.DOTALL)
_NO_USERS = """\
# A user was taken out of this file. Delete it once Kolla has restarted ProxySQL.
mysql_users: []
"""


def write(task: Task, remove: bool = False) -> None:
    plan, haproxy = task.plan, f"{task.plan.cloud.config_directory}/haproxy"
    if plan.settings.mode == "kolla":
        raise Skipped("The patched role owns these files")
    if remove:
        has_our_user = task.facts[task.host]["survey"]["proxysql"]["running"] is not None
        contents = leaving_proxysql(plan, has_our_user) | {f"{haproxy}/{HAPROXY_FILE}": None}
    else:
        contents = wanted_for_proxysql(plan, task.store)
    if plan.door.single_frontend:
        path = f"{haproxy}/external-frontend-map"
        current = task.on_host(files.read, [path]).get(path, "")
        name = plan.door.host if plan.managed and plan.door.shared and not remove else ""
        if (new := frontend_map(current, name)) != current:
            contents[path] = new
    task.changed = bool(task.on_host(files.write, contents, task.check))


def proxysql(plan: Plan, password: str | None) -> dict[str, str | None]:
    """Writes our files for ProxySQL. With no password, they are to be removed."""
    folder = f"{plan.cloud.config_directory}/proxysql"
    users, rules = f"{folder}/users/kerbside.yaml", f"{folder}/rules/kerbside.yaml"
    if not password:
        return {users: None, rules: None}
    db = plan.database
    # Kolla's merge script puts the password between quotes as it is. Unescaped, a quote in it would
    # keep ProxySQL, and so every service's database, from starting. ProxySQL in turn puts it into
    # SQL as it is, and drops a user whose password has a lone apostrophe.
    escaped = re.sub(r'(["\\])', r"\\\1", password).replace("'", "''")
    user = {
        "username": db.user,
        "password": escaped,
        "default_hostgroup": db.hostgroup,
        "transaction_persistent": 1,
        "active": 1,
    }
    rule = {"schemaname": db.name, "destination_hostgroup": db.hostgroup, "apply": 1, "active": 1}
    return {
        users: yaml.safe_dump({"mysql_users": [user]}, sort_keys=False),
        rules: yaml.safe_dump({"mysql_query_rules": [rule]}, sort_keys=False),
    }


def leaving_proxysql(plan: Plan, has_our_user: bool) -> dict[str, str | None]:
    """Empties our user's file, since Kolla doesn't restart ProxySQL for one that has gone."""
    users, rules = proxysql(plan, None)
    return {users: _NO_USERS if has_our_user else None, rules: None}


def wanted_for_proxysql(plan: Plan, store: Store) -> dict[str, str | None]:
    needed = plan.managed and plan.database.proxysql
    return proxysql(plan, store.one(DATABASE_PASSWORD) if needed else None)


def frontend_map(current: str, name: str) -> str:
    """Puts our entry first, since HAProxy takes the first match, which may be a parent domain."""
    block = f"# BEGIN kerbside-mixin\n{name} kerbside_public_back\n# END kerbside-mixin\n"
    return (block if name else "") + _BLOCK.sub("", current)
