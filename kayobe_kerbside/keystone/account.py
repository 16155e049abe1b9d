"""Kerbside's service account."""

from functools import partial
from typing import Any

from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.api import login
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.keystone import project
from kayobe_kerbside.keystone.catalog import HAS_DESKTOP_ROLE
from kayobe_kerbside.keystone.client import DOMAIN, Keystone, is_ours
from kayobe_kerbside.plan import projects
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, Refused

PROJECT = projects.OWN
DESCRIPTION = f"{login.OURS}: Kerbside's service account"
# Anyone can make Kerbside log in, so after a change of password anyone could lock it out.
OPTIONS = dict.fromkeys(
    (
        "ignore_lockout_failure_attempts", "ignore_password_expiry",
        "ignore_change_password_upon_first_use", "ignore_user_inactivity",
    ),
    True,
)  # fmt: skip


def is_settled(itself: Keystone, settings: Settings) -> bool:
    """Whether nothing is due. The account itself asks, so that only one password is hashed."""
    session: Any = itself.cloud.session
    try:
        access = session.auth.get_access(session)
        user, own = itself.get("user", access.user_id), itself.get("project", access.project_id)
        settled = (
            _is_as_wanted(user)
            and is_ours(own)
            and settings.keystone_role in access.role_names
            and itself.recorded("user", user) == [settings.keystone_role]
            and not project.still_open(itself, own)
            and (settings.mode != "managed" or HAS_DESKTOP_ROLE in itself.recorded("project", own))
        )
    except login.ERRORS:  # The administrator will find out why.
        return False
    itself.has_old_grants = not itself.has_moved("user", user)
    return settled


def examine(keystone: Keystone, settings: Settings, password: str | None) -> tuple[Any, bool]:
    """The user, if there is one, and whether the password opens it. Changes nothing."""
    name = settings.keystone_user
    user = keystone.find("user", name)
    opens = bool(user and password and login.opens(keystone.cloud, name, password))
    if user and not opens and not is_ours(user):
        what = (
            f"Keystone has a user {name} that the mixin didn't make, and our password doesn't"
            " open it"
        )
        fix = "choose another name, or put that user's password in kerbside_keystone_password"
        raise Refused(Problem(what, "kerbside_keystone_user", fix))
    return user, opens


def ensure(keystone: Keystone, settings: Settings, password: str) -> None:
    name, api = settings.keystone_user, keystone.api
    user, opens = examine(keystone, settings, password)
    own = project.ensure(keystone)
    role = keystone.ensure("role", settings.keystone_role, "looks console tokens up")
    wanted = {"description": DESCRIPTION, "options": OPTIONS, "is_enabled": True}
    if user and not is_ours(user):
        # The patched Kolla role's account, with the admin role that it no longer needs.
        keystone.record("user", user, ["admin"])
    if user and not _is_as_wanted(user):
        keystone.change(
            f"enable {name}, exempt from lockout and expiry",
            partial(api.update_user, user, **wanted),
        )
        # It may have been refused only for being disabled, and a new password ends its tokens.
        opens = opens or login.opens(keystone.cloud, name, password)
    if not user:
        create = partial(api.create_user, name=name, domain_id=DOMAIN, **wanted)
        user = _with_password(keystone, f"create the user {name}", create, password)
    elif not opens:
        update = partial(api.update_user, user)
        _with_password(keystone, f"set the password of {name}", update, password)
    _set_roles(keystone, settings, user, role, own)


def _is_as_wanted(user: Any) -> bool:
    return is_ours(user) and user.is_enabled and OPTIONS.items() <= (user.options or {}).items()


def _with_password(keystone: Keystone, description: str, call: Any, password: str) -> Any:
    try:
        return keystone.change(description, partial(call, password=password))
    except exceptions.BadRequestException as error:
        said = one_line(str(error.details).replace(password, "***")).rstrip(".")
        what = f"Keystone won't {description}, so Kerbside opens no console with it: {said}"
        fix = "put one that Keystone accepts in kolla/passwords.yml, and deploy again"
        raise Refused(Problem(what, "kerbside_keystone_password", fix)) from None


def _set_roles(keystone: Keystone, settings: Settings, user: Any, role: Any, own: Any) -> None:
    name, wanted = settings.keystone_user, settings.keystone_role
    held = keystone.grants("user", user)
    given = keystone.recorded("user", user) if user else []
    places = {PROJECT: own}
    if user and not keystone.has_moved("user", user):
        # A node that hasn't restarted still logs in there. See ``leave_old_project``.
        if any((each.lower(), projects.SERVICE) in held for each in [*given, wanted]):
            places[projects.SERVICE] = keystone.project(projects.SERVICE)
            keystone.has_old_grants = True
        else:
            keystone.set_moved("user", user, True)
    for place, found in places.items():
        if (wanted.lower(), place) not in held:
            keystone.grant("user", user, role, found, f"give {name} the role {wanted} on {place}")
        for earlier in given:
            if earlier.lower() != wanted.lower():
                keystone.revoke("user", user, earlier, place, held)
    if user and given != [wanted]:
        keystone.record("user", user, [wanted])


def join_own_project(keystone: Keystone, settings: Settings) -> None:
    """Adds the roles, for a deploy of the nodes that the account's own playbook didn't precede."""
    if (user := keystone.find("user", settings.keystone_user)) and is_ours(user):
        own, held = project.ensure(keystone), keystone.grants("user", user)
        for name in keystone.recorded("user", user):
            if (name.lower(), PROJECT) not in held and (role := keystone.find("role", name)):
                description = f"give {user.name} the role {name} on {PROJECT}"
                keystone.grant("user", user, role, own, description)


def leave_old_project(keystone: Keystone, settings: Settings) -> None:
    if (user := keystone.find("user", settings.keystone_user)) and is_ours(user):
        keystone.leave("user", user, keystone.recorded("user", user), projects.SERVICE)


def remove(keystone: Keystone, settings: Settings) -> None:
    keystone.remove_if_ours("user", settings.keystone_user)
    keystone.remove_role(settings.keystone_role)
    project.remove(keystone)


def connect(admin: Connection, url: str, settings: Settings, password: str) -> Connection:
    """Logs in as the account, on the project that it has: the old one until it has been moved."""
    places = [projects.SERVICE] if settings.mode == "kolla" else [PROJECT, projects.SERVICE]
    *first, last = (
        login.switch(admin, login.password(url, settings.keystone_user, password, place))
        for place in places
    )
    return next(filter(login.accepts, first), last)
