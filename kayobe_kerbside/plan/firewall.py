"""The firewall's table: ``firewalld.yml``, with its names turned into hosts and addresses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from kayobe_kerbside.plan.door import Door
from kayobe_kerbside.plan.hosts import Host, HostGroups
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, nearest, truncated_list
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site

FILE = "kolla/config/kerbside/firewalld.yml"
KEYS = ("to", "ports", "from", "close")
OPEN = "open"  # In place of a row, it drops the row on purpose.
ANYWHERE = ("0.0.0.0/0", "::/0")
names = values.listed(values.text)


@dataclass(frozen=True)
class Row:
    name: str
    hosts: list[str]
    network: str  # "internal" or "public": whose zone the rules go in.
    destination: str  # One address of those hosts, or empty for all.
    ports: list[str]
    sources: list[str]
    close: bool

    def covers(self, port: int) -> bool:
        return any(first <= port <= last for first, last in map(values.ports, self.ports))


class Table:
    def __init__(
        self, site: Site, settings: Settings, door: Door, groups: HostGroups, hosts: dict[str, Host]
    ) -> None:
        self.site, self.door, self.groups, self.hosts = site, door, groups, hosts
        self.settings = settings
        self.knows_balancers = door.balanced and not groups.has_foreign_balancer
        self.sets = {
            "nodes": groups.nodes,
            "hypervisors": groups.hypervisors,
            "balancers": groups.balancers,
            "monitors": groups.monitors,
            "console-proxies": groups.console_proxies,
            "dashboards": groups.dashboards,
        }
        self.networks = {"clients": settings.client_cidrs, "external": settings.external_addresses}
        self.ports = {
            "api": str(settings.api_port),
            "secure": str(settings.secure_port),
            "insecure": str(settings.insecure_port),
            "metrics": str(settings.metrics_port),
            "consoles": _range(settings.console_ports),
        }
        self.node_ports = dict(zip(self.ports, map(str, door.node_ports), strict=False))

    def rows(self, problems: list[Problem]) -> list[Row]:
        rows: list[Row] = []
        table, known = self.site.merged(FILE), len(problems)
        for name, entry in table.items():
            try:
                is_dropped = not entry or str(entry).lower() == OPEN
                rows += [] if is_dropped else self._rows(name, entry)
            except ValueError as expected:
                what = f"the row '{name}' can't be read"
                problems.append(Problem(what, FILE, f"give {expected}"))
        is_meant = self.settings.firewall == "site" or str(table.get("consoles")).lower() == OPEN
        if not is_meant and len(problems) == known:
            problems += self._open_consoles(rows)
        return [row for row in rows if row.hosts]

    def _open_consoles(self, rows: list[Row]) -> Iterator[Problem]:
        first, last = self.settings.console_ports
        closed = {
            host
            for row in rows
            if row.close and all(row.covers(port) for port in range(first, last + 1))
            for host in row.hosts
        }
        if exposed := [host for host in self.groups.hypervisors if host not in closed]:
            what = (
                f"no row closes the consoles on {truncated_list(exposed)}, which have no password"
            )
            fix = (
                "leave the row consoles as the mixin has it; or, if a firewall of the site's closes"
                " them, set kerbside_firewall: site"
            )
            yield Problem(what, FILE, fix)

    def _rows(self, name: str, entry: Any) -> Iterator[Row]:
        _check_keys(entry)
        target, close = values.text(entry["to"]), values.flag(entry.get("close", False))
        admitted = names(entry.get("from"))
        # Closing would cut off a load balancer whose address the mixin doesn't have.
        close &= self.knows_balancers or "balancers" not in admitted
        for hosts, network, destination in self._targets(target):
            sources = self._sources(admitted, network, destination)
            admits_everyone = sources == _of_family(ANYWHERE, destination)
            yield Row(
                name=name,
                hosts=hosts,
                network=network,
                destination=destination,
                ports=self._ports(names(entry["ports"]), network == "public", bool(destination)),
                sources=sources,
                close=close and not admits_everyone,
            )

    def _targets(self, target: str) -> Iterator[tuple[list[str], str, str]]:
        """The hosts, the network and the destination of each row that a target stands for."""
        if target != "front-door":
            yield self._members(target, "front-door"), "internal", ""
        elif self.groups.nodes:
            networks = {self.door.internal_vip: "internal", self.door.external_vip: "public"}
            for vip in filter(None, networks):
                yield self.groups.balancers, networks[vip], values.network(vip)

    def _ports(self, entries: list[str], public: bool, on_vip: bool) -> list[str]:
        ranges, named = set(), self.ports if on_vip else self.ports | self.node_ports
        for entry in entries:
            if public and entry == "api":
                # A shared front end's port carries every public API, so it is not ours to close.
                if not self.door.shared:
                    ranges.add(values.ports(self.door.port))
            elif entry in self.ports or entry[0].isdigit():
                ranges.add(values.ports(named.get(entry, entry)))
            else:
                raise ValueError(f"{nearest(entry, self.ports)} or a port in place of '{entry}'")
        return [_range(ports) for ports in sorted(ranges)]

    def _sources(self, entries: list[str], network: str, destination: str) -> list[str]:
        found = {source for entry in entries for source in self._addresses(entry, network)}
        everywhere = _of_family(ANYWHERE, destination)
        if found.issuperset(everywhere):
            return everywhere
        return _of_family(sorted(found - {""}), destination)

    def _addresses(self, entry: str, network: str) -> list[str]:
        if entry in self.networks:
            return self.networks[entry]
        is_named = entry in self.site.groups or entry in self.hosts
        if not is_named and (entry[0].isdigit() or ":" in entry):
            return [values.network(entry)]
        hosts = [self.hosts[name] for name in self._members(entry, *self.networks)]
        return [leg.address for host in hosts for leg in (host.internal, getattr(host, network))]

    def _members(self, name: str, *also_known: str) -> list[str]:
        if name in self.sets:
            return [host for host in self.sets[name] if host in self.hosts]
        if name in self.hosts:
            return [name]
        if name not in self.site.groups:
            meant = nearest(name, [*self.sets, *self.site.groups, *also_known])
            raise ValueError(f"a set, group or host in place of '{name}', such as {meant}")
        members = self.site.members(name)
        if outside := [host for host in members if host not in self.hosts]:
            raise ValueError(
                f"addresses for {truncated_list(outside)}, which is not in the overcloud"
            )
        return members


def _check_keys(entry: Any) -> None:
    if not isinstance(entry, dict):
        raise ValueError("it the keys to, ports and from")
    if unknown := [str(key) for key in entry if key not in KEYS]:
        raise ValueError(f"{nearest(unknown[0], KEYS)} in place of the unknown key {unknown[0]}")
    if not (entry.get("to") and names(entry.get("ports"))):
        raise ValueError("it values for both to and ports, or drop the whole row with null")


def _range(ports: values.Ports) -> str:
    first, last = ports
    return str(first) if first == last else f"{first}-{last}"


def _of_family(networks: Iterable[str], destination: str) -> list[str]:
    """Those that can reach the destination: all of them, if there is none."""
    return [net for net in networks if not destination or (":" in net) == (":" in destination)]


def as_text(rows: list[Row]) -> list[str]:
    """Prints the table in full, since a site may copy it into a firewall of its own."""
    return [_line(row) for row in rows]


def _line(row: Row) -> str:
    address = f"{row.destination} on " if row.destination else ""
    clauses = [
        f"to {address}{', '.join(row.hosts)}",
        f"TCP {', '.join(row.ports)}",
        f"from {', '.join(row.sources) or 'nobody'}",
    ]
    if row.close:
        clauses.append("closed to all others")
    return f"{row.name}: {'; '.join(clauses)}"
