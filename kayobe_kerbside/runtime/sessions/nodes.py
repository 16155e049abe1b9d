"""Each node's state. A node writes its own, so that a list of them asks none."""

import json
import time
from typing import Any

from ...common.declaration import NODE
from ..db.rows import Rows
from . import declared
from .history import LAPSE_SECONDS
from .tables import NODES

SERVING, DRAINED, DOWN, RESTART_PENDING = "serving", "drained", "down", "restart pending"
_UNKNOWN = dict.fromkeys(("sessions", "limit", "version", "kerbside_version", "certificate_ends"))


def report(rows: Rows, name: str, **status: object) -> None:
    values = {"seen": int(time.time()), "status": json.dumps(status)}
    if not rows.change(NODES.update().where(NODES.c.name == name).values(values)):
        rows.change(NODES.insert().values(name=name, **values))


def listed(rows: Rows) -> list[dict[str, Any]]:
    """Lists those that the last deploy named. One that has fallen silent is down, or drained."""
    reports = {row.name: row for row in rows.read(NODES.select())}
    found = []
    for name in sorted(declared.entries(rows, NODE)):
        node: dict[str, Any] = {"name": name, "state": DOWN, "seen": None, **_UNKNOWN}
        if row := reports.get(name):
            node |= json.loads(row.status) | {"seen": row.seen}
            if row.seen < time.time() - LAPSE_SECONDS:
                node |= {"state": DRAINED if node["state"] == DRAINED else DOWN, "sessions": 0}
        found.append(node)
    return found
