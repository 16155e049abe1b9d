"""Plain requests to Nova and Placement, each at a microversion that is written down here.

openstacksdk's resources take milliseconds each to build, which is too slow for every instance of
a large cloud, and its older releases lack Placement's calls.
"""

from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

from openstack import exceptions
from openstack.connection import Connection

# A page of a thousand instances takes a busy Nova far longer than any other call.
SECONDS = 120


class Service:
    def __init__(self, proxy: Any, microversion: str) -> None:
        self._proxy, self._microversion = proxy, microversion

    def call(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        reply = self._proxy.request(
            path,
            method,
            json=body,
            params=query,
            headers={"Accept": "application/json"},
            microversion=self._microversion,
            timeout=SECONDS,
        )
        exceptions.raise_from_response(reply)
        return reply.json() if reply.content else None

    def get(self, path: str, **query: str) -> Any:
        return self.call("GET", path, **query)

    def pages(self, path: str, key: str, **query: str) -> Iterator[Any]:
        """Takes only the marker from each link, whose address is often wrong behind a proxy."""
        while True:
            page = self.get(path, **query)
            yield from page[key]
            links = {link["rel"]: link["href"] for link in page.get(f"{key}_links", [])}
            if "next" not in links:
                return
            [query["marker"]] = parse_qs(urlsplit(links["next"]).query)["marker"]


def nova(cloud: Connection) -> Service:
    """2.69 lists instances whose cell is down, 2.86 checks extra specs, and 2.88 may dial hosts."""
    return Service(cloud.compute, "2.86")


def placement(cloud: Connection) -> Service:
    """1.19 guards a provider's aggregates with its generation."""
    return Service(cloud.placement, "1.19")
