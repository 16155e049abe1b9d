"""Which hosts play which part, and their addresses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, some
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla

INI_STRATEGY = "kolla_openstack_custom_config_ini_merge_strategy_default"


@dataclass(frozen=True)
class Interface:
    """A host's place on one network. Any of it may be unset."""

    address: str
    interface: str
    zone: str


@dataclass(frozen=True)
class Host:
    internal: Interface
    public: Interface
    engine: str

    @property
    def address(self) -> str:
        return self.internal.address


@dataclass(frozen=True)
class HostGroups:
    nodes: list[str]
    hypervisors: list[str]  # Those with SPICE.
    other_hypervisors: list[str]
    balancers: list[str]
    monitors: list[str]
    console_proxies: list[str]


def parts(site: Site, settings: Settings, kolla: Kolla) -> HostGroups:
    group_map = site.get("kolla_overcloud_inventory_top_level_group_map") or {}

    def kolla_group(name: str) -> list[str]:
        return site.members(*group_map.get(name, {}).get("groups", []))

    computes = kolla_group("compute")
    chosen = set(site.members("kerbside-hypervisors") or computes)
    patched = kolla_group("kerbside_proxy") or kolla_group("vdiproxy")
    nodes = patched if patched and settings.mode == "kolla" else site.members("kerbside")
    nodes = nodes or site.members("controllers")
    proxies = kolla_group("cell-control") or kolla_group("control")
    has_proxies = settings.keep_novnc or kolla.flag("nova_spice_html5")
    return HostGroups(
        nodes=[] if settings.mode == "external" else nodes,
        hypervisors=[host for host in computes if host in chosen],
        other_hypervisors=[host for host in computes if host not in chosen],
        balancers=kolla_group("network"),
        monitors=kolla_group("monitoring") if kolla.flag("enable_prometheus") else [],
        console_proxies=proxies if has_proxies else [],
    )


def describe(site: Site) -> dict[str, Host]:
    @cache
    def addresses(network: str) -> dict[str, str]:
        """Read once for all hosts: it is as long as the cloud is large."""
        return site.get(f"{network}_ips") or {}

    def leg(host: str, kind: str) -> Interface:
        network = values.text(site.get(f"{kind}_net_name", host))
        address = (addresses(network) or site.get(f"{network}_ips", host) or {}).get(host)
        interface, zone = (
            values.text(site.get(f"{network}_{name}", host)) for name in ("interface", "zone")
        )
        return Interface(values.network(address) if address else "", interface, zone)

    return {
        host: Host(
            leg(host, "internal"),
            leg(host, "public"),
            site.get("container_engine", host) or "docker",
        )
        for host in site.members("overcloud")
    }


def problems(
    site: Site, settings: Settings, parts: HostGroups, hosts: dict[str, Host]
) -> Iterator[Problem]:
    if outside := [host for host in parts.nodes if host not in hosts]:
        yield Problem(
            f"{some(outside)} is not in the overcloud",
            "group kerbside",
            "add it to the group overcloud",
        )
    if not parts.nodes and settings.mode != "external":
        yield Problem(
            "it is empty, and there are no controllers", "group kerbside", "add a host to it"
        )
    if nameless := [host for host in parts.nodes if host in hosts and not hosts[host].address]:
        what = f"{some(nameless)} has no address on the internal network"
        yield Problem(
            what, "network-allocation.yml", "run kayobe overcloud host configure, or add it there"
        )
    where = "group kerbside-hypervisors"
    if strays := sorted(set(site.members("kerbside-hypervisors")) - set(parts.hypervisors)):
        yield Problem(f"{some(strays)} is not a hypervisor", where, "take it out of the group")
    if parts.other_hypervisors and not settings.keep_novnc:
        what = f"it leaves out {some(parts.other_hypervisors)}, which would have no console"
        yield Problem(what, where, "set kerbside_keep_novnc: true, or empty the group")
    if parts.other_hypervisors and site.get(INI_STRATEGY) == "merge_configs":
        what = "merge_configs can't carry the condition that limits SPICE to some hypervisors"
        yield Problem(what, INI_STRATEGY, "leave it at concat, or empty kerbside-hypervisors")
    if settings.validate_from not in ("localhost", *site.members("all")):
        what = f"'{settings.validate_from}' is not in the inventory"
        yield Problem(what, "kerbside_validate_from", "name an inventory host, or localhost")
