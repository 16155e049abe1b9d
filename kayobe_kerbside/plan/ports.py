"""Where our ports, or the firewall's rows, would get in the way of the rest of the cloud."""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_address, ip_network

from kayobe_kerbside.plan import firewall, patched, taken
from kayobe_kerbside.plan.door import URL, Door
from kayobe_kerbside.plan.hosts import Host, HostGroups
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.plan.taken import Owner
from kayobe_kerbside.problems import Problem, truncated_list
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla


def port_clashes(
    site: Site,
    settings: Settings,
    door: Door,
    groups: HostGroups,
    kolla: Kolla,
    rows: Sequence[firewall.Row] = (),
    hosts: Mapping[str, Host] | None = None,
) -> Iterator[Problem]:
    owners = taken.ports(kolla)
    control_plane = {*site.members("controllers"), *groups.balancers, *groups.monitors}
    # A large hypervisor needs a range that runs past ProxySQL's port, which it doesn't have.
    dedicated = {*groups.hypervisors} - control_plane - {*groups.console_proxies}

    def on(names: Sequence[str]) -> dict[int, Owner]:
        only_hypervisors = dedicated.issuperset(names)
        return {
            p: owner for p, owner in owners.items() if owner.on_hypervisors or not only_hypervisors
        }

    first, last = settings.console_ports
    if inside := _within(on(groups.hypervisors), [(first, last)]):
        what = f"the firewall would close {_listed(inside)}"
        yield Problem(what, "kerbside_console_ports", "choose a range that leaves them out")
    ours = list(_of_ours(settings, door, {} if settings.mode == "external" else owners))
    yield from ours
    for row in (row for row in rows if row.close and not (inside or ours)):
        ssh = site.get("ansible_port", row.hosts[0])
        there = on(row.hosts) | ({int(ssh): taken.SSH} if str(ssh).isdecimal() else {})
        yield from _cut_off(row, _within(there, [*map(values.ports, row.ports)]), hosts or {})


def _within(owners: Mapping[int, Owner], ranges: Sequence[values.Ports]) -> dict[int, Owner]:
    return {port: owners[port] for port in sorted(owners) if any(a <= port <= b for a, b in ranges)}


def _listed(owners: Mapping[int, Owner]) -> str:
    return truncated_list((f"port {port} of {owner}" for port, owner in owners.items()), 3)


def _cut_off(
    row: firewall.Row, closed: Mapping[int, Owner], hosts: Mapping[str, Host]
) -> Iterator[Problem]:
    """Finds whom a row shuts out. Only Prometheus needs exporters, and SSH may come from anyone."""
    vital = {port: owner for port, owner in closed.items() if "prometheus" not in owner.variable}
    sources = list(map(ip_network, row.sources)) if vital else []
    addresses = (ip_address(host.address) for host in hosts.values() if host.address)
    if all(any(address in source for source in sources) for address in addresses):
        vital = {port: owner for port, owner in vital.items() if owner is taken.SSH}
    if vital:
        what = (
            f"the row '{row.name}' would close {_listed(vital)}, which the cloud can't do without"
        )
        yield Problem(what, firewall.FILE, "take that port out of the row, or set close: false")


def _of_ours(settings: Settings, door: Door, owners: Mapping[int, Owner]) -> Iterator[Problem]:
    first, last = settings.console_ports
    public = {
        "kerbside_api_port": settings.api_port,
        "kerbside_secure_port": settings.secure_port,
        "kerbside_insecure_port": settings.insecure_port,
    }
    ours = [*public.items(), ("kerbside_metrics_port", settings.metrics_port)]
    ours += (pair for pair in zip(public, door.node_ports, strict=True) if pair not in ours)
    if door.port != settings.api_port and not door.shared:
        ours.append((URL, door.port))
    if settings.mode == "kolla":
        ours = [(patched.port_variable(name), port) for name, port in ours]
    held = {port: str(owner) for port, owner in owners.items()}
    for name, port in ours:
        is_haproxys = door.balanced and name != "kerbside_metrics_port"
        if port in held:
            yield Problem(f"port {port} is also that of {held[port]}", name, "choose another port")
        elif first <= port <= last and settings.mode != "external":
            what = f"port {port} is one of QEMU's, in kerbside_console_ports"
            yield Problem(what, name, "choose another port")
        elif port < 1024 and settings.mode == "managed" and not is_haproxys:
            what = f"Kerbside isn't root, so it can't listen on {port}"
            yield Problem(what, name, "choose one above 1023")
        held[port] = name
