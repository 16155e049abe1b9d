"""Reads and changes rows, each time in a transaction of its own unless one is given."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from typing import Any, TypeVar

import sqlalchemy as sql

_READ_AT_ONCE, _DELETED_AT_ONCE = 50_000, 500
_IDLE_SECONDS = 0.2
_Self = TypeVar("_Self", bound="Rows")


class Rows:
    def __init__(self, engine: sql.Engine) -> None:
        self._begin: Any = engine.begin

    @contextmanager
    def transaction(self: _Self) -> Iterator[_Self]:
        """Gives the same object, all of whose changes are committed together or not at all."""
        with self._begin() as connection:
            within = copy(self)
            within._begin = lambda: nullcontext(connection)
            yield within

    def read(self, query: sql.Executable) -> Sequence[Any]:
        with self._begin() as connection:
            return list(connection.execute(query))

    def change(self, statement: sql.Executable) -> int:
        """Returns how many rows the statement matched."""
        with self._begin() as connection:
            return int(connection.execute(statement).rowcount)

    def add_all(self, insert: sql.Executable, rows: Sequence[dict[str, Any]]) -> None:
        with self._begin() as connection:
            connection.execute(insert, rows)

    def delete(self, table: sql.Table, *conditions: sql.ColumnElement[bool]) -> None:
        """Deletes by key, in steps. One DELETE would lock all it scanned, and strain Galera."""
        key = list(table.primary_key)
        while doomed := self.read(sql.select(*key).where(*conditions).limit(_READ_AT_ONCE)):
            for start in range(0, len(doomed), _DELETED_AT_ONCE):
                some = doomed[start : start + _DELETED_AT_ONCE]
                self.change(table.delete().where(sql.tuple_(*key).in_(some)))


def ping_when_idle(pool: sql.Pool) -> None:
    """Pings as ``pool_pre_ping`` does, but not a connection that has only just answered."""

    @sql.event.listens_for(pool, "checkin")
    def note_use(_connection: Any, record: Any) -> None:
        record.info["used"] = time.monotonic()

    @sql.event.listens_for(pool, "checkout")
    def ping(connection: Any, record: Any, _proxy: Any) -> None:
        if time.monotonic() - record.info.get("used", math.inf) > _IDLE_SECONDS:
            try:
                connection.ping(False)  # It must not reconnect by itself.
            except connection.Error as error:
                raise sql.exc.InvalidatePoolError from error  # Its fellows are as dead.
