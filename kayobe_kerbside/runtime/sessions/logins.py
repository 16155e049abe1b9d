"""What let a user in, kept with their session so that the question can be asked again."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import NamedTuple

from keystoneauth1 import exceptions

from ..cloud import policy
from ..cloud.keystone import Caller, KeystoneReader


class WebUi(NamedTuple):
    """Where Kerbside's web UI checks its users, which an override can make another Keystone."""

    keystone: KeystoneReader
    group: str
    domain: str | None

    def admits(self, user_id: str) -> bool:
        return self.keystone.is_in_group(user_id, self.group, self.domain)


class Login(NamedTuple):
    caller: Caller
    by_web_ui: bool = False
    # Roles that only the token has, as a trustee's or a federated user's may. They can't be lost.
    unlisted: Collection[str] = ()

    def is_entitled(self, project_id: str, listed: Collection[str]) -> bool:
        """Whether the policy allows it that project's desktops, with the roles that it has left."""
        caller = self.caller
        roles = {id: name for id, name in caller.roles.items() if id in (*listed, *self.unlisted)}
        return policy.allows(caller._replace(roles=roles), policy.OPEN, project_id, caller.id)

    def as_text(self) -> str:
        caller = self.caller._replace(access_rules=None)._asdict()
        return json.dumps(self._asdict() | {"caller": caller})

    @classmethod
    def from_text(cls, text: str) -> Login:
        fields = json.loads(text)
        return cls(**fields | {"caller": Caller(**fields["caller"])})


def entitled(keystone: KeystoneReader, caller: Caller, project_id: str) -> Login | None:
    """The caller's login, if it may open that project's desktops.

    Keystone caches a token's roles, and never hears that a directory's group has lost a member. So
    a role counts only if Keystone still lists it, unless it is of a kind that is never listed.
    """
    if not caller.project_id:
        return None
    try:
        listed = keystone.role_ids(caller.id, caller.project_id, caller.mapped_groups or ())
    except exceptions.Forbidden:  # It lacks our rules. Validation and an alert say so.
        listed = set(caller.roles)
    may_be_unlisted = caller.is_trustee or caller.mapped_groups is not None
    login = Login(caller, unlisted=sorted(caller.roles.keys() - listed) if may_be_unlisted else ())
    return login if login.is_entitled(project_id, listed) else None
