"""Takes a node out of service for as long as an operator wants, and puts it back."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from ..wire.sockets import Deadline
from . import files, node, roll

_CUT_SECONDS = 10


def take_out(
    run: str,
    lease: int,
    seconds: int,
    peers: Sequence[str],
    force: bool,
    check: bool,
    ended: str = "",
) -> dict[str, Any]:
    """Drains the node for good. The answer has ``refused``, or what was done.

    ``peers`` stay in service, and ``ended`` is a deploy that is known to be over.
    """
    if node.DRAINED.exists() and not node.sessions():
        return {"changed": False}
    if node.health() != "down" and "kerbside_node_drained" not in node.api("/metrics"):
        return {"refused": "release"}
    is_last = node.health() == "ok" and (not peers or roll.is_alone(list(peers)))
    if is_last and not force:
        return {"refused": "last"}
    if not force and (lacking := roll.shortage(peers)):
        return {"shortage": lacking}
    if check:
        return {"changed": True}
    if holder := roll.claim(run, lease, ended):
        return {"refused": "claimed", "holder": holder}
    try:
        return _empty(run, lease, seconds, [] if is_last else peers, force)
    finally:
        roll.claim(run, 0)


def _empty(run: str, lease: int, seconds: int, peers: Sequence[str], force: bool) -> dict[str, Any]:
    done = {"handed": 0, "cut": node.sessions()}
    if peers:
        drained = roll.drain(seconds, peers, lambda: roll.claim(run, lease))
        if drained["alone"] and not force:
            return {"refused": "last"}
        done = {"handed": drained["handed"], "cut": drained["cut"]}
    files.replace(node.DRAINED, "", 0o644)
    node.DRAIN.unlink(missing_ok=True)
    if not peers:  # Until HAProxy has noticed, a viewer that is cut off could come back here.
        time.sleep(node.HAPROXY_NOTICES)
    node.ask("cut")
    Deadline(_CUT_SECONDS).until(lambda: not node.sessions())
    return {"changed": True, **done}


def put_back(seconds: int, check: bool) -> dict[str, Any]:
    changed = bool(files.write({str(node.DRAINED): None}, check))
    return {"changed": changed, "health": "ok" if check else node.await_health(seconds, changed)}
