"""Reads and changes rows, each time in a transaction of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

_READ_AT_ONCE, _DELETED_AT_ONCE = 50_000, 500


class Rows:
    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine

    def read(self, query: sql.Executable) -> Sequence[sql.Row[Any]]:
        with self._engine.connect() as connection:
            return connection.execute(query).all()

    def change(self, statement: sql.Executable) -> int:
        with self._engine.begin() as connection:
            return connection.execute(statement).rowcount

    def delete(self, table: sql.Table, *conditions: sql.ColumnElement[bool]) -> None:
        """By key and in small steps. One DELETE would lock all it scanned, and strain Galera."""
        key = list(table.primary_key)
        while doomed := self.read(sql.select(*key).where(*conditions).limit(_READ_AT_ONCE)):
            for start in range(0, len(doomed), _DELETED_AT_ONCE):
                some = doomed[start : start + _DELETED_AT_ONCE]
                self.change(table.delete().where(sql.tuple_(*key).in_(some)))
