"""Writes each start and end of a session to the history, and as one line to the log."""

from __future__ import annotations

import time
from collections.abc import Collection

from .. import log
from ..history import IS_OPEN, ROW, Condition, History, Row
from .sessions import LAPSE_SECONDS

# Why a session ended.
DISCONNECTED = "disconnected"  # The viewer hung up, or the way to it broke.
GUEST_ENDED = "guest-ended"
REPLACED = "replaced"
CLOSED = "closed"
LEFT_BEHIND = "left-behind"  # It was to move, and didn't arrive.
NODE_LOST = "node-lost"


class Recorder:
    def __init__(self, history: History, node: str) -> None:
        self.history, self._node = history, node
        self._steady_since: float | None = None

    def start(self, id: str, source: str, server: str, ref: str, address: str) -> bool:
        """Also for a session that has moved. False for one that has been closed."""
        history, now = self.history, int(time.time())
        if not (row := history.get(id)):  # A node of an earlier release handed its file out.
            history.add(id, source=source, server_id=server)
        here = {"ref": ref, "node": self._node, "address": address, "seen": now}
        started = (row and row.started) or now
        if not history.set(
            ROW.id == id, ROW.closed_by == "", started=started, ended=None, reason="", **here
        ):
            return False
        has_moved = row and row.started and not row.ended
        self._log("session-move" if has_moved else "session-start", id)
        # QEMU has one viewer at a time.
        same_guest = ROW.server_id == server, ROW.source == source, ROW.id != id
        for other in history.find(IS_OPEN, *same_guest):
            self._end(other, REPLACED, now)
        return True

    def end(self, id: str, ref: str, reason: str, when: int) -> None:
        """Nothing, if the session has since moved or been given another reason."""
        for row in self.history.find(ROW.id == id, ROW.ref == ref, IS_OPEN):
            self._end(row, reason, when)

    def beat(self, refs: Collection[str]) -> None:
        """Vouches for this node's main channels, and ends the sessions that no node vouches for.

        After an outage of the database, the other nodes first get their time to vouch.
        """
        now, since, self._steady_since = int(time.time()), self._steady_since, None
        self.history.prepare()
        ours = ROW.ref.in_(refs)
        self.history.set(ours, IS_OPEN, seen=now)
        lately = ROW.ended > now - 3600  # This node may have been cut off from the database.
        self.history.set(ours, lately, ROW.reason == NODE_LOST, seen=now, ended=None, reason="")
        self._steady_since = since or now
        if now - self._steady_since > LAPSE_SECONDS:
            for row in self.history.find(IS_OPEN, ROW.seen < now - LAPSE_SECONDS):
                self._end(row, NODE_LOST, row.seen)

    def refuse(self, id: str, **details: str) -> None:
        """It is logged even while the database is away."""
        known: dict[str, object] = {}
        with log.errors("A refused session couldn't be looked up"):
            known = _fields(row) if (row := self.history.get(id)) else {}
        log.event("session-refusal", **known | {"id": id, "node": self._node} | details)

    def _end(self, row: Row, reason: str, when: int) -> None:
        unchanged: list[Condition] = [ROW.id == row.id, ROW.ref == row.ref, IS_OPEN]
        if self.history.set(*unchanged, ended=when, reason=CLOSED if row.closed_by else reason):
            self._log("session-end", row.id)

    def _log(self, event: str, id: str) -> None:
        if row := self.history.get(id):
            log.event(event, **_fields(row))


def _fields(row: Row) -> dict[str, object]:
    private = ("number", "ref", "seen", "started", "ended")
    return {name: value for name, value in row._asdict().items() if value and name not in private}
