"""Our own project, whose quotas are all zero, so that a role on it has power over nothing."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from openstack import exceptions

from kayobe_kerbside.api import errors
from kayobe_kerbside.api.login import ERRORS
from kayobe_kerbside.keystone.client import Keystone, is_ours
from kayobe_kerbside.plan.projects import OWN
from kayobe_kerbside.problems import Problem, Refused

# Service type -> the path of its quotas, and their key.
QUOTAS = {
    "compute": ("/os-quota-sets", "quota_set"),
    "block-storage": ("/os-quota-sets", "quota_set"),
    "network": ("/quotas", "quota"),
}


def find(keystone: Keystone) -> Any:
    if (found := keystone.find("project", OWN)) and not is_ours(found):
        what = (
            f"the mixin didn't make the project {OWN}, and would give Kerbside's roles on it and"
            " set its quotas to zero"
        )
        raise Refused(Problem(what, "Keystone", "rename that project"))
    return found


def ensure(keystone: Keystone) -> Any:
    """Finds or makes it, and closes its quotas. None with ``check``, for one that would be made."""
    project = find(keystone) or keystone.ensure(
        "project", OWN, "carries Kerbside's roles, and must hold nothing"
    )
    if not project:
        return None
    if not project.is_enabled:
        enable = partial(keystone.api.update_project, project, is_enabled=True)
        keystone.change(f"enable the project {OWN}", enable)
    done = []
    for name, close in still_open(keystone, project).items():
        try:
            keystone.change(f"set the {name} of {OWN} to zero", close)
            done.append(name)
        except ERRORS as error:  # Consoles don't depend on it, and that service may be down.
            keystone.changes.pop()
            what = f"its {name} can't be set to zero: {errors.explain(error)}"
            fix = "run kerbside-account.yml again once that service answers"
            keystone.warnings.append(Problem(what, f"the project {OWN}", fix))
    if done:
        keystone.record("project", project, [*keystone.recorded("project", project), *done])
    return project


def still_open(keystone: Keystone, project: Any) -> dict[str, Callable[[], None]]:
    """The project records what is done, so only a service that the cloud has gained is asked."""
    region = keystone.cloud.config.get_region_name()
    wanted: dict[str, Callable[[], None]] = {
        f"{kind} quota{_in(region)}": partial(_zero_quota, keystone.cloud, kind, project)
        for kind in _services(keystone.cloud)
    }
    # A service that uses unified limits takes no notice of its own quotas.
    for limit in keystone.api.registered_limits():
        name = f"limit {limit.resource_name} (service {limit.service_id})"
        wanted[name + _in(limit.region_id)] = partial(set_limit, keystone.api, limit, project.id, 0)
    done = keystone.recorded("project", project)
    return {name: close for name, close in wanted.items() if name not in done}


def _in(region: str | None) -> str:
    return f" in {region}" if region else ""


def _services(cloud: Any) -> list[str]:
    catalog = cloud.session.auth.get_access(cloud.session).service_catalog
    where = {
        "interface": cloud.config.get_interface(),
        "region_name": cloud.config.get_region_name() or None,
    }
    return [kind for kind in QUOTAS if catalog.get_urls(service_type=kind, **where)]


def _quotas(cloud: Any, kind: str, project: Any) -> tuple[Any, str]:
    return getattr(cloud, kind.replace("-", "_")), f"{QUOTAS[kind][0]}/{project.id}"


def _zero_quota(cloud: Any, kind: str, project: Any) -> None:
    """Which quotas there are depends on the service's plugins, and it refuses any other."""
    (api, path), key = _quotas(cloud, kind, project), QUOTAS[kind][1]
    current = api.get(path, raise_exc=True).json()[key]
    zeros = {name: 0 for name, value in current.items() if isinstance(value, int)}
    if kind == "network":  # Merely listing security groups makes one, which would bar a zero.
        zeros["force"] = True
    api.put(path, json={key: zeros}, raise_exc=True)


def remove(keystone: Keystone) -> None:
    project = keystone.find("project", OWN)
    if not (project and is_ours(project)):
        return
    # With check, our own roles are still on it.
    if not keystone.check and next(
        keystone.api.role_assignments(scope_project_id=project.id), None
    ):
        what = "it stays, because someone else still has a role on it"
        fix = "delete it once no other Kerbside uses it"
        keystone.warnings.append(Problem(what, f"the project {OWN}", fix))
        return

    def delete() -> None:
        for kind in _services(keystone.cloud):
            with suppress(*ERRORS):  # A quota that outlives its project does no harm.
                api, path = _quotas(keystone.cloud, kind, project)
                api.delete(path)
        keystone.api.delete_project(project)

    keystone.change(f"delete the project {OWN}", delete)


def set_limit(identity: Any, default: Any, project_id: str, amount: int) -> None:
    """Overrides a registered limit. One that the project has already stands."""
    region = {"region_id": default.region_id} if default.region_id else {}
    with suppress(exceptions.ConflictException):
        identity.create_limit(
            project_id=project_id, service_id=default.service_id,
            resource_name=default.resource_name, resource_limit=amount, **region,
        )  # fmt: skip
