"""What the account and the groups have in common: finding, making and granting in Keystone."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from openstack.connection import Connection
from openstack.identity.v3 import group, project, role, user

from kayobe_kerbside.api.login import OURS
from kayobe_kerbside.plan.projects import OWN
from kayobe_kerbside.problems import Problem, Refused

DOMAIN = "default"
KINDS: dict[str, Any] = {
    "group": group.Group, "project": project.Project, "role": role.Role, "user": user.User,
}  # fmt: skip
# Keystone keeps any extra field, though openstacksdk has no name for it. The first records what we
# gave, so that we can take that back and nothing else. The second says that we have no role left
# on the old project, so that one which is found there is the site's.
GIVEN, MOVED = "kayobe_kerbside", "kayobe_kerbside_moved"

# (role, project) -> their ids. The names are in lower case, as Keystone takes no notice of it.
Grants = dict[tuple[str, str], tuple[str, str]]


class Keystone:
    """Makes each change as it is asked for, or with ``check`` only notes it."""

    def __init__(self, cloud: Connection, check: bool) -> None:
        self.cloud = cloud
        self.check = check
        self.changes: list[str] = []
        self.warnings: list[Problem] = []
        self.has_old_grants = False  # Whether a role that is to go from an old project was seen.
        self._bodies: dict[str, dict[str, Any]] = {}

    @property
    def api(self) -> Any:
        return self.cloud.identity

    def change(self, description: str, make: Callable[[], Any]) -> Any:
        self.changes.append(description)
        return None if self.check else make()

    def find(self, kind: str, name: str) -> Any:
        scope = {} if kind == "role" else {"domain_id": DOMAIN}
        reply = self.api.get(f"/{kind}s", params={"name": name, **scope}, raise_exc=True)
        return next((self._kept(kind, body) for body in reply.json()[f"{kind}s"]), None)

    def get(self, kind: str, id: str) -> Any:
        return self._kept(kind, self.api.get(f"/{kind}s/{id}", raise_exc=True).json()[kind])

    def _kept(self, kind: str, body: dict[str, Any]) -> Any:
        self._bodies[body["id"]] = body
        return KINDS[kind].existing(**body)

    def ensure(self, kind: str, name: str, purpose: str) -> Any:
        """Finds or makes it. None only with ``check``, for one that would be made."""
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

    def remove_role(self, name: str) -> None:
        """Deletes it unless another region's Kerbside has it. With ``check`` our grants remain."""
        role = None if self.check else self.find("role", name)
        if role and is_ours(role) and next(self.api.role_assignments(role_id=role.id), None):
            what, fix = "it stays, because someone else has it", "delete it once nobody does"
            self.warnings.append(Problem(what, f"the role {name}", fix))
        else:
            self.remove_if_ours("role", name)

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

    def grants(self, kind: str, holder: Any) -> Grants:
        """Lists its own roles on the default domain's projects, which no list_limit cuts short."""
        query = {f"{kind}_id": holder.id} if holder else None
        listed = self.api.role_assignments(include_names=True, **query) if query else []
        return {
            (each.role["name"].lower(), on["name"].lower()): (each.role["id"], on["id"])
            for each in listed
            if (on := each.scope.get("project"))
            and on["domain"]["id"] == DOMAIN
            and "OS-INHERIT:inherited_to" not in each.scope
        }

    def grant(self, kind: str, holder: Any, role: Any, project: Any, description: str) -> None:
        has_role = getattr(self.api, f"validate_{kind}_has_project_role")
        if not (holder and role and project and has_role(project, holder, role)):
            self.change(
                description,
                lambda: self.api.put(_path(kind, holder.id, role.id, project.id), raise_exc=True),
            )

    def revoke(self, kind: str, holder: Any, role: str, project: str, held: Grants) -> None:
        if ids := held.get((role.lower(), project)):
            take = partial(self.api.delete, _path(kind, holder.id, *ids), raise_exc=True)
            self.change(f"take the role {role} from {holder.name} on {project}", take)

    def leave(self, kind: str, holder: Any, roles: Iterable[str], old: str) -> None:
        """Takes roles off the old project, once and only if they are on our own."""
        if self.has_moved(kind, holder):
            return
        held, names = self.grants(kind, holder), list(roles)
        if names and all((name.lower(), OWN) in held for name in names):
            for name in names:
                self.revoke(kind, holder, name, old, held)
            self.set_moved(kind, holder, True)

    def has_moved(self, kind: str, holder: Any) -> bool:
        return bool(self.note(kind, holder, MOVED))

    def set_moved(self, kind: str, holder: Any, moved: bool) -> None:
        if moved != self.has_moved(kind, holder):
            self.set_note(kind, holder, MOVED, moved)

    def note(self, kind: str, holder: Any, field: str) -> Any:
        return self._body(kind, holder).get(field)

    def recorded(self, kind: str, holder: Any) -> list[str]:
        return list(self.note(kind, holder, GIVEN) or [])

    def record(self, kind: str, holder: Any, given: list[str]) -> None:
        self.set_note(kind, holder, GIVEN, given)

    def _body(self, kind: str, holder: Any) -> dict[str, Any]:
        if holder.id not in self._bodies:
            self.get(kind, holder.id)
        return self._bodies[holder.id]

    def set_note(self, kind: str, holder: Any, field: str, value: Any) -> None:
        self._body(kind, holder)[field] = value
        if not self.check:
            self.api.patch(f"/{kind}s/{holder.id}", json={kind: {field: value}}, raise_exc=True)


def _path(kind: str, holder_id: str, role_id: str, project_id: str) -> str:
    """Gives a grant's path. openstacksdk's own calls answer a refusal with False, and no reason."""
    return f"/projects/{project_id}/{kind}s/{holder_id}/roles/{role_id}"


def is_ours(resource: Any) -> bool:
    return str(resource.description).startswith(OURS)
