"""The API of sessions, as the caller finds it in the catalog."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from keystoneauth1 import exceptions
from keystoneauth1.adapter import Adapter
from osc_lib.exceptions import CommandError

from kayobe_kerbside.common.handout import LOG_IN_AGAIN
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.common.sessions import NODES, PATH, REFUSALS, SERVICE_TYPE

SECONDS = 20
PAGE = 1000

Json = dict[str, Any]


class ApiError(CommandError):
    """In whole sentences for a user."""


class ApiDenied(ApiError):
    """Asking again with the same login would get the same answer."""


class ApiBusy(ApiError):
    """The front door answers, and asks for less."""


class Sessions:
    def __init__(self, cloud: Any) -> None:
        self._api = Adapter(
            cloud.session,
            service_type=SERVICE_TYPE,
            interface=cloud.config.get_interface(),
            region_name=cloud.config.get_region_name() or None,
        )

    def serves(self, url: str) -> bool:
        """Whether the catalog vouches for this URL, so that it may be given a Keystone token."""
        try:
            return url.startswith(f"{self._api.get_endpoint(interface='public')}/")
        except exceptions.ClientException:
            return False

    def each(self, most: int | None, **query: object) -> Iterator[Json]:
        """The newest first."""
        return self._pages(PATH, "sessions", most, query)

    def refusals(self, most: int | None, **query: object) -> Iterator[Json]:
        return self._pages(REFUSALS, "refusals", most, query)

    def show(self, id: str) -> Json:
        return self._ask("GET", f"{PATH}/{quote(id, safe='')}")

    def close(self, **which: object) -> Json:
        return self._ask("POST", f"{PATH}/close", json=which)

    def nodes(self) -> list[Json]:
        return list(self._ask("GET", NODES)["nodes"])

    def _pages(self, path: str, key: str, most: int | None, query: Json) -> Iterator[Json]:
        while most is None or most > 0:
            page = self._ask("GET", path, params=query | {"limit": min(most or PAGE, PAGE)})
            yield from page[key]
            if not page["next_marker"]:
                return
            query["marker"] = page["next_marker"]
            most = most and most - len(page[key])

    def _ask(self, method: str, path: str, **options: Any) -> Json:
        try:
            reply = self._api.request(
                path, method, raise_exc=False, timeout=SECONDS, redirect=False, **options
            )
        except exceptions.Unauthorized:
            raise ApiDenied(LOG_IN_AGAIN) from None
        except exceptions.CatalogException:
            raise ApiError(f"This cloud's catalog has no {SERVICE_TYPE} in this region.") from None
        except exceptions.ClientException as error:
            raise ApiError(f"The cloud doesn't answer: {one_line(str(error))}") from None
        try:
            body = dict(reply.json())
            if reply.ok:
                return body
            said = one_line(body["error"]["message"], limit=1000)
        except (ValueError, KeyError, TypeError):  # HAProxy's own page, or an earlier release's.
            said = "The cloud's desktop service gave no answer. Try again in a minute."
        kind = {401: ApiDenied, 403: ApiDenied, 429: ApiBusy, 503: ApiBusy}.get(
            reply.status_code, ApiError
        )
        raise kind(f"{said} (HTTP {reply.status_code})")
