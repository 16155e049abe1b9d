"""The jobs that create, migrate, fill and drop Kerbside's database, from a node."""

from functools import partial

from kayobe_kerbside.agent import node
from kayobe_kerbside.common.declaration import HYPERVISOR, NODE, PROFILE, Declaration
from kayobe_kerbside.nodes import config
from kayobe_kerbside.profiles import jobs as profiles
from kayobe_kerbside.run.task import Task
from kayobe_kerbside.site.store import SECRETS

ROOT_PASSWORD = "database_password"


def migrate(task: Task) -> None:
    create = [["database", "create"]] if task.plan.database.root_user else []
    if _may_change(task):
        _run(task, *create, ["migrate"])


def declaration(task: Task) -> Declaration:
    plan = task.plan
    return {
        PROFILE: profiles.to_store(task),
        NODE: dict.fromkeys(plan.our_nodes, ""),
        HYPERVISOR: {plan.hosts[name].address: name for name in plan.groups.hypervisors},
    }


def drop(task: Task) -> None:
    if task.plan.database.root_user and _may_change(task):
        # An earlier run may have taken the node's config away.
        task.on_host(node.stage, config.setup(task), config.files_for(task, task.host), False)
        _run(task, ["database", "drop"])


def _may_change(task: Task) -> bool:
    task.changed = task.check
    return not task.check and bool(task.store.passwords(*SECRETS))


def _run(task: Task, *commands: list[str]) -> None:
    password = task.store.passwords(ROOT_PASSWORD).get(ROOT_PASSWORD, "")
    root = {"user": task.plan.database.root_user, "password": password}
    calls = (partial(node.database, config.setup(task), command, root) for command in commands)
    task.changed = any(task.on_host_together(calls))
