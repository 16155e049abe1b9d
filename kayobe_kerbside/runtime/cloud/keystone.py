"""What the runtime asks Keystone. No user's token is kept."""

import re
from collections.abc import Collection, Mapping
from datetime import datetime, timezone
from typing import Any, NamedTuple
from urllib.parse import quote

import iso8601
from keystoneauth1 import exceptions, token_endpoint

from . import clouds

_TOKEN = re.compile(r"[!-~]{1,4096}")
# An event with no other field revokes all of a user's logins, as a new password does.
_OF_A_WHOLE_USER = {"user_id", "issued_before", "revoked_at"}


class Caller(NamedTuple):
    """What a token says."""

    name: str
    credentials: dict[str, Any]  # For oslo.policy, apart from the roles.
    roles: dict[str, str]  # ID -> name.
    issued_at: float
    mapped_groups: list[str] | None = None  # None unless the user is federated.
    is_trustee: bool = False
    access_rules: list[dict[str, str]] | None = None  # An application credential's.
    project_name: str = ""

    @property
    def id(self) -> str:
        return str(self.credentials["user_id"])

    @property
    def project_id(self) -> str:
        return self.credentials.get("project_id") or ""


class KeystoneReader:
    """Each call raises keystoneauth's ``ClientException`` where Keystone gives no clear answer."""

    def __init__(self, account: Mapping[str, Any]) -> None:
        """Takes the service's ``account``, as an entry of ``sources.yaml`` has it."""
        self._account = account
        self._url = f"{account['url'].rstrip('/').removesuffix('/v3')}/v3"

    def identify(self, token: str) -> Caller | None:
        """Finds whose token it is. None for one that Keystone rejects."""
        try:
            return _caller(self._about_itself("GET", token)["token"])
        except (exceptions.Unauthorized, exceptions.Forbidden, exceptions.NotFound):
            return None

    def revoke(self, token: str) -> None:
        if self.identify(token):
            self._about_itself("DELETE", token)

    def is_enabled(self, kind: str, id: str) -> bool:
        """Whether a ``user`` or a ``project`` is. Keystone shows a domain as a project too."""
        try:
            # A directory may have no such attribute, and Keystone then lets the user in.
            return bool(self._get(f"/{kind}s/{quote(id, safe='')}")[kind].get("enabled", True))
        except exceptions.NotFound:
            return False

    def role_ids(self, user: str, project: str, mapped_groups: Collection[str] = ()) -> set[str]:
        """The roles that Keystone lists for a user on a project, and for their mapped groups.

        A membership of a mapped group lapses while the user's login still holds, so it isn't used.
        """
        scope = {"scope.project.id": project}
        own = self._get("/role_assignments", **scope, **{"user.id": user}, effective="true")
        found = {
            each["role"]["id"]
            for each in own["role_assignments"]
            if not any(group in each["links"].get("membership", "") for group in mapped_groups)
        }
        if mapped_groups:
            found.update(
                each["role"]["id"]
                for each in self._get("/role_assignments", **scope)["role_assignments"]
                if each.get("group", {}).get("id") in mapped_groups
                and "OS-INHERIT:inherited_to" not in each["scope"]
            )
        return found

    def is_in_group(self, user: str, name: str, domain: str | None) -> bool:
        try:
            for group in self._get("/groups", name=name, domain_id=domain)["groups"][-1:]:
                clouds.as_account(self._account).head(
                    f"{self._url}/groups/{group['id']}/users/{quote(user, safe='')}"
                )
                return True
        except exceptions.NotFound:
            pass
        return False

    def revocations(self, since: float) -> dict[str, float]:
        """Gives, for each user, the time up to which all of their logins have been revoked."""
        start = f"{datetime.fromtimestamp(since, timezone.utc):%FT%TZ}"
        events = self._get("/OS-REVOKE/events", since=start)["events"]
        whole = (each for each in events if each.keys() == _OF_A_WHOLE_USER)
        return dict(sorted((each["user_id"], _seconds(each["issued_before"])) for each in whole))

    def project_name(self, id: str) -> str:
        return str(self._get(f"/projects/{quote(id, safe='')}")["project"]["name"])

    def _get(self, path: str, **query: str | None) -> Any:
        return clouds.as_account(self._account).get(self._url + path, params=query).json()

    def _about_itself(self, method: str, token: str) -> Any:
        """A token may validate and revoke itself, so this takes no power of the account's."""
        if not _TOKEN.fullmatch(token):
            raise exceptions.Unauthorized
        auth = token_endpoint.Token(self._url, token)
        # The last obliges us to enforce an application credential's rules on our own API.
        headers = {"X-Subject-Token": token, "OpenStack-Identity-Access-Rules": "1"}
        reply = clouds.session(auth, self._account.get("verify", True)).request(
            f"{self._url}/auth/tokens?nocatalog", method, headers=headers
        )
        return reply.content and reply.json()


def of_this_cloud() -> KeystoneReader:
    return KeystoneReader(clouds.sources()[0])


def _caller(token: Mapping[str, Any]) -> Caller:
    user, project = token["user"], token.get("project", {})
    federation = user.get("OS-FEDERATION")
    return Caller(
        name=user["name"],
        credentials={
            "user_id": user["id"],
            "user_domain_id": user["domain"]["id"],
            "project_id": project.get("id"),
            "project_domain_id": project.get("domain", {}).get("id"),
            "domain_id": token.get("domain", {}).get("id"),
            "system_scope": "all" if token.get("system") else None,
        },
        roles={role["id"]: role["name"] for role in token.get("roles", [])},
        issued_at=_seconds(token["issued_at"]),
        mapped_groups=federation and [group["id"] for group in federation.get("groups", [])],
        is_trustee="OS-TRUST:trust" in token,
        access_rules=token.get("application_credential", {}).get("access_rules"),
        project_name=project.get("name", ""),
    )


def _seconds(time: str) -> float:
    return iso8601.parse_date(time).timestamp()
