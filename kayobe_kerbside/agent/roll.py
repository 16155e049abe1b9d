"""A node's side of a roll or a drain: one deploy at a time, and its sessions moved off first."""

from __future__ import annotations

import fcntl
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from ..common import files
from ..common.sockets import Deadline
from . import node

CLAIM = Path("/var/lib/kerbside/deploy.json")
# A node that is taking sessions over can be too busy for one health check.
PEER_SECONDS = 3
_CUT_SECONDS = 10


class Claim(TypedDict):
    run: str
    seconds: int
    ended: str  # A deploy that is known to be over, whose claim doesn't count.


class Staging(TypedDict):
    holder: str  # Another deploy that has the node, which is then left as it is.
    staged: node.Staged | None
    serving: list[str]  # Those of the peers that do.


class Drained(TypedDict):
    """With any of the first three, the node still serves."""

    holder: str
    shortage: tuple[int, int] | None  # Its sessions, and the room that the others have.
    alone: bool  # No other node serves.
    changed: bool
    handed: int
    cut: int  # Those that couldn't follow, and those that are left.
    connections: int


_UNDONE = Drained(
    holder="", shortage=None, alone=False, changed=False, handed=0, cut=0, connections=0
)


def stage(
    setup: node.Setup,
    contents: dict[str, str],
    peers: Mapping[str, str],
    restart: bool,
    check: bool,
    claim: Claim,
) -> Staging:
    """Stages the config, and keeps the claim only if the node is to have a turn."""
    if not check and (holder := take(claim)):
        return Staging(holder=holder, staged=None, serving=[])
    staged = node.stage(setup, contents, check)
    is_due = staged["pending_restart"] or not staged["healthy"]
    has_a_turn = not staged["running"] or (restart and is_due)
    if not (has_a_turn or check):
        release(claim)
    serving = [name for name in peers if has_a_turn and _serves(peers[name])]
    return Staging(holder="", staged=staged, serving=serving)


def begin(claim: Claim, seconds: int | None, peers: Sequence[str], force: bool) -> Drained:
    """Opens the node's turn. With ``seconds`` None, its sessions are only counted."""
    if holder := take(claim):
        return {**_UNDONE, "holder": holder}
    # A roll that moves the API's port has taken every node out of the load balancer already.
    others = [peer for peer in peers if peer.endswith(f":{node.running_options().get('api_port')}")]
    if seconds is None:
        alone = node.health() == "ok" and _is_alone(others)
        return {**_UNDONE, "alone": alone, "cut": 0 if alone else node.sessions()}
    if not force and (shortage := _shortage(others)):
        release(claim)
        return {**_UNDONE, "shortage": shortage}
    return _drain(claim, seconds, others)


def take_out(claim: Claim, seconds: int, peers: list[str], force: bool, check: bool) -> Drained:
    """Drains the node until ``put_back``. ``peers`` are those that stay in service."""
    if node.DRAINED.exists() and not node.sessions():
        return _UNDONE
    is_last = node.health() == "ok" and (not peers or _is_alone(peers))
    if is_last and not force:
        return {**_UNDONE, "alone": True}
    if not force and (shortage := _shortage(peers)):
        return {**_UNDONE, "shortage": shortage}
    if check:
        return {**_UNDONE, "changed": True}
    if holder := take(claim):
        return {**_UNDONE, "holder": holder}
    try:
        return _empty(claim, seconds, [] if is_last else peers, force)
    finally:
        release(claim)


def put_back(seconds: int, check: bool) -> tuple[bool, str]:
    """Returns whether the node was drained, and its health."""
    changed = bool(files.write({str(node.DRAINED): None}, check))
    return changed, "ok" if check else node.await_health(seconds, changed)


def take(claim: Claim) -> str:
    """Keeps other deploys off this node for a time. Returns the one that has it, or nothing."""
    CLAIM.parent.mkdir(parents=True, exist_ok=True)
    with CLAIM.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        with suppress(ValueError):
            holder, until = json.load(file)
            if holder not in (claim["run"], claim["ended"]) and time.time() < until:
                return str(holder)
        file.truncate(0)
        json.dump([claim["run"], time.time() + claim["seconds"]], file)
    return ""


def release(claim: Claim) -> None:
    take({**claim, "seconds": 0})


def _empty(claim: Claim, seconds: int, peers: list[str], force: bool) -> Drained:
    done: Drained = _drain(claim, seconds, peers) if peers else {**_UNDONE, "cut": node.sessions()}
    if done["alone"] and not force:
        return done
    files.replace(node.DRAINED, "", 0o644)
    node.DRAIN.unlink(missing_ok=True)
    if not peers:  # Until HAProxy has noticed, a viewer that is cut off could come back here.
        time.sleep(node.HAPROXY_NOTICES)
    node.ask("cut")
    Deadline(_CUT_SECONDS).until(lambda: not node.sessions())
    return {**done, "alone": False, "changed": True}


def _drain(claim: Claim, seconds: int, peers: list[str]) -> Drained:
    """Fails the health check, and hands the sessions to ``peers`` until none moves for ``seconds``.

    With no peers it only waits for the sessions to end.
    """
    done = _UNDONE.copy()

    def has_no_peer() -> bool:
        done["alone"] = _is_alone(peers)
        return done["alone"]

    def extend() -> float:
        take(claim)
        files.replace(node.DRAIN, str(time.time() + seconds + 60), 0o644)
        return time.monotonic() + seconds

    if (node.health() == "ok" or node.sessions()) and not has_no_peer():
        deadline = extend() + node.HAPROXY_NOTICES
        noticed = deadline - seconds
        while time.monotonic() < deadline and not has_no_peer():
            if time.monotonic() > noticed:
                if not (node.sessions() or node.connections()):
                    break
                moved = (peers and node.ask("hand-over")) or {"handed": 0, "cut": 0}
                done["handed"] += moved["handed"]
                done["cut"] += moved["cut"]
                if any(moved.values()):
                    deadline = extend()
                    continue
            time.sleep(0.5)
    if done["alone"]:
        node.DRAIN.unlink(missing_ok=True)
    else:
        done["cut"] += node.sessions()
    done["connections"] = node.connections()
    return done


def _shortage(peers: Sequence[str]) -> tuple[int, int] | None:
    """Gives this node's sessions and the others' room, if that is known to be too little."""
    if sessions := node.sessions():
        rooms = [node.room(peer.rpartition(":")[0]) for peer in peers if _serves(peer)]
        if rooms and None not in rooms and (room := sum(filter(None, rooms))) < sessions:
            return sessions, room
    return None


def _is_alone(peers: list[str]) -> bool:
    """Whether no peer serves. One that does is moved to the front, as a dead one costs seconds."""

    def one_serves() -> bool:
        serving = next(filter(_serves, peers), None)
        peers.sort(key=lambda peer: peer != serving)
        return bool(serving)

    return bool(peers) and not Deadline(PEER_SECONDS).until(one_serves)


def _serves(peer: str) -> bool:
    """Whether the API at that address and port says so. This roll may turn its TLS on or off."""
    return any(node.get(f"{scheme}://{peer}/healthz") == "ok" for scheme in ("http", "https"))
