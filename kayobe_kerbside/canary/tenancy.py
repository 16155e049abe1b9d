"""The project that canaries run in, and the logins there.

Deleting a project or a user, setting a password and taking a role away each flush Keystone's token
cache for the whole cloud. So validation makes these once and keeps them. ``check`` makes none: a
role that it gave its caller would keep that person an administrator.
"""

import hashlib
import re
import string
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from keystoneauth1 import exceptions as auth_errors
from keystoneauth1.identity import v3
from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.api import login
from kayobe_kerbside.api.login import named
from kayobe_kerbside.keystone import account
from kayobe_kerbside.keystone.client import DOMAIN, Keystone, is_ours
from kayobe_kerbside.problems import Problem, Refused

NAME = "kerbside-canary"  # Of the project, and of its member.
# With a user's id, the tag of a site's project on which we gave that user the admin role.
GRANTED = "kayobe-kerbside-gave-admin-to-"
# Keystone doesn't show its password_regex, so these lengths and symbols are offered in turn.
FORMS = tuple(
    (length, symbols) for length in (32, 16, 64, 12) for symbols in ("!@#%", "", "-_.", "@")
)
_MEMBER = re.compile(r"with a password of form (?P<form>[0-9]+) from the user (?P<source>\S+)$")


@dataclass(frozen=True)
class Choices:
    """The name or id of each that the site has of its own. Empty means ours."""

    image: str = ""
    flavor: str = ""
    project: str = ""
    may_register: bool = False  # Whether to make what Keystone lacks.


def option(kind: str) -> str:
    return f"kerbside_canary_{kind} (--{kind} of check)"


def password(secret: str, form: int) -> str:
    """Derives a stable one, with every class of character that its form allows."""
    length, symbols = FORMS[form]
    classes = [string.ascii_lowercase, string.ascii_uppercase, string.digits, symbols]
    classes = list(filter(None, classes))
    stream = hashlib.shake_256(f"{NAME} {form} {secret}".encode()).digest(length)
    return "".join(
        (alphabet := classes[place % len(classes)])[byte % len(alphabet)]
        for place, byte in enumerate(stream)
    )


