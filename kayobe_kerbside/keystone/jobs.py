"""The jobs that change Keystone."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from kayobe_kerbside.api.connection import as_admin, as_user
from kayobe_kerbside.keystone import account, catalog, groups, precheck
from kayobe_kerbside.keystone.client import Keystone
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import NotYet, Problem, Refused
from kayobe_kerbside.run.task import Registered, Skipped, Task
from kayobe_kerbside.site.store import KEYSTONE_PASSWORD

Change = Callable[[Keystone, Settings], None]


@dataclass(frozen=True)
class Outcome:
    has_old_grants: bool  # A role of ours is still on the project service or admin.


ACCOUNT = Registered("__kerbside_account", Outcome)


def keep_account(task: Task) -> Outcome:
    settings, endpoints = _require_our_account(task), task.plan.endpoints
    password = task.store.one(KEYSTONE_PASSWORD)
    with as_user(task, settings.keystone_user, password, account.PROJECT) as connection:
        itself = Keystone(connection, check=True)
        if account.is_settled(itself, settings) and catalog.published(connection) == endpoints:
            return Outcome(itself.has_old_grants)
    return _ensure(task, partial(account.ensure, password=password), _publishing(endpoints))


def keep_groups(task: Task) -> Outcome:
    outcome = _ensure(task, groups.ensure)
    # Only the two together show that the precheck would have nothing to find.
    account_done = task.plan.settings.mode == "kolla" or task.result(ACCOUNT) is not None
    if account_done and not task.check:
        precheck.remember(task)
    return outcome


def remove_account(task: Task) -> None:
    _require_our_account(task)
    what = "Kerbside's account, roles, endpoints and project"
    remove(task, what, _publishing({}), account.remove)


def remove_groups(task: Task) -> None:
    remove(task, "Kerbside's groups and their role", groups.remove)


def change(task: Task, *changes: Change) -> Outcome:
    """Makes the changes as the administrator, with one login."""
    with as_admin(task) as admin:
        keystone = Keystone(admin, task.check)
        for make in changes:
            make(keystone, task.plan.settings)
    task.warn(dict.fromkeys(keystone.warnings))
    task.announce(dict.fromkeys(keystone.changes))
    return Outcome(keystone.has_old_grants)


def remove(task: Task, what: str, *changes: Change) -> None:
    """Makes the changes, or only warns, since after ``service destroy`` there is no Keystone."""
    if precheck.connects(task.plan.cloud.keystone_url):
        with suppress(NotYet):
            change(task, *changes)
            return
    unseen = f"it doesn't answer, so {what} could not be looked for"
    fix = "if Keystone still exists, run kerbside-destroy.yml again once it answers"
    task.warn([Problem(unseen, task.plan.cloud.keystone_url, fix)])


def _ensure(task: Task, *changes: Change) -> Outcome:
    try:
        return change(task, *changes)
    except Refused:
        if not task.check:
            precheck.forget(task)
        raise


def _require_our_account(task: Task) -> Settings:
    if task.plan.settings.mode == "kolla":
        raise Skipped("The patched role owns the account")
    return task.plan.settings


def _publishing(endpoints: Mapping[str, str]) -> Change:
    return lambda keystone, _: catalog.ensure(keystone, endpoints)
