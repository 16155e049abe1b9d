"""Brings the mixin's rich rules on a host into line, at runtime and for good, with no reload."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .engine import run
from .firewall_rules import ACCEPT, Access, Changes, Rule, rules, stale

# firewalld writes a zone here when it is first changed. The others hold nothing of ours.
EDITED_ZONES = Path("/etc/firewalld/zones")
_OURS = re.compile(
    r'rule priority="(-590[01])" family="(ipv[46])"(?: source address="([^"]+)")?'
    r'(?: destination address="([^"]+)")? port port="([\d-]+)" protocol="tcp"'
    r' (?:accept|reject type="tcp-reset")'
)


def as_text(rule: Rule) -> str:
    source = rule.source and f' source address="{rule.source}"'
    destination = rule.destination and f' destination address="{rule.destination}"'
    verdict = "accept" if rule.priority == ACCEPT else 'reject type="tcp-reset"'
    return (
        f'rule priority="{rule.priority}" family="{rule.family}"{source}{destination}'
        f' port port="{rule.ports}" protocol="tcp" {verdict}'
    )


def ours(texts: Iterable[str]) -> set[Rule]:
    found = (match.groups("") for text in texts if (match := _OURS.fullmatch(text)))
    return {Rule(int(priority), *rest) for priority, *rest in found}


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


def is_running() -> bool:
    return run("systemctl", "is-active", "--quiet", "firewalld")[0] == 0


def reconcile(rows: list[Access], spare: list[str], guests: list[int], check: bool) -> Changes:
    from firewall.client import FirewallClient  # It comes with firewalld.

    client = FirewallClient()
    names, permanent = client.getZones(), client.config().getZoneByName
    edited = {zone: permanent(zone) for zone in names if (EDITED_ZONES / f"{zone}.xml").exists()}
    default, active = client.getDefaultZone(), _in_use(client.getActiveZones(), edited)
    changes = Changes(set(), set(), set())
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
                changes.added.add(f"{zone}: {as_text(rule)}")
                if not check:
                    place.addRichRule(as_text(rule))
            for rule in sorted(going, reverse=True):
                changes.removed.add(f"{zone}: {as_text(rule)}")
                if not check:
                    place.removeRichRule(as_text(rule))
            changes.kept.update(present - wanted - going)
    return changes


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
