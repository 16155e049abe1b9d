"""The API of sessions in Keystone's catalog, and the roles that its policy names."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from kayobe_kerbside.api.login import OURS
from kayobe_kerbside.common.sessions import DESKTOP_ROLE, SERVICE_TYPE
from kayobe_kerbside.keystone.client import Keystone, is_ours
from kayobe_kerbside.plan.projects import OWN
from kayobe_kerbside.plan.sessions import HELP_DESK

NAME = "kerbside"
# Our project records this, since the account may not list roles to see that it has been made.
HAS_DESKTOP_ROLE = f"role {DESKTOP_ROLE}"


def published(cloud: Any) -> dict[str, str]:
    """Gives each interface's URL, in the region of this login and as its own token says."""
    catalog = cloud.session.auth.get_access(cloud.session).service_catalog
    region = cloud.config.get_region_name() or None
    found = catalog.get_endpoints(service_type=SERVICE_TYPE, region_name=region, service_name=NAME)
    return {each["interface"]: each["url"] for each in found.get(SERVICE_TYPE, [])}


def ensure(keystone: Keystone, wanted: Mapping[str, str]) -> None:
    """Makes our endpoints those that are wanted. Another region's stay, with their service."""
    api, region = keystone.api, keystone.cloud.config.get_region_name()
    service = next(filter(is_ours, api.services(type=SERVICE_TYPE)), None)
    if wanted:
        keystone.ensure("role", HELP_DESK, "lists and closes any console session")
        _ensure_desktop_role(keystone)
        described = {"name": NAME, "description": f"{OURS}: console sessions"}
        create = partial(api.create_service, type=SERVICE_TYPE, **described)
        service = service or keystone.change(f"create the service {SERVICE_TYPE}", create)
    everywhere = list(api.endpoints(service_id=service.id)) if service else []
    here = [endpoint for endpoint in everywhere if endpoint.region_id == region]
    missing = dict(wanted)
    for endpoint in here:
        what = f"the {endpoint.interface} endpoint of {SERVICE_TYPE}"
        if not (url := missing.pop(endpoint.interface, "")):
            keystone.change(f"delete {what}", partial(api.delete_endpoint, endpoint))
        elif (endpoint.url, endpoint.is_enabled) != (url, True):
            update = partial(api.update_endpoint, endpoint, url=url, is_enabled=True)
            keystone.change(f"set {what} to {url}", update)
    for interface, url in missing.items():
        new = {"interface": interface, "url": url, "region_id": region}
        create = partial(api.create_endpoint, service_id=service and service.id, **new)
        keystone.change(f"create the {interface} endpoint of {SERVICE_TYPE}", create)
    if service and not wanted and here == everywhere:
        keystone.remove_role(HELP_DESK)
        keystone.remove_role(DESKTOP_ROLE)
        keystone.change(f"delete the service {SERVICE_TYPE}", partial(api.delete_service, service))


def _ensure_desktop_role(keystone: Keystone) -> None:
    keystone.ensure("role", DESKTOP_ROLE, "with reader, opens a project's desktops")
    own = keystone.find("project", OWN)
    if own and HAS_DESKTOP_ROLE not in (done := keystone.recorded("project", own)):
        keystone.record("project", own, [*done, HAS_DESKTOP_ROLE])
