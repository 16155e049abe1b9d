"""A session's life. Each change is one transaction, and each is also a line in the log.

::

    unused --claim--> arriving --start--> open --end--> ended
       ^                 |               |    ^
       +----release------+     send_back |    | claim, start
                                         v    |
                                       sent back --end--> ended

``close`` tells a session in any state to end: it can't be claimed or started from then on, and its
node ends it. An ended row never changes.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sql

from ...common.sessions import CLOSED, EXPIRED, NETWORK_LOST, NODE_LOST, REPLACED
from .. import log
from . import last_release
from .admission import UNPROVEN_SECONDS, Refusal
from .figures import Figures
from .history import LAPSE_SECONDS, History
from .tables import CLOSING, IS_OPEN, IS_WELCOME, MOVE, REFUSAL, ROW, Row

NO_SESSION, USED_FILE = "no-session", "used-file"
_LOGGED = (
    "id", "source", "server_id", "server_name", "project_id", "project_name", "user_id",
    "user_name", "address", "node", "reason", "closed_by", "viewer", "profile",
)  # fmt: skip
# What a refusal keeps, so that it can be listed as a session is.
WHOSE = ("user_id", "user_name", "project_id", "server_name")


class Lifecycle:
    def __init__(self, history: History, node: str) -> None:
        self.history, self._node = history, node
        self._steady_since: float | None = None

    def claim(self, id: str, ref: str, address: str) -> Row:
        """Uses up the file, or a sent-back viewer's one return. Raises ``Refusal``."""
        is_theirs = ROW.started.is_(None) | (ROW.address == address)
        is_free = ROW.id == id, ROW.claim == "", IS_WELCOME, is_theirs
        with self.history.transaction() as history:
            is_claimed = history.set(*is_free, claim=ref, seen=int(time.time()))
            row = history.get(id)
        if row and is_claimed:
            return row
        if row and (row.started or row.claim):
            raise Refusal(USED_FILE, "its file has been used already")
        raise Refusal(NO_SESSION, "its file has been revoked")

    def release(self, id: str, ref: str) -> None:
        """Gives the file back to a login that never got a screen."""
        self.history.set(ROW.id == id, ROW.claim == ref, ROW.ref != ref, claim="")

    def start(self, row: Row, address: str, viewer: str, profile: str = "", **route: Any) -> None:
        """Opens the session that ``claim`` gave. Raises ``Refusal`` if it was closed meanwhile."""
        now, id = int(time.time()), row.id
        here = {"ref": row.claim, "node": self._node, "seen": now, "profile": profile, **route}
        if not row.started:
            here |= {"started": now, "address": address, "viewer": viewer}
        if not (row.user_id or row.expires):
            here["expires"] = now + UNPROVEN_SECONDS
        with self.history.transaction() as history:
            if not history.set(ROW.id == id, ROW.claim == row.claim, IS_WELCOME, **here):
                raise Refusal(NO_SESSION, "its session has been closed")
            if row.started:
                where = {"address": address, "node": self._node}
                history.note(MOVE, session_id=id, server_id=row.server_id, **where)
            # QEMU has one viewer at a time.
            same_guest = ROW.server_id == row.server_id, ROW.source == row.source, ROW.id != id
            displaced = history.find(
                IS_OPEN, *same_guest, only=(ROW.id, ROW.ref, ROW.user_id, ROW.figures)
            )
            for other in displaced:
                # A user whose network has dropped is often back before QEMU has given them up.
                if other.user_id == row.user_id and Figures.from_text(other.figures).viewer_stalled:
                    _end(history, other, NETWORK_LOST, now)
                else:
                    _end(history, other, REPLACED, now, by=row.user_name)
        log.event(
            "session-move" if row.started else "session-start",
            **_fields(row, address=address, node=self._node, viewer=viewer, profile=profile),
        )
        with log.errors("A session's start couldn't be logged in full"):
            self._log_ends(displaced)
            if row.started:
                last_release.announce_return(self.history, row)

    def send_back(self, id: str, ref: str) -> None:
        """Lets the viewer log in once more. Its guest may be leaving the address that it had."""
        self.history.set(ROW.id == id, ROW.claim == ref, claim="", connection_id=None, host="")

    def end(self, id: str, ref: str, reason: str, when: int) -> None:
        """Does nothing if the session has since moved or ended."""
        if row := self.history.first(ROW.id == id, ROW.ref == ref, IS_OPEN):
            self._end_and_log(row, reason, when)

    def close(self, rows: Sequence[Row], reason: str, by: str = "") -> None:
        """Tells them to end. One that has ended gains only an event, to keep its viewer away."""
        with self.history.transaction() as history:
            for row in rows:
                history.set(ROW.id == row.id, IS_WELCOME, reason=reason, closed_by=by)
                which = {"session_id": row.id, "server_id": row.server_id}
                history.note(CLOSING, **which, reason=reason, user_name=by)

    def beat(self, refs: Mapping[str, Figures | None]) -> list[Row]:
        """Vouches for these main channels, with any new figures, and returns those that may go on.

        It also ends the sessions that no node vouches for. After an outage of the database, the
        other nodes first get their time to vouch.
        """
        now, since, self._steady_since = int(time.time()), self._steady_since, None
        with self.history.transaction() as history:
            ours = history.find(IS_OPEN, ROW.ref.in_(refs), only=(ROW.number, ROW.ref))
            new = {row.number: each.as_text() for row in ours if (each := refs[row.ref])}
            figures = sql.case(new, value=ROW.number, else_=ROW.figures) if new else ROW.figures
            by_key = ROW.number.in_([row.number for row in ours])  # It locks no other row.
            history.set(by_key, seen=now, figures=figures)
            history.set(by_key, IS_WELCOME, ROW.expires <= now, reason=EXPIRED)
            welcome = history.find(by_key, IS_OPEN, IS_WELCOME)
        self._steady_since = since or now
        if now - self._steady_since > LAPSE_SECONDS:
            for row in self.history.find(IS_OPEN, ROW.seen < now - LAPSE_SECONDS):
                self._end_and_log(row, NODE_LOST, row.seen)
        return list(welcome)

    def refuse(self, refusal: Refusal, id: str, server_id: str, **details: str) -> None:
        """Records a refusal, and logs it even while the database is away."""
        known: dict[str, object] = {}
        details |= {"server_id": server_id, "reason": refusal.reason, "node": self._node}
        with log.errors("A refusal couldn't be recorded"):
            known = _fields(row) if id and (row := self.history.get(id)) else {}
            stored = {name: str(known[name]) for name in WHOSE if name in known}
            stored |= {name: value for name, value in details.items() if name != "channel"}
            self.history.note(REFUSAL, session_id=id, **stored)
        log.event("session-refusal", **known | {"id": id, "detail": str(refusal)} | details)

    def _end_and_log(self, row: Row, reason: str, when: int) -> None:
        if _end(self.history, row, reason, when):
            self._log_ends([row])

    def _log_ends(self, rows: Sequence[Row]) -> None:
        for row in filter(None, (self.history.get(each.id) for each in rows)):
            log.event("session-end", **_fields(row))


def _end(history: History, row: Row, reason: str, when: int, by: str = "") -> bool:
    """Ends the row. One that was told to end keeps that reason."""
    same = ROW.id == row.id, ROW.ref == row.ref
    return bool(
        history.set(*same, IS_WELCOME, ended=when, reason=reason, closed_by=by)
        or history.set(*same, ROW.reason != "", ended=when)
        or history.set(*same, ended=when, reason=CLOSED)
    )


def _fields(row: Row, **newer: str) -> dict[str, object]:
    return {name: value for name in _LOGGED if (value := newer.get(name, getattr(row, name)))}
