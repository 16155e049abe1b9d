"""Reads the cloud. The calls grow with the pools and their flavors, not with hosts or instances."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.api.login import OURS, named
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.plan.pools import TRAIT_PREFIX
from kayobe_kerbside.pools import rest
from kayobe_kerbside.pools.model import Aggregate, Flavor, Hypervisor, Instance, Shape, State
from kayobe_kerbside.problems import collecting, refusing

# A flavor of ours has this description, and then the pool's name.
DESCRIPTION = f"{OURS} for the pool "


def state(cloud: Connection) -> State:
    placement, found = rest.placement(cloud), aggregates(cloud)

    def providers(**query: str) -> set[str]:
        listed = placement.get("/resource_providers", **query)["resource_providers"]
        return {provider["uuid"] for provider in listed}

    traits = placement.get("/traits", name=f"startswith:{TRAIT_PREFIX}")["traits"]
    return State(
        aggregates=found,
        flavors=_flavors(cloud.compute),
        hypervisors=hypervisors(cloud),
        with_trait={trait: providers(required=trait) for trait in traits},
        members={each.uuid: providers(member_of=each.uuid) for each in found if each.pool},
    )


def aggregates(cloud: Connection) -> list[Aggregate]:
    return [
        Aggregate(each["id"], each["uuid"], each["name"], set(each["hosts"]), each["metadata"])
        for each in rest.nova(cloud).get("/os-aggregates")["aggregates"]
    ]


def hypervisors(cloud: Connection) -> dict[str, Hypervisor]:
    """A compute node's id is its provider's too."""
    return {
        node["service"]["host"]: Hypervisor(node["id"], node["hypervisor_type"] == "ironic")
        for node in rest.nova(cloud).pages("/os-hypervisors/detail", "hypervisors")
    }


def compute_hosts(cloud: Connection) -> dict[str, bool]:
    """Whether each one's cell answers. No other list says for sure that a cell is down."""
    services = rest.nova(cloud).get("/os-services", binary="nova-compute")["services"]
    return {service["host"]: service["status"] != "UNKNOWN" for service in services}


def traits_on_hosts(cloud: Connection) -> set[str]:
    return set(rest.placement(cloud).get("/traits", associated="true")["traits"])


def instances(cloud: Connection, **filters: str) -> list[Instance]:
    """Lists them all. With a filter or a limit, Nova would leave out those whose cell is down."""
    servers = rest.nova(cloud).pages("/servers/detail", "servers", all_tenants="1", **filters)
    return list(map(_instance, servers))


def in_down_cells(cloud: Connection) -> list[Instance]:
    """Finds those that Nova names, which is only on the first page of an unfiltered list."""
    servers = rest.nova(cloud).get("/servers/detail", all_tenants="1")["servers"]
    return [_instance(server) for server in servers if not server.get("flavor")]


def _instance(server: dict[str, Any]) -> Instance:
    return Instance(
        id=server["id"],
        name=one_line(server.get("name", ""), limit=255),  # A tenant chose it.
        project=server["tenant_id"],
        host=server.get("OS-EXT-SRV-ATTR:host") or "",
        status=server["status"],
        flavor=_shape(server["flavor"]) if server.get("flavor") else None,
        created=_seconds(server["created"]),
        updated=_seconds(server.get("updated") or server["created"]),
    )


def project_ids(cloud: Any, references: Iterable[str], where: str) -> dict[str, str]:
    """The id for each name or id."""
    ids = {}
    with refusing() as problems:
        for reference in dict.fromkeys(references):
            with collecting(problems):
                ids[reference] = named("project", reference, cloud.identity.find_project, where).id
    return ids


def project_names(cloud: Any, ids: set[str]) -> dict[str, str]:
    """Finds the names. Keystone's list_limit may cut its list short, and offers no next page."""
    names = {each.id: each.name for each in cloud.identity.projects()} if ids else {}
    for id in ids - names.keys():
        with suppress(exceptions.NotFoundException):
            names[id] = cloud.identity.get_project(id).name
    return {id: one_line(name) for id, name in names.items()}


def _flavors(compute: Any) -> list[Flavor]:
    flavors = []
    for each in compute.flavors(is_public="none"):
        description = each.description or ""
        is_ours = description.startswith(DESCRIPTION) and not each.is_public
        access = compute.get_flavor_access(each) if is_ours else []
        pool = description.removeprefix(DESCRIPTION) if is_ours else ""
        shape = Shape(each.name, each.vcpus, each.ram, each.disk, each.extra_specs or {})
        flavors.append(
            Flavor(each.id, shape, each.is_public, pool, {a["tenant_id"] for a in access})
        )
    return flavors


def _shape(flavor: dict[str, Any]) -> Shape:
    size = flavor["vcpus"], flavor["ram"], flavor["disk"]
    return Shape(flavor["original_name"], *size, flavor.get("extra_specs", {}))


def _seconds(stamp: str) -> float:
    return datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S%z").timestamp()
