"""The open sessions of every node, each with the address at which QEMU proved its instance.

The table is the mixin's own, in Kerbside's database. An earlier release passes over it.
"""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import Any

import sqlalchemy as sql

from ..rows import Rows
from .messages import Address

# A node vouches for its sessions this often. Those of a dead node lapse, even by a clock that is
# half a minute out.
BEAT_SECONDS = 10
LAPSE_SECONDS = 45
FORGET_SECONDS = 86_400

TABLE = sql.Table(
    "mixin_sessions",
    sql.MetaData(),
    sql.Column("session_id", sql.String(64), primary_key=True),
    sql.Column("connection_ref", sql.String(255), nullable=False),  # The main channel's.
    sql.Column("connection_id", sql.BigInteger, nullable=False),
    sql.Column("instance", sql.String(36), nullable=False),
    sql.Column("host", sql.String(255), nullable=False),
    sql.Column("port", sql.Integer, nullable=False),
    sql.Column("tls_port", sql.Integer, nullable=False),
    sql.Column("seen", sql.BigInteger, nullable=False),
)
_ROW = TABLE.c


class Sessions(Rows):
    def prepare(self) -> None:
        """Also after the start, since a database that came back from a backup may lack it."""
        TABLE.create(self._engine, checkfirst=True)

    def open(self, session: str, ref: str, connection_id: int, instance: str, at: Address) -> None:
        """A session that has moved or come back replaces what it was."""
        row = {"connection_ref": ref, "connection_id": connection_id, "instance": instance}
        row |= at._asdict() | {"seen": int(time.time())}
        if not self.change(TABLE.update().where(_ROW.session_id == session).values(row)):
            self.change(TABLE.insert().values(session_id=session, **row))

    def close(self, session: str, ref: str) -> None:
        self.change(TABLE.delete().where(_ROW.session_id == session, _ROW.connection_ref == ref))

    def beat(self, sessions: Collection[str]) -> None:
        if sessions:
            ours = _ROW.session_id.in_(sessions)
            self.change(TABLE.update().where(ours).values(seen=int(time.time())))

    def forget_lapsed(self) -> None:
        self.change(TABLE.delete().where(_ROW.seen < time.time() - FORGET_SECONDS))

    def address_of(self, session: str, connection_id: int) -> Address | None:
        row = self._first(_ROW.session_id == session, _ROW.connection_id == connection_id)
        return Address(row.host, row.port, row.tls_port) if row else None

    def holder(self, address: Address, other_than: str) -> str:
        """The instance that is known to have either of these ports, or nothing."""
        ports = [port for port in (address.port, address.tls_port) if port]
        shared = _ROW.port.in_(ports) | _ROW.tls_port.in_(ports)
        row = self._first(_ROW.host == address.host, shared, _ROW.instance != other_than)
        return row.instance if row else ""

    def is_viewed(self, instance: str) -> bool:
        return bool(self._first(_ROW.instance == instance))

    def has_returned(self, session: str, old_ref: str) -> bool:
        return bool(self._first(_ROW.session_id == session, _ROW.connection_ref != old_ref))

    def _first(self, *conditions: sql.ColumnElement[bool]) -> sql.Row[Any] | None:
        live = _ROW.seen > time.time() - LAPSE_SECONDS
        return next(iter(self.read(TABLE.select().where(live, *conditions).limit(1))), None)
