"""Finds an instance's name and project, which Nova's answer about a console token leaves out."""

from __future__ import annotations

from typing import Any

from keystoneauth1 import adapter, exceptions
from keystoneauth1.identity import v3

from . import clouds

_LOGIN = ("username", "password", "project_name", "user_domain_id", "project_domain_id")
_sessions: dict[tuple[Any, ...], Any] = {}


def of_instance(source_name: str, instance: str) -> dict[str, str]:
    """As the source's account. Only a list shows it an instance of another project."""
    source = next(each for each in clouds.sources() if each["source"] == source_name)
    query = {"all_tenants": 1, "uuid": instance, "limit": 1}
    listed = _api(source, "compute").get("/servers/detail", params=query).json()["servers"]
    # Nova drops in silence a filter that its policy doesn't allow.
    if not (server := next((each for each in listed if each["id"] == instance), None)):
        return {}
    names = {"server_name": server["name"], "project_id": server["tenant_id"]}
    try:
        reply = _api(source, "identity", version="3").get(f"/projects/{server['tenant_id']}")
    except exceptions.ClientException:  # Another region's Keystone may lack our rule.
        return names
    return names | {"project_name": reply.json()["project"]["name"]}


def _api(source: dict[str, Any], service: str, version: str | None = None) -> adapter.Adapter:
    """On a login that is kept, since Keystone takes a quarter of a second to check a password."""
    login, verify = {key: source[key] for key in _LOGIN}, source.get("verify", True)
    key = source["url"], verify, *login.values()
    if key not in _sessions:
        _sessions[key] = clouds.session(v3.Password(auth_url=source["url"], **login), verify)
    return adapter.Adapter(
        _sessions[key],
        service_type=service,
        interface=source.get("interface", "internal"),
        region_name=source.get("region_name"),
        version=version,
    )
