"""The two groups that Kerbside's web UI admits, and their members."""

from contextlib import suppress
from functools import partial
from typing import Any

from keystoneauth1 import exceptions as auth_errors

from kayobe_kerbside.api.login import ERRORS
from kayobe_kerbside.keystone import project
from kayobe_kerbside.keystone.client import DOMAIN, Keystone
from kayobe_kerbside.plan import projects
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, Refused, collecting, refusing

# Kerbside logs every user in to one project, so a member needs some role on it. Ours is empty.
LOGIN_PROJECT = projects.ADMIN  # Unless our runtime wraps it.
LOGIN_ROLE = "kerbside-login"
NO_ADMIN_PROJECT = Problem(
    f"Kerbside's own web login has the project {LOGIN_PROJECT} written in, and the default domain"
    " has none of that name, so nobody can log in to its web UI. Consoles don't depend on that",
    "Keystone",
    f"create an empty project {LOGIN_PROJECT}, or use the mode managed, which needs none",
)


def examine(keystone: Keystone, settings: Settings) -> dict[str, Any]:
    """The users that the settings name. Changes nothing."""
    users = {}
    variables = dict.fromkeys(settings.admins, "kerbside_admins")
    with refusing() as problems:
        for name, variable in (variables | dict.fromkeys(settings.users, "kerbside_users")).items():
            with collecting(problems):
                users[name] = _user(keystone, name, variable)
        if variables and settings.mode != "managed" and not keystone.find("project", LOGIN_PROJECT):
            problems.append(NO_ADMIN_PROJECT)
    return users


def ensure(keystone: Keystone, settings: Settings) -> None:
    users = examine(keystone, settings)
    access = keystone.ensure(
        "group", settings.access_group, "may open any console in Kerbside's web UI"
    )
    admins = keystone.ensure("group", settings.admin_group, "may also bypass Kerbside's proxy")
    _let_in(keystone, settings, access)
    if access:
        _set_members(keystone, access, list(users.values()))
    if admins:
        _set_members(keystone, admins, [users[name] for name in settings.admins])


def _let_in(keystone: Keystone, settings: Settings, group: Any) -> None:
    wrapped, held = settings.mode == "managed", keystone.grants("group", group)
    place = projects.OWN if wrapped else LOGIN_PROJECT
    if group and not wrapped:
        keystone.set_moved("group", group, False)
    if (LOGIN_ROLE, place) not in held:
        found = project.ensure(keystone) if wrapped else keystone.find("project", place)
        if not (found or wrapped):
            keystone.warnings.append(NO_ADMIN_PROJECT)
            return
        purpose = "grants nothing, and lets its holder log in to Kerbside"
        role = keystone.ensure("role", LOGIN_ROLE, purpose)
        description = f"give {settings.access_group} the role {LOGIN_ROLE} on {place}"
        keystone.grant("group", group, role, found, description)
    if group and wrapped and not keystone.has_moved("group", group):
        # A node that hasn't restarted still logs users in there. See ``leave_old_project``.
        if (LOGIN_ROLE, LOGIN_PROJECT) in held:
            keystone.has_old_grants = True
        else:
            keystone.set_moved("group", group, True)


def join_own_project(keystone: Keystone, settings: Settings) -> None:
    """Adds the role, for a deploy of the nodes that the groups' own playbook didn't precede."""
    group = keystone.find("group", settings.access_group)
    if (LOGIN_ROLE, LOGIN_PROJECT) in keystone.grants("group", group):
        _let_in(keystone, settings, group)


def leave_old_project(keystone: Keystone, settings: Settings) -> None:
    if group := keystone.find("group", settings.access_group):
        keystone.leave("group", group, [LOGIN_ROLE], LOGIN_PROJECT)


def _user(keystone: Keystone, name: str, variable: str) -> Any:
    def refuse(why: str, fix: str = "name a local user of the default domain") -> Refused:
        return Refused(Problem(f"the user {name} {why}", variable, fix))

    user = keystone.find("user", name)
    if not user:
        if domain := _other_domain(keystone, name):
            raise refuse(
                f"is in the domain {domain}, and Kerbside logs users in to the default domain only"
            )
        raise refuse("is not in Keystone's default domain", "correct the name, or create the user")
    details = keystone.api.get(f"/users/{user.id}", raise_exc=True).json()["user"]
    if details.get("federated"):
        raise refuse("is federated, and Kerbside logs users in with a password")
    # Keystone derives the id of a directory's user with SHA-256; those of its own are shorter.
    if len(user.id) == 64:
        raise refuse("comes from LDAP, where Keystone can't add anyone to a group")
    return user


def _other_domain(keystone: Keystone, name: str) -> str | None:
    for domain in keystone.api.domains():
        try:
            if domain.id != DOMAIN and next(
                keystone.api.users(name=name, domain_id=domain.id), None
            ):
                return str(domain.name)
        except ERRORS:  # One domain's directory is down. The user is refused either way.
            continue
    return None


def _set_members(keystone: Keystone, group: Any, users: list[Any]) -> None:
    """Adds these users, and removes only others whom we added."""
    wanted = {user.id: user for user in users}
    added = set(keystone.recorded("group", group))
    members = _members(keystone, group, {*wanted, *added})
    joining, leaving = wanted.keys() - members, added - wanted.keys()
    if joining:  # Recorded first, so that a run that is cut off forgets nobody.
        keystone.record("group", group, sorted(added | joining))
    for user in map(wanted.__getitem__, sorted(joining)):
        keystone.change(
            f"add {user.name} to {group.name}", partial(keystone.api.add_user_to_group, user, group)
        )
    for user in map(partial(keystone.get, "user"), sorted(leaving & members)):
        keystone.change(
            f"remove {user.name} from {group.name}",
            partial(keystone.api.remove_user_from_group, user, group),
        )
    if leaving:
        keystone.record("group", group, sorted((added | joining) - leaving))


def _members(keystone: Keystone, group: Any, ids: set[str]) -> set[str]:
    """Those of these users who are in the group."""
    if not ids:
        return set()
    path = f"/groups/{group.id}/users"
    page = keystone.api.get(path, raise_exc=True).json()
    found = ids & {user["id"] for user in page["users"]}
    if page.get("truncated") or page["links"].get("next"):  # By Keystone's list_limit.
        for id in ids - found:
            with suppress(auth_errors.NotFound):
                keystone.api.head(f"{path}/{id}", raise_exc=True)
                found.add(id)
    return found


def remove(keystone: Keystone, settings: Settings) -> None:
    keystone.remove_if_ours("group", settings.admin_group)
    keystone.remove_if_ours("group", settings.access_group)
    keystone.remove_role(LOGIN_ROLE)
