"""Kerbside's service account."""

from functools import partial
from typing import Any

from kayobe_kerbside.api import login
from kayobe_kerbside.api.keystone import DOMAIN, Keystone, is_ours
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, Refused

PROJECT = "service"
DESCRIPTION = f"{login.OURS}: Kerbside's service account"
# Anyone can make Kerbside log in, so after a change of password anyone could lock it out.
OPTIONS = dict.fromkeys(
    (
        "ignore_lockout_failure_attempts", "ignore_password_expiry",
        "ignore_change_password_upon_first_use", "ignore_user_inactivity",
    ),
    True,
)  # fmt: skip


def ensure(keystone: Keystone, settings: Settings, password: str) -> None:
    name, api = settings.keystone_user, keystone.api

    def logs_in() -> bool:
        return login.accepts(login.as_user(keystone.cloud, name, password, PROJECT))

    user = keystone.find("user", name)
    adopted = bool(user) and not is_ours(user)
    if adopted and not logs_in():
        what = (
            f"Keystone has a user {name} that the mixin didn't make, and our password doesn't"
            " open it"
        )
        fix = "choose another name, or put that user's password in kerbside_keystone_password"
        raise Refused(Problem(what, "kerbside_keystone_user", fix))

    project = keystone.ensure("project", PROJECT, "OpenStack's service accounts")
    role = keystone.ensure("role", settings.keystone_role, "looks console tokens up")
    wanted = {"description": DESCRIPTION, "options": OPTIONS, "is_enabled": True}
    is_new = not user
    if is_new:
        user = keystone.change(
            f"create the user {name}",
            lambda: api.create_user(name=name, domain_id=DOMAIN, password=password, **wanted),
        )
    elif adopted:
        # The patched Kolla role's account, with the admin role that it no longer needs.
        keystone.record("user", user, ["admin"])
    if not is_new and (
        adopted or not user.is_enabled or not OPTIONS.items() <= (user.options or {}).items()
    ):
        keystone.change(
            f"enable {name}, exempt from lockout and expiry",
            lambda: api.update_user(user, **wanted),
        )
    keystone.grant(
        "user", project and user, role, project, f"give {name} the role {settings.keystone_role}"
    )
    if user and role:
        _take_back_earlier_roles(keystone, user, role, project)
    if not is_new and not logs_in():
        keystone.change(
            f"set the password of {name}", lambda: api.update_user(user, password=password)
        )


def _take_back_earlier_roles(keystone: Keystone, user: Any, role: Any, project: Any) -> None:
    given = keystone.recorded("user", user)
    for name in set(given) - {role.name}:
        if earlier := keystone.find("role", name):
            take = partial(keystone.api.unassign_project_role_from_user, project, user, earlier)
            keystone.change(f"take the role {name} from {user.name}", take)
    if given != [role.name]:
        keystone.record("user", user, [role.name])


def remove(keystone: Keystone, settings: Settings) -> None:
    keystone.remove_if_ours("user", settings.keystone_user)
    keystone.remove_if_ours("role", settings.keystone_role)
