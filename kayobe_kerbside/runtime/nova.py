"""Asks Nova about a console token, on a login that is kept from one request to the next.

Keystone takes a quarter of a second to check a password, and Kerbside would log in for each file.
"""

from __future__ import annotations

from typing import Any

from keystoneauth1 import exceptions as keystone
from openstack import exceptions
from openstack.connection import Connection

_connections: dict[tuple[Any, ...], Connection] = {}


class Unavailable(Exception):
    """Kerbside puts this in its reply. The SDK's words for any error are "No … found"."""


def look_up(token: str, session: Any, interface: str, region: str | None) -> Any:
    key = session.auth.get_cache_id(), session.verify, interface, region
    if not (connection := _connections.get(key)):
        connection = Connection(session=session, interface=interface, region_name=region)
        connection = _connections.setdefault(key, connection)
    service = "Keystone"
    try:
        connection.session.get_token()  # It logs in again when the token is near its end.
        service = "Nova"
        return connection.compute.validate_console_auth_token(token)
    except exceptions.NotFoundException:
        raise
    except Exception as error:
        _connections.pop(key, None)  # The catalog, or the account's roles, may have changed.
        if _is_outage(error):
            raise Unavailable(f"The API of {service} doesn't answer") from None
        raise


def _is_outage(error: Exception) -> bool:
    if isinstance(error, keystone.SSLError):
        return False
    status = getattr(error, "status_code", None) or getattr(error, "http_status", None) or 0
    silent = (
        keystone.ConnectionError,
        keystone.DiscoveryFailure,
        exceptions.ServiceDiscoveryException,
    )
    return status >= 500 or (isinstance(error, silent) and "SSL" not in str(error))
