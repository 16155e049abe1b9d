"""A node's turn in a roll: one deploy at a time, and its sessions moved off before it restarts."""

from __future__ import annotations

import fcntl
import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from ..wire.sockets import Deadline
from . import files, node

CLAIM = Path("/var/lib/kerbside/deploy.json")
# A node that is taking sessions over can be too busy for one health check.
PEER_SECONDS = 3


class Drained(TypedDict):
    alone: bool  # No other node serves, so this one does again.
    handed: int
    cut: int  # Those that couldn't follow, and those that are left.
    connections: int


def stage(
    run: str, lease: int, peers: Mapping[str, str], restart: bool, ended: str = "", **config: Any
) -> dict[str, Any]:
    """``node.stage``, unless another deploy has this node. It also says which ``peers`` serve."""
    if not config["check"] and (holder := claim(run, lease, ended)):
        return {"holder": holder}
    staged = node.stage(**config)
    has_a_turn = not staged["running"] or (restart and (staged["owed"] or not staged["healthy"]))
    if not (has_a_turn or config["check"]):
        claim(run, 0)
    return staged | {"serving": [name for name in peers if has_a_turn and _serves(peers[name])]}


def begin(
    run: str, lease: int, seconds: int | None, peers: Mapping[str, str], force: bool
) -> Mapping[str, Any]:
    """Opens the node's turn. With ``seconds`` None, its sessions are only counted."""
    if holder := claim(run, lease):
        return {"holder": holder}
    # A roll that moves the API's port has taken every node out of the load balancer already.
    port = f":{node.running_options().get('api_port')}"
    others = [peer for peer in peers.values() if peer.endswith(port)]
    if seconds is None:
        alone = node.health() == "ok" and is_alone(others)
        return Drained(alone=alone, handed=0, cut=0 if alone else node.sessions(), connections=0)
    if not force and (lacking := shortage(others)):
        claim(run, 0)
        return {"shortage": lacking}
    return drain(seconds, others, lambda: claim(run, lease))


def claim(run: str, seconds: float, ended: str = "") -> str:
    """Keeps other deploys off this node for a time. Returns the one that has it, or nothing.

    ``ended`` is a deploy that is known to be over.
    """
    CLAIM.parent.mkdir(parents=True, exist_ok=True)
    with CLAIM.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        with suppress(ValueError):
            holder, until = json.load(file)
            if holder not in (run, ended) and time.time() < until:
                return str(holder)
        file.truncate(0)
        json.dump([run, time.time() + seconds], file)
    return ""


def drain(
    seconds: int, peers: Sequence[str] = (), renew: Callable[[], object] = lambda: None
) -> Drained:
    """Fails the health check, and hands the sessions to ``peers`` until none moves for ``seconds``.

    With no peers it only waits for the sessions to end.
    """
    done, others = Drained(alone=False, handed=0, cut=0, connections=0), list(peers)

    def has_no_peer() -> bool:
        done["alone"] = is_alone(others)
        return done["alone"]

    def extend() -> float:
        renew()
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


def shortage(peers: Sequence[str]) -> tuple[int, int] | None:
    """This node's sessions and the room of those that serve, if that is known to be too little."""
    if sessions := node.sessions():
        rooms = [node.room(peer.rpartition(":")[0]) for peer in peers if _serves(peer)]
        if rooms and None not in rooms and (room := sum(filter(None, rooms))) < sessions:
            return sessions, room
    return None


def is_alone(peers: list[str]) -> bool:
    """Moves the peer that serves to the front, since a dead one costs seconds at every look."""

    def one_serves() -> bool:
        serving = next(filter(_serves, peers), None)
        peers.sort(key=lambda peer: peer != serving)
        return bool(serving)

    return bool(peers) and not Deadline(PEER_SECONDS).until(one_serves)


def _serves(peer: str) -> bool:
    """Given its API's address and port. This very roll may be turning TLS on or off."""
    return any(node.get(f"{scheme}://{peer}/healthz") == "ok" for scheme in ("http", "https"))