class Tenancy:
    """``inside`` is the administrator, logged in to ``project``: only it may name a host."""

    def __init__(self, admin: Any, choices: Choices) -> None:
        self.admin, self.choices = admin, choices
        self.no_member = ""  # Why ``member`` is only the administrator, once that is known.
        self._keystone = Keystone(admin, check=False)
        self._user_id = admin.session.get_user_id()
        # The administrator's password is the same on every control host and in every region, and
        # unlike our own secrets it is on no node that faces the public.
        given = admin.session.auth.get_cache_id_elements()
        self._secret: str = given.get("password") or given.get("password_password") or ""
        self.project, self.inside = self._move_in()

    @property
    def is_ours(self) -> bool:
        return self.project.name == NAME and is_ours(self.project)

    def _move_in(self) -> tuple[Any, Any]:
        identity, choices = self.admin.identity, self.choices
        if choices.project:
            project = named("project", choices.project, identity.find_project, option("project"))
        else:
            project = self._our_project()
        inside = project and self._enter(project)
        if not inside and choices.may_register:
            role = self._keystone.find("role", "admin")
            had = role and identity.validate_user_has_project_role(project, self._user_id, role)
            if not had and not is_ours(project):
                project.add_tag(identity, GRANTED + self._user_id)
            self._grant("admin", self._user_id, project)
            inside = self._enter(project)
        if inside:
            return project, inside
        own = self.admin.session.get_project_id()
        if choices.project or choices.may_register or not own:
            name = project.name if project else NAME
            what = f"the login can't act as an administrator in the project {name}"
            fix = "name an enabled project in which it can. An application credential has only one"
            raise Refused(Problem(what, option("project"), fix))
        return identity.get_project(own), self.admin

    def _our_project(self) -> Any:
        if not self.choices.may_register:
            found = self._keystone.find("project", NAME)
            return found if found and is_ours(found) else None
        try:
            project = self._keystone.ensure("project", NAME, "empty, but for validation's canary")
        except exceptions.ConflictException:  # Another run has just made it.
            project = self._keystone.find("project", NAME)
        if not is_ours(project):
            what = f"Keystone has a project {NAME} that the mixin didn't make"
            raise Refused(Problem(what, option("project"), "name that project, or another"))
        return project

    def _enter(self, project: Any) -> Connection | None:
        if project.id == self.admin.session.get_project_id():
            return self.admin  # type: ignore[no-any-return]
        url = login.keystone_url(self.admin)
        # Rescoping hashes no password, but a site can forbid it.
        ways: list[Any] = [v3.Token(url, self.admin.session.get_token(), project_id=project.id)]
        if self._secret:
            ways.append(
                v3.Password(
                    url, password=self._secret, user_id=self._user_id, project_id=project.id
                )
            )
        for auth in ways:
            inside = login.switch(self.admin, auth)
            with suppress(auth_errors.Forbidden):
                is_admin = (
                    login.accepts(inside) and "admin" in auth.get_access(inside.session).role_names
                )
                return inside if is_admin else None
        return None

    def _grant(self, role: str, user_id: str, project: Any) -> None:
        if not (found := self._keystone.find("role", role)):
            raise exceptions.NotFoundException(f"Keystone has no role {role}")
        path = f"/projects/{project.id}/users/{user_id}/roles/{found.id}"
        self.admin.identity.put(path, raise_exc=True)  # openstacksdk's own call hides a refusal.

    @cached_property
    def member(self) -> Any:
        """A plain member of the project, logged in. Failing that, the administrator."""
        try:
            if member := self._member():
                return member
            self.no_member = f"this login doesn't open the user {NAME}"
        except (
            exceptions.BadRequestException,
            exceptions.ForbiddenException,
            exceptions.NotFoundException,
        ) as refusal:
            self.no_member = f"Keystone refuses the user {NAME} ({refusal.details or refusal})"
        return self.inside

    def _member(self) -> Connection | None:
        if not self._secret:
            return None
        identity, may_register = self.admin.identity, self.choices.may_register
        user = self._keystone.find("user", NAME)
        if not user and may_register:
            try:
                user = self._with_password(identity.create_user, name=NAME, domain_id=DOMAIN)
            except exceptions.ConflictException:  # Another run has just made it.
                user = self._keystone.find("user", NAME)
        if not user or not is_ours(user):
            return None
        if (member := self._log_in(user)) or not may_register:
            return member
        self._grant("member", user.id, self.project)
        if member := self._log_in(user):
            return member
        user = self._with_password(identity.update_user, user.id)
        time.sleep(1)  # Keystone revokes the tokens of the whole second in which a password is set.
        return self._log_in(user)

    def _log_in(self, user: Any) -> Connection | None:
        made = _MEMBER.search(user.description)
        if not made or made["source"] != self._user_id or int(made["form"]) >= len(FORMS):
            return None
        auth = v3.Password(
            login.keystone_url(self.admin), password=password(self._secret, int(made["form"])),
            user_id=user.id, project_id=self.project.id,
        )  # fmt: skip
        member = login.switch(self.admin, auth)
        return member if login.accepts(member) else None

    def _with_password(self, write: Callable[..., Any], *user: str, **fields: str) -> Any:
        def offer(form: int) -> Any:
            description = (
                f"{login.OURS}: opens the canary's console,"
                f" with a password of form {form} from the user {self._user_id}"
            )
            return write(
                *user, password=password(self._secret, form), description=description,
                options=account.OPTIONS, is_enabled=True, **fields,
            )  # fmt: skip

        *others, last = range(len(FORMS))
        for form in others:
            with suppress(exceptions.BadRequestException):
                return offer(form)
        return offer(last)
