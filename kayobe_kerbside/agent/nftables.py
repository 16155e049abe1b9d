"""The mixin's own nftables table, which closes its ports whether firewalld runs or not.

It judges only a connection's first packet, so it needs no connection tracking. A refusal here holds
whatever another table accepts, and an accept here opens nothing that another table refuses.
"""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from ..common import files
from ..common.scrub import one_line
from . import engine
from .firewall_rules import ACCEPT, REJECT, Changes, Rule, stale

TABLE = "inet kerbside"
UNIT = "kerbside-firewall.service"
RULES_FILE = Path("/etc/kerbside-firewall.nft")
UNIT_FILE = Path("/etc/systemd/system", UNIT)

# nft prints a rule differently from one version to the next, so each is known by its comment.
_COMMENT = re.compile(r'comment "(-590[01]),(ipv[46]),([^,]*),([^,]*),([\d-]+)"')
_RULES = """\
# Written by the kerbside mixin, and loaded by {unit}.
table {table}
delete table {table}
table {table} {{
  chain input {{
    type filter hook input priority -5; policy accept;
    iif "lo" accept
    tcp flags & (syn | ack) != syn accept
{rules}  }}
}}
"""
# A distribution's nftables.service flushes every table as it starts, reloads and stops.
_UNIT = """\
# Written by the kerbside mixin.
[Unit]
Description=Keep the console ports and Kerbside's ports closed
DefaultDependencies=no
After=local-fs.target nftables.service
Before=network-pre.target
Wants=network-pre.target
StartLimitIntervalSec=0

[Service]
ExecStartPre={nft} --file {rules}
ExecStart=/bin/sh -c 'while {nft} list chain {table} input | grep -q comment; do sleep 2; done'
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
"""


def program() -> str:
    return shutil.which("nft", path=f"/usr/sbin:/sbin:{os.environ.get('PATH', '')}") or ""


def as_text(rules: set[Rule]) -> str:
    """Writes the file that replaces the table in one step, with the accepts first."""
    lines = "".join(f"    {_line(rule)}\n" for rule in sorted(rules))
    return _RULES.format(unit=UNIT, table=TABLE, rules=lines)


def ours(text: str) -> set[Rule]:
    return {Rule(int(priority), *rest) for priority, *rest in _COMMENT.findall(text)}


def reconcile(
    wanted: set[Rule], spare: list[str], guests: list[int], check: bool
) -> tuple[Changes, str]:
    """Brings the table into line. Also returns why it can't be loaded, or nothing."""
    nft = program()
    live = ours(engine.run(nft, "list", "table", *TABLE.split())[1]) if nft else set()
    present = live | ours(engine.read(RULES_FILE) or "")
    rules = wanted | (present - stale(present, wanted, spare, guests))
    if not any(rule.priority == REJECT for rule in rules):
        rules = set()  # Accepts alone would do nothing.
    changes = Changes(_named(rules - live), _named(present - rules), rules - wanted)
    if not rules:
        if UNIT_FILE.exists():
            changes.removed.add(UNIT)
        if changes.removed and not check:
            _remove(nft)
        return changes, ""
    if not nft:
        return changes, "the program nft isn't installed"

    text, unit = as_text(rules), _UNIT.format(nft=nft, rules=RULES_FILE, table=TABLE)
    contents = {str(RULES_FILE): text, str(UNIT_FILE): unit}
    is_kept_up = not any(_systemctl(state, UNIT) for state in ("is-enabled", "is-active"))
    if live == rules and is_kept_up and not files.write(contents, check=True):
        return changes, ""
    changes.added.update([] if changes.added or changes.removed else [UNIT])
    status, _, error = engine.run(nft, *["--check"] * check, "--file", "-", stdin=text)
    if status or check:
        return changes, one_line(error) if status else ""
    files.write(contents, check=False, mode=0o644)
    fault = _systemctl("daemon-reload") or _systemctl("enable", UNIT) or _systemctl("restart", UNIT)
    return changes, fault


def _remove(nft: str) -> None:
    _systemctl("disable", "--now", UNIT)
    engine.run(nft, "delete", "table", *TABLE.split())
    files.write({str(RULES_FILE): None, str(UNIT_FILE): None}, check=False)
    _systemctl("daemon-reload")


def _systemctl(*arguments: str) -> str:
    """Why it failed, or nothing."""
    status, output, error = engine.run("systemctl", *arguments)
    return one_line(f"systemctl {arguments[0]}: {error or output}") if status else ""


def _named(rules: set[Rule]) -> set[str]:
    return {f"nftables: {_statement(rule)}" for rule in rules}


def _line(rule: Rule) -> str:
    return f'{_statement(rule)} comment "{",".join(map(str, rule))}"'


def _statement(rule: Rule) -> str:
    ip = "ip" if rule.family == "ipv4" else "ip6"
    source = rule.source and f" {ip} saddr {rule.source}"
    destination = rule.destination and f" {ip} daddr {rule.destination}"
    verdict = "accept" if rule.priority == ACCEPT else "reject with tcp reset"
    return f"meta nfproto {rule.family}{source}{destination} tcp dport {rule.ports} {verdict}"
