"""One session in words, as ``openstack console session show`` and Horizon both give it."""

from __future__ import annotations

from typing import Any

from . import sessions
from .handout import title

COLUMNS = {
    "ID": "id",
    "User": "user_name",
    "User ID": "user_id",
    "Project": "project_name",
    "Project ID": "project_id",
    "Server": "server_name",
    "Server ID": "server_id",
    "Address": "address",
    "Node": "node",
    "Started": "started_at",
    "Ended": "ended_at",
    "Reason": "reason",
    "Closed By": "closed_by",
    "Viewer": "viewer",
    "Profile": "profile",
}
_FIGURES = {
    "Round Trip To User (ms)": "user_round_trip_ms",
    "Round Trip To Hypervisor (ms)": "hypervisor_round_trip_ms",
    "Node Delay (ms)": "node_delay_ms",
    "Bytes/s To User": "bytes_to_user_per_second",
    "Bytes/s From User": "bytes_from_user_per_second",
    "Last Input": "last_input_at",
    "Viewer Stopped Reading": "viewer_stalled",
}
ENDINGS = {
    sessions.DISCONNECTED: "Window closed",
    sessions.NETWORK_LOST: "Network lost",
    sessions.GUEST_ENDED: "Instance stopped or restarted",
    sessions.REPLACED: "Opened elsewhere",
    sessions.CLOSED: "Ended",
    sessions.REVOKED: "Access withdrawn",
    sessions.EXPIRED: "Time was up",
    sessions.IDLE: "Idle for too long",
    sessions.LEFT_BEHIND: "Didn't follow a move",
    sessions.TOO_LARGE: "Screen too large",
    sessions.NODE_LOST: "Node lost",
    sessions.HYPERVISOR_LOST: "Hypervisor lost",
}


def printable(value: Any) -> Any:
    """A tenant chose the names, and they must not reach a terminal as commands."""
    return title(value) if isinstance(value, str) and not value.isprintable() else value


def facts(shown: dict[str, Any]) -> dict[str, Any]:
    """Labels what the API shows of one session. What can be several things is a list."""
    session, figures = shown["session"], shown["figures"]
    return {
        **{label: printable(session[field]) for label, field in COLUMNS.items()},
        "Hypervisor": shown["hypervisor"],
        "Channels": figures["channels"],
        **{label: figures[field] for label, field in _FIGURES.items()},
        "Diagnosis": shown["diagnosis"],
        "Moves": [f"{each['time']} to {each['node']}" for each in shown["moves"]],
        "Refusals": [f"{each['time']} {each['reason']}" for each in shown["refusals"]],
        "Transfers": [
            f"{what}: {count['allowed']} allowed, {count['blocked']} blocked"
            for what, count in shown["transfers"].items()
        ],
    }
