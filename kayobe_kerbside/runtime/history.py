"""Every session, open or ended: who had it, from where, and why it ended.

A row is made when a console file is handed out, so that a file can be revoked before it is used.
The table is the mixin's own, in Kerbside's database. An earlier release passes over it.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, compress, product
from typing import Any, NamedTuple

import sqlalchemy as sql

from .rows import Rows

DAY = 86_400


def _text(name: str, size: int, **options: bool) -> sql.Column[str]:
    return sql.Column(name, sql.String(size), nullable=False, server_default="", **options)  # type: ignore[arg-type]


TABLE = sql.Table(
    "mixin_history",
    sql.MetaData(),
    # Each index ends in this, so a page in its order is read without sorting.
    sql.Column("number", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True),
    _text("id", 64, unique=True),
    _text("source", 255),
    _text("server_id", 36, index=True),
    _text("server_name", 255, index=True),
    _text("project_id", 64, index=True),
    _text("project_name", 255),
    _text("user_id", 64, index=True),
    _text("user_name", 255, index=True),
    _text("address", 64),
    _text("node", 255),
    _text("ref", 255),  # Its main channel's, which changes at each move.
    _text("reason", 16),
    _text("closed_by", 255),
    sql.Column("seen", sql.BigInteger, nullable=False),  # When it was issued, or last known open.
    sql.Column("started", sql.BigInteger),
    sql.Column("ended", sql.BigInteger, index=True),
    mysql_charset="utf8mb4",
    mysql_collate="utf8mb4_bin",
)
ROW = TABLE.c
IS_OPEN = ROW.started.is_not(None) & ROW.ended.is_(None)

Row = sql.Row[Any]
Condition = sql.ColumnElement[bool]


class Whose(NamedTuple):
    """Narrows the sessions down. A server or a user is an id or a name, and empty is any."""

    project_id: str = ""
    server: str = ""
    user: str = ""

    def readings(self) -> Iterator[tuple[Condition, ...]]:
        """Each is a query of its own, since for an OR MariaDB sorts every row that matches."""
        choices = (
            [ROW.project_id == self.project_id],
            [ROW.server_id == self.server.lower(), ROW.server_name == self.server],
            [ROW.user_id == self.user, ROW.user_name == self.user],
        )
        return product(*compress(choices, self))


class History(Rows):
    def prepare(self) -> None:
        """Also after the start, since a database that came back from a backup may lack it."""
        TABLE.create(self._engine, checkfirst=True)

    def add(self, id: str, **values: str) -> None:
        self.change(TABLE.insert().values(id=id, seen=int(time.time()), **values))

    def set(self, *conditions: Condition, **values: Any) -> int:
        """Returns how many rows met the conditions."""
        return self.change(TABLE.update().where(*conditions).values(values))

    def get(self, id: str) -> Row | None:
        return next(iter(self.find(ROW.id == id)), None)

    def find(self, *conditions: Condition, limit: int | None = None) -> Sequence[Row]:
        """The newest first."""
        return self.read(TABLE.select().where(*conditions).order_by(ROW.number.desc()).limit(limit))

    def page(
        self, whose: Whose, ended: bool, since: int | None, after: Row | None, limit: int
    ) -> Sequence[Row]:
        """The open ones, or the ended ones. ``since`` adds those that were open at or after it."""
        when: Condition
        if since is None:
            when = ROW.ended.is_not(None) if ended else IS_OPEN
        else:
            when = ROW.ended >= since if ended else IS_OPEN | (ROW.ended >= since)
        rest = [ROW.number < after.number] if after else []
        return self._of(whose, when, *rest, limit=limit)

    def usable(self, whose: Whose, seconds: int) -> Sequence[Row]:
        """Those that are open, and those that could open within ``seconds`` of their last use."""
        lately = time.time() - seconds
        unused = ROW.ended.is_(None) & (ROW.seen > lately)
        return self._of(whose, IS_OPEN | unused | (ROW.ended > lately))

    def close(self, ids: Collection[str], by: str) -> None:
        """None of them starts again. An open one stays open here until its node has ended it."""
        self.set(ROW.id.in_(ids), ROW.closed_by == "", closed_by=by)

    def is_replaced(self, row: Row) -> bool:
        same = ROW.server_id == row.server_id, ROW.source == row.source, ROW.id != row.id
        return bool(row.started and self.find(*same, ROW.started >= row.started, limit=1))

    def prune(self, days: int) -> None:
        """0 days keeps every session."""
        now = time.time()
        self.delete(TABLE, ROW.ended.is_(None), ROW.started.is_(None), ROW.seen < now - DAY)
        if days:
            self.delete(TABLE, ROW.ended < now - days * DAY)

    def _of(self, whose: Whose, *conditions: Condition, limit: int | None = None) -> Sequence[Row]:
        found = (self.find(*conditions, *reading, limit=limit) for reading in whose.readings())
        rows = {row.number: row for row in chain(*found)}
        return [rows[number] for number in sorted(rows, reverse=True)[:limit]]
