"""Asks Nova whose a console token is, an instance's name and owner, and which have gone."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from keystoneauth1 import adapter, exceptions
from openstack.connection import Connection
from openstack.exceptions import NotFoundException, ServiceDiscoveryException

from . import clouds
from .keystone import KeystoneReader

_connections: dict[tuple[Any, ...], Connection] = {}


class Paused(Exception):
    """The instance is paused."""


def names_of(source: Mapping[str, Any], instance: str) -> dict[str, str]:
    """Finds them as the source's account, which only a list shows another project's instance."""
    query = {"all_tenants": 1, "uuid": instance, "limit": 1}
    listed = _nova(source).get("/servers/detail", params=query).json()["servers"]
    # Nova drops in silence a filter that its policy doesn't allow.
    if not (server := next((each for each in listed if each["id"] == instance), None)):
        return {}
    # Nova gives a paused instance's console, whose screen is frozen.
    if server["status"] == "PAUSED":
        raise Paused
    names = {
        "server_name": server["name"],
        "project_id": server["tenant_id"],
        "owner_id": server["user_id"],
    }
    # Another region's Keystone may lack our rule, and an instance can outlive its project.
    with suppress(exceptions.Forbidden, exceptions.NotFound):
        names["project_name"] = KeystoneReader(source).project_name(server["tenant_id"])
    return names


def deleted_since(source: Mapping[str, Any], seconds: float) -> set[str]:
    """Finds the instances of all projects that have been deleted since then."""
    since = f"{datetime.fromtimestamp(seconds, timezone.utc):%FT%TZ}"
    query, found = {"all_tenants": 1, "deleted": True, "changes-since": since}, set()
    while True:
        page = _nova(source).get("/servers/detail", params=query).json()
        found |= {each["id"] for each in page["servers"] if each["status"] == "DELETED"}
        if not page.get("servers_links"):
            return found
        query["marker"] = page["servers"][-1]["id"]


def _nova(source: Mapping[str, Any]) -> adapter.Adapter:
    return adapter.Adapter(
        clouds.as_account(source),
        service_type="compute",
        interface=source.get("interface", "internal"),
        region_name=source.get("region_name"),
    )


def look_up(token: str, session: Any, interface: str, region: str | None) -> Any:
    """Asks about a token on a login that is kept, where Kerbside would log in for each file."""
    key = session.auth.get_cache_id(), session.verify, interface, region
    if not (connection := _connections.get(key)):
        connection = Connection(session=session, interface=interface, region_name=region)
        connection = _connections.setdefault(key, connection)
    service = "Keystone"
    try:
        connection.session.get_token()  # It logs in again when the token is near its end.
        service = "Nova"
        return connection.compute.validate_console_auth_token(token)
    except NotFoundException:
        raise
    except Exception as error:
        _connections.pop(key, None)  # The catalog, or the account's roles, may have changed.
        if _is_outage(error):
            raise clouds.Unavailable(f"The API of {service} doesn't answer") from None
        raise


def _is_outage(error: Exception) -> bool:
    if isinstance(error, exceptions.SSLError):
        return False
    status = getattr(error, "status_code", None) or getattr(error, "http_status", None) or 0
    silent = (
        exceptions.ConnectionError,
        exceptions.DiscoveryFailure,
        ServiceDiscoveryException,
    )
    return status >= 500 or (isinstance(error, silent) and "SSL" not in str(error))
