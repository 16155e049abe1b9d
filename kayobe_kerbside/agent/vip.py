"""Moves the VIPs off a load balancer, with every desktop's window staying open.

A viewer that has been sent back waits for some seconds while its connection goes unanswered. So new
connections are held off here, all viewers are sent back at one moment, and then keepalived lets go.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

from ..common import reach
from ..common.sockets import Deadline, in_url
from . import engine, nftables

UNIT = "kolla-keepalived-container.service"
# A viewer gives up after ten seconds, and last tries after seven.
HOLD_BEFORE_SECONDS, LEAVING_SECONDS, MOVING_SECONDS = 1, 3, 15

_TABLE = "inet kerbside_hold"
# Its elements lapse, so a run that is cut off leaves nothing closed.
_HOLD = """\
table {table}
delete table {table}
table {table} {{
  set ports {{ type inet_service; timeout 20s; elements = {{ {ports} }} }}
  chain input {{
    type filter hook input priority -6; policy accept;
{rules}  }}
}}
"""


def holds(address: str) -> bool:
    return bool(engine.run("ip", "-oneline", "address", "show", "to", address)[1])


def unfit(container_engine: str, folder: str, needed: Sequence[str]) -> str:
    """Why this load balancer can't take part in a planned move, or nothing."""
    found = engine.containers(container_engine, *needed)
    if stopped := [name for name in needed if not (name in found and found[name]["running"])]:
        return f"{stopped[0]} isn't running"
    if "nopreempt" not in (engine.read(f"{folder}/keepalived/keepalived.conf") or ""):
        return "its keepalived.conf lacks nopreempt, so the VIP would move back"
    return "" if nftables.program() else "the program nft isn't installed"


def let_go(vips: Sequence[str], ports: Sequence[int], at: float) -> str:
    """The nodes send their viewers back ``at`` that time. Returns what went wrong, or nothing."""
    if time.time() > at:
        return "the viewers were sent back before it was ready, so the VIP stays"
    time.sleep(max(at - HOLD_BEFORE_SECONDS - time.time(), 0))
    status, _, error = engine.run(nftables.program(), "--file", "-", stdin=_hold(vips, ports))
    if status:
        return f"new connections couldn't be held off, so the VIP stays: {error.strip()[:200]}"
    try:
        time.sleep(max(at - time.time(), 0))
        Deadline(LEAVING_SECONDS).until(lambda: not _has_viewers(vips, ports), 0.1)
        engine.run("systemctl", "stop", UNIT)
        has_moved = Deadline(MOVING_SECONDS).until(lambda: _is_elsewhere(vips[0], ports[0]), 0.2)
    finally:
        # It comes back as a standby. If no other host took the VIP, it takes it again.
        status, _, error = engine.run("systemctl", "start", UNIT)
        engine.run(nftables.program(), "delete", "table", *_TABLE.split())
    if has_moved:
        # No reset can reach these, so this host's services would wait a quarter of an hour on them.
        for vip in vips:
            engine.run("ss", "--kill", "--tcp", "src", in_url(vip))
    if status:
        return f"{UNIT} didn't start again: {error.strip()[:200]}"
    return "" if has_moved else "no other load balancer took the VIP"


def _hold(vips: Sequence[str], ports: Sequence[int]) -> str:
    rules = "".join(
        f"    {'ip6' if ':' in vip else 'ip'} daddr {vip} tcp dport @ports tcp flags syn drop\n"
        for vip in vips
    )
    return _HOLD.format(table=_TABLE, ports=", ".join(map(str, ports)), rules=rules)


def _has_viewers(vips: Sequence[str], ports: Sequence[int]) -> bool:
    ours = " or ".join(f"src {in_url(vip)}:{port}" for vip in vips for port in ports)
    return bool(engine.run("ss", "-Htn", "state", "established", *ours.split())[1])


def _is_elsewhere(vip: str, port: int) -> bool:
    return not holds(vip) and reach.reach([(vip, port)], timeout=1) == ["open"]
