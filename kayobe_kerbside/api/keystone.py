"""What the account and the groups have in common: finding, making and granting in Keystone."""

from collections.abc import Callable
from typing import Any

from openstack.connection import Connection

from kayobe_kerbside.api.login import OURS
from kayobe_kerbside.problems import Problem, Refused

DOMAIN = "default"


class Keystone:
    """Makes each change as it is asked for, or with ``check`` only notes it."""

    def __init__(self, cloud: Connection, check: bool) -> None:
        self.cloud = cloud
        self.api: Any = cloud.identity
        self.check = check
        self.changes: list[str] = []

    def change(self, description: str, make: Callable[[], Any]) -> Any:
        self.changes.append(description)
        return None if self.check else make()

    def find(self, kind: str, name: str) -> Any:
        scope = {} if kind == "role" else {"domain_id": DOMAIN}
        return next(getattr(self.api, f"{kind}s")(name=name, **scope), None)

    def ensure(self, kind: str, name: str, purpose: str) -> Any:
        """None only with ``check``, for one that would be made."""
        scope = {} if kind == "role" else {"domain_id": DOMAIN}
        create = getattr(self.api, f"create_{kind}")
        return self.find(kind, name) or self.change(
            f"create the {kind} {name}",
            lambda: create(name=name, description=f"{OURS}: {purpose}", **scope),
        )

    def remove_if_ours(self, kind: str, name: str) -> None:
        if (found := self.find(kind, name)) and is_ours(found):
            self.change(
                f"delete the {kind} {name}", lambda: getattr(self.api, f"delete_{kind}")(found)
            )

    def project(self, name: str) -> Any:
        if not (found := self.find("project", name)):
            raise Refused(
                Problem(
                    f"Kerbside needs the project {name} in the default domain",
                    "Keystone",
                    "create it",
                )
            )
        return found

    def grant(self, kind: str, holder: Any, role: Any, project: Any, description: str) -> None:
        if not (
            holder
            and role
            and getattr(self.api, f"validate_{kind}_has_project_role")(project, holder, role)
        ):
            self.change(
                description,
                lambda: getattr(self.api, f"assign_project_role_to_{kind}")(project, holder, role),
            )

    # Keystone keeps any extra field of a user or a group. Ours records what we gave it, so that we
    # can take that back and nothing else. openstacksdk has no name for such fields.
    def recorded(self, kind: str, holder: Any) -> list[str]:
        return list(
            self.api.get(f"/{kind}s/{holder.id}", raise_exc=True)
            .json()[kind]
            .get("kayobe_kerbside", [])
        )

    def record(self, kind: str, holder: Any, given: list[str]) -> None:
        if not self.check:
            self.api.patch(
                f"/{kind}s/{holder.id}", json={kind: {"kayobe_kerbside": given}}, raise_exc=True
            )


def is_ours(resource: Any) -> bool:
    return str(resource.description).startswith(OURS)
