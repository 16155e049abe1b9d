"""What a node's sessions have done since it last wrote that down. It never holds any content."""

import threading
import time
from collections import Counter

import sqlalchemy as sql

from .. import log
from .history import History
from .tables import ALLOWED, BLOCKED, EVENT, EVENTS, ROW


class Activity:
    def __init__(self, history: History) -> None:
        self._history, self._lock = history, threading.Lock()
        self._inputs: dict[str, int] = {}
        self._transfers: Counter[tuple[str, str, str]] = Counter()

    def note_input(self, session: str) -> None:
        with self._lock:
            self._inputs[session] = int(time.time())

    def note_transfer(self, session: str, what: str, is_allowed: bool) -> None:
        with self._lock:
            self._transfers[session, what, ALLOWED if is_allowed else BLOCKED] += 1

    def write(self) -> None:
        """Writes it all. If that fails, it is kept for the next time."""
        with self._lock:
            inputs, transfers = self._inputs, self._transfers
            self._inputs, self._transfers = {}, Counter()
        try:
            if inputs or transfers:
                self._store(inputs, transfers)
        except Exception:
            with self._lock:
                self._inputs = inputs | self._inputs
                self._transfers += transfers
            raise
        for (id, what, outcome), amount in transfers.items():
            log.event("session-transfer", id=id, what=what, outcome=outcome, amount=amount)

    def _store(self, inputs: dict[str, int], transfers: Counter[tuple[str, str, str]]) -> None:
        now = int(time.time())
        events = [
            {"time": now, "kind": kind, "session_id": id, "reason": what, "amount": amount}
            for (id, what, kind), amount in transfers.items()
        ]
        with self._history.transaction() as history:
            if inputs:
                history.set(ROW.id.in_(inputs), last_input=sql.case(inputs, value=ROW.id))
            if events:
                history.add_all(EVENTS.insert(), events)


def transfers_of(history: History, session: str) -> dict[str, dict[str, int]]:
    """Gives, for each thing that the session has tried, how often it was allowed and blocked."""
    theirs = EVENT.session_id == session, EVENT.kind.in_([ALLOWED, BLOCKED])
    sums = sql.select(EVENT.reason, EVENT.kind, sql.func.sum(EVENT.amount)).where(*theirs)
    found: dict[str, dict[str, int]] = {}
    for what, outcome, amount in history.read(sums.group_by(EVENT.reason, EVENT.kind)):
        found.setdefault(what, {ALLOWED: 0, BLOCKED: 0})[outcome] = int(amount)
    return dict(sorted(found.items()))
