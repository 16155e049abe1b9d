"""Finds an instance's name and project, which Nova's answer about a console token leaves out."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from keystoneauth1 import adapter, exceptions

from . import clouds
from .keystone import Keystone


def of_instance(source: Mapping[str, Any], instance: str) -> dict[str, str]:
    """As the source's account. Only a list shows it an instance of another project."""
    nova = adapter.Adapter(
        clouds.as_account(source),
        service_type="compute",
        interface=source.get("interface", "internal"),
        region_name=source.get("region_name"),
    )
    query = {"all_tenants": 1, "uuid": instance, "limit": 1}
    listed = nova.get("/servers/detail", params=query).json()["servers"]
    # Nova drops in silence a filter that its policy doesn't allow.
    if not (server := next((each for each in listed if each["id"] == instance), None)):
        return {}
    names = {"server_name": server["name"], "project_id": server["tenant_id"]}
    # Another region's Keystone may lack our rule, and an instance can outlive its project.
    with suppress(exceptions.Forbidden, exceptions.NotFound):
        names["project_name"] = Keystone(source).project_name(server["tenant_id"])
    return names
