"""The two groups that Kerbside's web UI admits, and their members."""

from functools import partial
from typing import Any

from kayobe_kerbside.api.keystone import DOMAIN, Keystone
from kayobe_kerbside.api.login import ERRORS
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, Refused, collecting

# Kerbside logs every user in to this project, so a member needs some role on it. Ours is empty.
LOGIN_PROJECT = "admin"
LOGIN_ROLE = "kerbside-login"


def ensure(keystone: Keystone, settings: Settings) -> None:
    problems: list[Problem] = []
    users = {}
    for variable, names in {
        "kerbside_users": settings.users,
        "kerbside_admins": settings.admins,
    }.items():
        for name in names:
            with collecting(problems):
                users[name] = _user(keystone, name, variable)
    if problems:
        raise Refused(*problems)
    project = keystone.project(LOGIN_PROJECT)

    role = keystone.ensure(
        "role", LOGIN_ROLE, "grants nothing, and lets its holder log in to Kerbside"
    )
    access = keystone.ensure(
        "group", settings.access_group, "may open any console in Kerbside's web UI"
    )
    admins = keystone.ensure("group", settings.admin_group, "may also bypass Kerbside's proxy")
    keystone.grant(
        "group", access, role, project, f"give {settings.access_group} the role {LOGIN_ROLE}"
    )
    if access:
        _set_members(keystone, access, list(users.values()))
    if admins:
        _set_members(keystone, admins, [users[name] for name in settings.admins])


def _user(keystone: Keystone, name: str, variable: str) -> Any:
    def refuse(why: str, fix: str = "name a local user of the default domain") -> Refused:
        return Refused(Problem(f"the user {name} {why}", variable, fix))

    user = keystone.find("user", name)
    if not user:
        if domain := _other_domain(keystone, name):
            raise refuse(
                f"is in the domain {domain}, and Kerbside logs users in to the default domain only"
            )
        raise refuse("is not in Keystone", "correct the name, or create the user")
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
    """Only those whom we added are ever removed."""
    wanted = {user.id: user for user in users}
    members = {user.id: user for user in keystone.api.group_users(group)}
    added = set(keystone.recorded("group", group))
    joining, leaving = wanted.keys() - members.keys(), added - wanted.keys()
    if joining:  # Recorded first, so that a run that is cut off forgets nobody.
        keystone.record("group", group, sorted(added | joining))
    for user in map(wanted.__getitem__, sorted(joining)):
        keystone.change(
            f"add {user.name} to {group.name}", partial(keystone.api.add_user_to_group, user, group)
        )
    for user in map(members.__getitem__, sorted(leaving & members.keys())):
        keystone.change(
            f"remove {user.name} from {group.name}",
            partial(keystone.api.remove_user_from_group, user, group),
        )
    if leaving:
        keystone.record("group", group, sorted((added | joining) - leaving))


def remove(keystone: Keystone, settings: Settings) -> None:
    keystone.remove_if_ours("group", settings.admin_group)
    keystone.remove_if_ours("group", settings.access_group)
    keystone.remove_if_ours("role", LOGIN_ROLE)
