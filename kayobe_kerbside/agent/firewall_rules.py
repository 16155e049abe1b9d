"""A host's share of the firewall's table, as the single rules of firewalld and nftables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypedDict

# In firewalld a negative priority runs before a zone's own rules, and before the "accept" of a
# trusted zone. The two numbers also tell our rules from the site's.
ACCEPT, REJECT = -5901, -5900


class Access(TypedDict):
    destination: str
    ports: list[str]
    sources: list[str]
    close: bool
    zone: str
    interface: str


class Rule(NamedTuple):
    priority: int
    family: str
    source: str
    destination: str
    ports: str

    def covers(self, port: int) -> bool:
        ends = self.ports.split("-")
        return int(ends[0]) <= port <= int(ends[-1])


class Changes(NamedTuple):
    added: set[str]
    removed: set[str]
    kept: set[Rule]  # No longer wanted, but they had to stay.


def rules(row: Access) -> Iterator[Rule]:
    def family(address: str) -> str:
        return "ipv6" if ":" in address else "ipv4"

    destination = row["destination"]
    for ports in row["ports"]:
        for source in row["sources"]:
            yield Rule(
                ACCEPT, family(source), "" if source.endswith("/0") else source, destination, ports
            )
        if row["close"]:
            for closed in [family(destination)] if destination else ["ipv4", "ipv6"]:
                yield Rule(REJECT, closed, "", destination, ports)


def stale(
    present: set[Rule], wanted: set[Rule], spare: Iterable[str], guests: Iterable[int]
) -> set[Rule]:
    """What can go: not the way in of a spared address, nor the only lock on a guest's display."""
    locks = [rule for rule in wanted if rule.priority == REJECT and not rule.destination]
    exposed = [port for port in guests if not any(lock.covers(port) for lock in locks)]
    spared = set(spare) - {rule.source for rule in wanted}
    return {
        rule
        for rule in present - wanted
        if rule.source not in spared and not any(map(rule.covers, exposed))
    }
