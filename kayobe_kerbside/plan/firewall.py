"""The firewall's table: ``firewalld.yml``, with its names turned into hosts and addresses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kayobe_kerbside.plan import values
from kayobe_kerbside.plan.door import Door
from kayobe_kerbside.plan.hosts import Host, Parts
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.plan.site import Site
from kayobe_kerbside.problems import Problem, nearest, some

FILE = "kolla/config/kerbside/firewalld.yml"
KEYS = ("to", "ports", "from", "close")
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


class Table:
    def __init__(
        self, site: Site, settings: Settings, door: Door, parts: Parts, hosts: dict[str, Host]
    ) -> None:
        self.site, self.door, self.parts, self.hosts = site, door, parts, hosts
        self.sets = {
            "nodes": parts.nodes,
            "hypervisors": parts.hypervisors,
            "balancers": parts.balancers,
            "monitors": parts.monitors,
            "console-proxies": parts.console_proxies,
        }
        self.networks = {"clients": settings.client_cidrs, "external": settings.external_addresses}
        self.ports = {
            "api": settings.api_port,
            "secure": settings.secure_port,
            "insecure": settings.insecure_port,
            "metrics": settings.metrics_port,
            "consoles": list(settings.console_ports),
        }

    def rows(self, problems: list[Problem]) -> list[Row]:
        rows: list[Row] = []
        for name, entry in self.site.merged(FILE).items():
            try:
                rows += self._rows(name, entry) if entry else []
            except ValueError as expected:
                problems.append(
                    Problem(f"the row '{name}' can't be read", FILE, f"give {expected}")
                )
        return [row for row in rows if row.hosts]

    def _rows(self, name: str, entry: Any) -> Iterator[Row]:
        if not isinstance(entry, dict) or not {"to", "ports"} <= entry.keys():
            raise ValueError("it the keys to, ports and from")
        for key in entry.keys() - set(KEYS):
            raise ValueError(f"{nearest(str(key), KEYS)} in place of the unknown key {key}")
        target, close = values.text(entry["to"]), values.flag(entry.get("close", False))
        for hosts, network, destination in self._targets(target):
            sources = self._sources(names(entry.get("from")), network, destination)
            public_api = (
                {"api": self.door.port} if target == "front-door" and network == "public" else {}
            )
            # A shared front end's port carries every public API, so it is not ours to close.
            wanted = [
                port
                for port in names(entry["ports"])
                if not (port in public_api and self.door.shared)
            ]
            ranges = sorted(
                {values.ports((self.ports | public_api).get(port, port)) for port in wanted}
            )
            ports = [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
            everyone = bool(sources) and set(sources) >= set(_of_family(ANYWHERE, destination))
            yield Row(name, hosts, network, destination, ports, sources, close and not everyone)

    def _targets(self, target: str) -> Iterator[tuple[list[str], str, str]]:
        if target != "front-door":
            yield self._members(target), "internal", ""
        elif self.parts.nodes:
            vips = {self.door.internal_vip: "internal", self.door.external_vip: "public"}
            for vip, network in vips.items():
                yield self.parts.balancers, network, values.network(vip)

    def _members(self, name: str) -> list[str]:
        if name in self.sets:
            return [host for host in self.sets[name] if host in self.hosts]
        if name in self.site.groups or name in self.hosts:
            members = self.site.members(name) or [name] * (name in self.hosts)
            if outside := [host for host in members if host not in self.hosts]:
                raise ValueError(f"addresses for {some(outside)}, which is not in the overcloud")
            return members
        known = [*self.sets, *self.networks, *self.site.groups]
        raise ValueError(
            f"a known set, group or address in place of '{name}', such as {nearest(name, known)}"
        )

    def _sources(self, entries: list[str], network: str, destination: str) -> list[str]:
        found: list[str] = []
        for entry in entries:
            if entry in self.networks:
                found += self.networks[entry]
            elif (entry[:1].isdigit() and entry not in self.hosts) or ":" in entry:
                found.append(values.network(entry))
            else:
                for host in map(self.hosts.__getitem__, self._members(entry)):
                    found += [host.address, getattr(host, network).address]
        usable = _of_family(sorted(set(filter(None, found))), destination)
        if set(usable) >= set(everywhere := _of_family(ANYWHERE, destination)):
            return everywhere
        return usable


def _of_family(networks: Any, destination: str) -> list[str]:
    return [n for n in networks if not destination or (":" in n) == (":" in destination)]


def as_text(rows: list[Row]) -> list[str]:
    """The table for a person, in full: a site may copy it into a firewall that it manages elsewhere."""
    return [
        f"{row.name}: to {row.destination + ' on ' if row.destination else ''}{', '.join(row.hosts)};"
        f" TCP {', '.join(row.ports)}; from {', '.join(row.sources) or 'nobody'}"
        f"{'; closed to all others' if row.close else ''}"
        for row in rows
    ]
