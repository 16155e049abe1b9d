"""Every session, open or ended: who had it, from where, and why it ended."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain, compress, product
from typing import Any, NamedTuple

import sqlalchemy as sql

from ...common.sessions import RESUME_SECONDS
from ..db.rows import Rows
from .tables import EVENT, EVENTS, IS_OPEN, REFUSAL, ROW, SESSIONS, URLS, Columns, Condition, Row

DAY = 86_400
# A node vouches for its sessions this often. Those of a dead node lapse, even by a clock that is
# half a minute out.
BEAT_SECONDS = 10
LAPSE_SECONDS = 45
# For how long a viewer that was cut off may be trying to come back.
RESUMABLE_SECONDS = RESUME_SECONDS + 30
MOST_EVENTS = 100
# A session that Keystone hasn't vouched for in this long raises an alert.
UNCHECKED_SECONDS = 120
# Longer than any file waits to be used.
_ISSUE_SECONDS = 3600


def is_unchecked(row: Row) -> bool:
    return bool(row.user_id) and (row.checked or row.started) < time.time() - UNCHECKED_SECONDS


class SessionFilter(NamedTuple):
    """Narrows the sessions down. A server or a user is an id or a name, and empty is any."""

    project_ids: Sequence[str] = ()
    server: str = ""
    user: str = ""

    def queries(self) -> Iterator[tuple[Condition, ...]]:
        """Each is a query of its own, since for an OR MariaDB sorts every row that matches."""
        choices = (
            [ROW.project_id == id for id in self.project_ids],
            [ROW.server_id == self.server.lower(), ROW.server_name == self.server],
            [ROW.user_id == self.user, ROW.user_name == self.user],
        )
        return product(*compress(choices, self))


class Span(NamedTuple):
    since: int | None = None
    until: int | None = None


class History(Rows):
    def add(self, id: str, **values: Any) -> None:
        self.change(SESSIONS.insert().values({"id": id, "seen": int(time.time())} | values))

    def set(self, *conditions: Condition, **values: Any) -> int:
        """Changes the rows that meet the conditions and haven't ended, and counts them."""
        return self.change(SESSIONS.update().where(ROW.ended.is_(None), *conditions).values(values))

    def note(self, kind: str, **values: str) -> None:
        self.change(EVENTS.insert().values(time=int(time.time()), kind=kind, **values))

    def get(self, id: str) -> Row | None:
        return self.first(ROW.id == id)

    def first(self, *conditions: Condition, only: Columns = ()) -> Row | None:
        return next(iter(self.find(*conditions, only=only, limit=1)), None)

    def find(
        self, *conditions: Condition, only: Columns = (), limit: int | None = None
    ) -> Sequence[Row]:
        """The newest first. A login asks for ``only`` what it needs, as each column costs time."""
        query = sql.select(*only) if only else SESSIONS.select()
        return self.read(query.where(*conditions).order_by(ROW.number.desc()).limit(limit))

    def has_event(self, *conditions: Condition) -> bool:
        return bool(self.read(sql.select(EVENT.number).where(*conditions).limit(1)))

    def events(self, *conditions: Condition) -> Sequence[Row]:
        """The latest ``MOST_EVENTS``, in the order in which they happened."""
        newest_first = EVENTS.select().where(*conditions).order_by(EVENT.number.desc())
        return self.read(newest_first.limit(MOST_EVENTS))[::-1]

    def page(
        self, wanted: SessionFilter, ended: bool, span: Span, after: Row | None, limit: int
    ) -> Sequence[Row]:
        """The open ones, or the ended ones. A span adds those that were open at any time in it."""
        has_ended = ROW.ended.is_not(None) if span.since is None else ROW.ended >= span.since
        when = [has_ended if ended else IS_OPEN if span == Span() else IS_OPEN | has_ended]
        if span.until is not None:
            when += [ROW.started <= span.until, *self._issued_by(span.until)]
        if after:
            when.append(ROW.number < after.number)
        return self._of(wanted, *when, limit=limit)

    def refusals(
        self, wanted: SessionFilter, span: Span, before: int | None, limit: int
    ) -> Sequence[Row]:
        """The newest first. ``before`` is the number of one that has been listed."""
        server = (EVENT.server_id == wanted.server.lower()) | (EVENT.server_name == wanted.server)
        user = (EVENT.user_id == wanted.user) | (EVENT.user_name == wanted.user)
        conditions: list[Condition] = [
            *compress((EVENT.project_id.in_(wanted.project_ids), server, user), wanted)
        ]
        conditions += [EVENT.time >= span.since] if span.since is not None else []
        conditions += [EVENT.time <= span.until] if span.until is not None else []
        conditions += [EVENT.number < before] if before else []
        query = EVENTS.select().where(EVENT.kind == REFUSAL, *conditions)
        return self.read(query.order_by(EVENT.number.desc()).limit(limit))

    def projects_called(self, name: str) -> list[str]:
        """Finds the IDs of those whose newest row has that name. The names have no index."""
        newest = self.read(sql.select(sql.func.max(ROW.number)).group_by(ROW.project_id))
        is_newest = ROW.number.in_([number for (number,) in newest])
        rows = self.find(is_newest, ROW.project_name == name, only=[ROW.project_id])
        return [row.project_id for row in rows]

    def _issued_by(self, time: int) -> list[Condition]:
        """Spares a list the rows that came later, since no index has the start of a session."""
        late = time + _ISSUE_SECONDS
        query = sql.select(ROW.number).where(ROW.ended > late, ROW.started > late)
        return [ROW.number < row.number for row in self.read(query.order_by(ROW.ended).limit(1))]

    def recent(self, wanted: SessionFilter) -> Sequence[Row]:
        """The open sessions, and the files and sessions of the last day."""
        return self._of(wanted, ROW.ended.is_(None) | (ROW.ended > time.time() - DAY))

    def successor(self, row: Row) -> Row | None:
        """The newest session that the same instance has had since this one started."""
        same = ROW.server_id == row.server_id, ROW.source == row.source, ROW.id != row.id
        return self.first(*same, ROW.started >= row.started) if row.started else None

    def prune(self, days: int, token_seconds: int) -> None:
        """Deletes old rows. 0 days keeps every session."""
        now = time.time()
        self.delete(SESSIONS, ROW.ended.is_(None), ROW.started.is_(None), ROW.seen < now - DAY)
        self.delete(URLS, URLS.c.time < now - token_seconds - DAY)
        if days:
            self.delete(SESSIONS, ROW.ended < now - days * DAY)
            self.delete(EVENTS, EVENT.time < now - days * DAY)

    def _of(
        self, wanted: SessionFilter, *conditions: Condition, limit: int | None = None
    ) -> Sequence[Row]:
        found = (self.find(*conditions, *reading, limit=limit) for reading in wanted.queries())
        rows = {row.number: row for row in chain(*found)}
        return [rows[number] for number in sorted(rows, reverse=True)[:limit]]
