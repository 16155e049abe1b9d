"""Puts a host's share of the firewall's table in force: in our nftables table and in firewalld."""

from __future__ import annotations

from typing import TypedDict

from . import firewalld, nftables, qemu
from .firewall_rules import Access, rules


class Outcome(TypedDict):
    firewalld: bool  # Whether it runs.
    added: list[str]
    removed: list[str]
    kept: int  # Rules that are no longer wanted but had to stay.
    fault: str  # Why our table can't be loaded.
    lacks_nftables: bool


def reconcile(
    rows: list[Access], has_table: bool, spare: list[str], force: bool, check: bool
) -> Outcome:
    """Brings both into line. Without ``has_table`` the site closes the ports, and not we."""
    guests = [] if force else qemu.spice_ports()
    wanted = {rule for row in rows for rule in rules(row)} if has_table else set()
    ours, fault = nftables.reconcile(wanted, spare, guests if has_table else [], check)
    runs = firewalld.is_running()
    both = [ours, firewalld.reconcile(rows, spare, guests, check)] if runs else [ours]
    return Outcome(
        firewalld=runs,
        added=[each for changes in both for each in sorted(changes.added)],
        removed=[each for changes in both for each in sorted(changes.removed)],
        kept=len({rule for changes in both for rule in changes.kept}),
        fault=fault,
        lacks_nftables=bool(fault) and not nftables.program(),
    )
