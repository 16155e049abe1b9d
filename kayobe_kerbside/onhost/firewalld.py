"""Brings the mixin's rich rules on a host into line, at runtime and for good, with no reload."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from . import qemu
from .engine import run

# A negative priority runs before a zone's own rules, and before the "accept" of a trusted zone.
# The two numbers also tell our rules from the site's.
ACCEPT, REJECT = -5901, -5900
# firewalld writes a zone here when it is first changed. The others hold nothing of ours.
EDITED_ZONES = Path("/etc/firewalld/zones")
_OURS = re.compile(
    r'rule priority="(-590[01])" family="(ipv[46])"(?: source address="([^"]+)")?'
    r'(?: destination address="([^"]+)")? port port="([\d-]+)" protocol="tcp"'
    r' (?:accept|reject type="tcp-reset")'
)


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

    def __str__(self) -> str:
        source = self.source and f' source address="{self.source}"'
        destination = self.destination and f' destination address="{self.destination}"'
        verdict = "accept" if self.priority == ACCEPT else 'reject type="tcp-reset"'
        return (
            f'rule priority="{self.priority}" family="{self.family}"{source}{destination}'
            f' port port="{self.ports}" protocol="tcp" {verdict}'
        )

    def covers(self, port: int) -> bool:
        ends = self.ports.split("-")
        return int(ends[0]) <= port <= int(ends[-1])


def ours(texts: Iterable[str]) -> set[Rule]:
    found = (match.groups("") for text in texts if (match := _OURS.fullmatch(text)))
    return {Rule(int(priority), *rest) for priority, *rest in found}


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


def zones(row: Access, active: Mapping[str, Mapping[str, Sequence[str]]], default: str) -> set[str]:
    """A row that closes must be in every zone. One that only opens goes where its traffic lands."""
    if row["close"]:
        return {*active, default, row["zone"]}
    bound = [
        zone for zone, held in active.items() if row["interface"] in held.get("interfaces", ())
    ]
    # A zone that is bound to a source takes that traffic before the interface's zone does.
    by_source = [zone for zone, held in active.items() if held.get("sources")]
    return {*(bound or [default]), *by_source, row["zone"]}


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


def is_running() -> bool:
    return run("systemctl", "is-active", "--quiet", "firewalld")[0] == 0


def reconcile(rows: list[Access], spare: list[str], force: bool, check: bool) -> dict[str, Any]:
    """``kept`` counts the rules that are no longer wanted but had to stay."""
    if not is_running():
        return {"running": False, "added": [], "removed": [], "kept": 0}
    from firewall.client import FirewallClient  # It comes with firewalld.

    client = FirewallClient()
    names, permanent = client.getZones(), client.config().getZoneByName
    edited = {zone: permanent(zone) for zone in names if (EDITED_ZONES / f"{zone}.xml").exists()}
    default, active = client.getDefaultZone(), _in_use(client.getActiveZones(), edited)
    guests = [] if force else qemu.spice_ports()
    added, removed, kept = set(), set(), set()
    for zone in names:
        wanted = {
            rule for row in rows if zone in zones(row, active, default) for rule in rules(row)
        }
        saved = [edited.get(zone) or permanent(zone)] if wanted or zone in edited else []
        for place in (_Runtime(client, zone), *saved):
            present = ours(place.getRichRules())
            going = stale(present, wanted, spare, guests)
            # Accepts come before rejects and go after them, so that nobody is shut out between.
            for rule in sorted(wanted - present):
                added.add(f"{zone}: {rule}")
                if not check:
                    place.addRichRule(str(rule))
            for rule in sorted(going, reverse=True):
                removed.add(f"{zone}: {rule}")
                if not check:
                    place.removeRichRule(str(rule))
            kept |= present - wanted - going
    return {"running": True, "added": sorted(added), "removed": sorted(removed), "kept": len(kept)}


def _in_use(active: Mapping[str, Any], permanent: Mapping[str, Any]) -> dict[str, Any]:
    """The zones that carry traffic now, and those that will after a reboot."""
    found = dict(active)
    for zone, saved in permanent.items():
        if zone not in found:
            bound = {"interfaces": saved.getInterfaces(), "sources": saved.getSources()}
            if any(bound.values()):
                found[zone] = bound
    return found


class _Runtime:
    """A running zone, with the methods that firewalld gives a permanent one."""

    def __init__(self, client: Any, zone: str) -> None:
        self.getRichRules = lambda: client.getRichRules(zone)
        self.addRichRule = lambda rule: client.addRichRule(zone, rule)
        self.removeRichRule = lambda rule: client.removeRichRule(zone, rule)
