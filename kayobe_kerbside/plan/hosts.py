"""Which hosts play which part, and their addresses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, truncated_list
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla

NOVNC, HTML5, SERIAL = "nova-novncproxy", "nova-spicehtml5proxy", "nova-serialproxy"
_PROXIES = (NOVNC, HTML5)
_MONITORS = ("prometheus-server", "prometheus-blackbox-exporter")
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
    console_proxies: list[str]  # Those of Nova's that dial a guest's display.
    dashboards: list[str] = field(default_factory=list)  # Those that are to have the button.
    # Each of Nova's proxies that the site has chosen, which all go round Kerbside -> its hosts.
    ways_round: dict[str, list[str]] = field(default_factory=dict)
    has_foreign_balancer: bool = False  # One that only Kolla's inventory has.


def groups(site: Site, settings: Settings, kolla: Kolla) -> HostGroups:
    """Sorts the hosts by Kolla's groups. The hooks can't reach one that only Kolla knows."""
    overcloud = set(site.members("overcloud"))

    def known(hosts: list[str]) -> list[str]:
        return [host for host in dict.fromkeys(hosts) if host in overcloud]

    def running(role: str, services: Sequence[str], *groups: str) -> list[str]:
        among = kolla.members(*groups)
        return known([h for name in services for h in kolla.on(role=role).running(name, among)])

    computes = known(kolla.members("compute"))
    chosen = set(site.members("kerbside-hypervisors") or computes)
    patched = known(kolla.members("kerbside_proxy") or kolla.members("vdiproxy"))
    nodes = patched if patched and settings.mode == "kolla" else site.members("kerbside")
    nodes = nodes or site.members("controllers")
    monitors = running("prometheus", _MONITORS, "all") if kolla.flag("enable_prometheus") else []
    has_button = settings.horizon_button and kolla.flag("enable_horizon")
    wanted = (NOVNC, SERIAL, HTML5) if nova.keeps_html5(kolla) else (NOVNC, SERIAL)
    proxies = {name: running("nova-cell", [name], name, "nova-conductor") for name in wanted}
    return HostGroups(
        nodes=[] if settings.mode == "external" else nodes,
        hypervisors=[host for host in computes if host in chosen],
        other_hypervisors=[host for host in computes if host not in chosen],
        balancers=known(kolla.members("loadbalancer")),
        monitors=monitors,
        console_proxies=known([host for name in _PROXIES for host in proxies.get(name, ())]),
        dashboards=known(kolla.members("horizon")) if has_button else [],
        ways_round={name: hosts for name, hosts in proxies.items() if hosts},
        has_foreign_balancer=not overcloud.issuperset(kolla.members("loadbalancer")),
    )


def warnings(site: Site, kolla: Kolla) -> Iterator[Problem]:
    overcloud = set(site.members("overcloud"))
    for group in ("compute", "loadbalancer", *_PROXIES):
        if strangers := [host for host in kolla.members(group) if host not in overcloud]:
            what = (
                f"the mixin's rules and checks leave out {truncated_list(strangers)}, unknown to"
                " Kayobe"
            )
            yield Problem(what, f"Kolla's group {group}", "add it to Kayobe's group overcloud")


def describe(site: Site, kolla: Kolla | None = None) -> dict[str, Host]:
    @cache
    def addresses(network: str) -> dict[str, str]:
        """Reads a network's table once for all hosts, since it is as long as the cloud is large."""
        return site.get(f"{network}_ips") or {}

    def on(host: str, network: str) -> Interface:
        address = addresses(network).get(host) or (site.get(f"{network}_ips", host) or {}).get(host)
        interface, zone = (
            values.text(site.get(f"{network}_{name}", host)) for name in ("interface", "zone")
        )
        return Interface(values.network(address) if address else "", interface, zone)

    def network_of(host: str, kind: str) -> str:
        return values.text(site.get(f"{kind}_net_name", host))

    def api_network(host: str) -> str:
        """The internal one, unless the site has moved Kolla's APIs to another interface."""
        usual = network_of(host, "internal")
        if not (kolla and _api_moved_in(kolla, host)):
            return usual
        wanted = kolla.on([host]).maybe("api_interface", values.text)
        networks = usual, *(site.get("network_interfaces", host) or ())
        return next((name for name in networks if on(host, name).interface == wanted), "")

    return {
        host: Host(
            on(host, api_network(host)),
            on(host, network_of(host, "public")),
            site.get("container_engine", host) or "docker",
        )
        for host in site.members("overcloud")
    }


def _api_moved_in(kolla: Kolla, host: str) -> str:
    """The file in which the site sets ``api_interface`` over Kayobe's, if it does."""
    if "api_interface" not in kolla.layers.by_site:
        return ""
    where = kolla.on([host]).where("api_interface")
    return "" if where == "kolla_api_interface" else where


def _without_address(
    groups: HostGroups, hosts: dict[str, Host], kolla: Kolla | None
) -> Iterator[Problem]:
    dialled = (
        groups.nodes,
        groups.hypervisors,
        groups.balancers,
        groups.monitors,
        groups.console_proxies,
    )
    lacking = [
        h
        for h in dict.fromkeys(chain(*dialled, groups.dashboards))
        if h in hosts and not hosts[h].address
    ]
    moved = {host: _api_moved_in(kolla, host) if kolla else "" for host in lacking}
    for where in filter(None, dict.fromkeys(moved.values())):
        lost = truncated_list([host for host in moved if moved[host] == where])
        what = f"the mixin can't tell the address of {lost} on this api_interface"
        yield Problem(what, where, "name, in plain text, the interface of one of Kayobe's networks")
    if nameless := [host for host in groups.nodes if moved.get(host) == ""]:
        what = f"{truncated_list(nameless)} has no address on the internal network"
        fix = "run kayobe overcloud host configure, or add it there"
        yield Problem(what, "network-allocation.yml", fix)


def problems(
    site: Site,
    settings: Settings,
    groups: HostGroups,
    hosts: dict[str, Host],
    kolla: Kolla | None = None,
) -> Iterator[Problem]:
    if outside := [host for host in groups.nodes if host not in hosts]:
        yield Problem(
            f"{truncated_list(outside)} is not in the overcloud",
            "group kerbside",
            "add it to the group overcloud",
        )
    if not groups.nodes and settings.mode != "external":
        yield Problem(
            "it is empty, and there are no controllers", "group kerbside", "add a host to it"
        )
    yield from _without_address(groups, hosts, kolla)
    where = "group kerbside-hypervisors"
    if strays := sorted(set(site.members("kerbside-hypervisors")) - set(groups.hypervisors)):
        yield Problem(
            f"{truncated_list(strays)} is not a hypervisor", where, "take it out of the group"
        )
    if groups.other_hypervisors and not settings.keep_novnc:
        what = (
            f"it leaves out {truncated_list(groups.other_hypervisors)}, which would have no console"
        )
        yield Problem(what, where, "set kerbside_keep_novnc: true, or empty the group")
    if groups.other_hypervisors and site.get(INI_STRATEGY) == "merge_configs":
        what = "merge_configs can't carry the condition that limits SPICE to some hypervisors"
        yield Problem(what, INI_STRATEGY, "leave it at concat, or empty kerbside-hypervisors")
    if settings.validate_from not in ("localhost", *site.members("all")):
        what = f"'{settings.validate_from}' is not in the inventory"
        yield Problem(what, "kerbside_validate_from", "name an inventory host, or localhost")
