"""The calls that change the cloud."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.plan.pools import trait_of
from kayobe_kerbside.pools import rest
from kayobe_kerbside.pools.model import AGGREGATE_PREFIX, Shape, State
from kayobe_kerbside.pools.read import DESCRIPTION

# Every instance that is placed on a host moves its provider's generation on.
TRIES = 10


class Writer:
    """Takes names, since a change is decided on before what it needs has an id."""

    def __init__(self, cloud: Connection, state: State) -> None:
        self._compute: Any = cloud.compute
        self._nova, self._placement = rest.nova(cloud), rest.placement(cloud)
        self._aggregates = {trait_of(a.pool): (a.id, a.uuid) for a in state.aggregates if a.pool}
        self._flavors = {flavor.shape.name: flavor.id for flavor in state.flavors if flavor.pool}

    def create_aggregate(self, pool: str) -> None:
        body = {"aggregate": {"name": AGGREGATE_PREFIX + pool}}
        made = self._nova.call("POST", "/os-aggregates", body)["aggregate"]
        self._aggregates[trait_of(pool)] = made["id"], made["uuid"]

    def delete_aggregate(self, pool: str) -> None:
        self._nova.call("DELETE", self._aggregate(pool))

    def set_metadata(self, pool: str, metadata: Mapping[str, str | None]) -> None:
        """Sets these keys, or removes one for None. Keys that aren't named stay."""
        body = {"set_metadata": {"metadata": metadata}}
        self._nova.call("POST", f"{self._aggregate(pool)}/action", body)

    def set_host(self, pool: str, host: str, present: bool) -> None:
        body = {"add_host" if present else "remove_host": {"host": host}}
        self._nova.call("POST", f"{self._aggregate(pool)}/action", body)

    def set_trait(self, pool: str, present: bool) -> None:
        self._placement.call("PUT" if present else "DELETE", f"/traits/{trait_of(pool)}")

    def set_provider_trait(self, pool: str, provider: str, present: bool) -> None:
        self._edit_provider(provider, "traits", trait_of(pool), present)

    def set_provider_aggregate(self, pool: str, provider: str, present: bool) -> None:
        self._edit_provider(provider, "aggregates", self._aggregates[trait_of(pool)][1], present)

    def create_flavor(self, pool: str, shape: Shape) -> None:
        """Makes it with no project's access, so that none can use it before it has its trait."""
        flavor = self._compute.create_flavor(
            name=shape.name,
            vcpus=shape.vcpus,
            ram=shape.ram,
            disk=shape.disk,
            description=DESCRIPTION + pool,
            is_public=False,
        )
        self._flavors[shape.name] = flavor.id
        # The SDK's own call has the microversion 2.61, at which Nova would take a misspelt spec.
        specs = {"extra_specs": shape.extra_specs}
        self._nova.call("POST", f"/flavors/{flavor.id}/os-extra_specs", specs)

    def delete_flavor(self, name: str) -> None:
        self._compute.delete_flavor(self._flavors[name])

    def set_access(self, name: str, project: str, present: bool) -> None:
        compute = self._compute
        change = (
            compute.flavor_add_tenant_access if present else compute.flavor_remove_tenant_access
        )
        change(self._flavors[name], project)

    def _aggregate(self, pool: str) -> str:
        return f"/os-aggregates/{self._aggregates[trait_of(pool)][0]}"

    def _edit_provider(self, provider: str, kind: str, item: str, present: bool) -> None:
        """Replaces a whole list. The generation that we send back guards the rest of it."""
        path = f"/resource_providers/{provider}/{kind}"

        def edit() -> None:
            body = self._placement.get(path)
            if (item in body[kind]) != present:
                self._placement.call("PUT", path, body | {kind: sorted({*body[kind]} ^ {item})})

        _despite_conflicts(edit)


def _despite_conflicts(attempt: Callable[[], None]) -> None:
    for _ in range(TRIES - 1):
        with suppress(exceptions.ConflictException):
            return attempt()
    return attempt()
