"""The table in which nodes of release 1.0 keep their open sessions, until a roll replaces them."""

import time
from contextlib import suppress

import sqlalchemy as sql
from sqlalchemy.exc import OperationalError, ProgrammingError

from .history import History
from .tables import Row

_ROUTE = ("connection_id", "host", "port", "tls_port")
_COLUMNS = ("session_id", "connection_ref", "instance", "seen", *_ROUTE)
_TABLE = sql.table("mixin_sessions", *map(sql.column, _COLUMNS))
_UNUSED_SECONDS = 3600
_STARTED = time.monotonic()


def announce_return(history: History, before: Row) -> None:
    """Tells such a node that its viewer has arrived, or it would wait and count it as cut."""
    if before.port is None and (row := history.get(before.id)):  # It records no route in the row.
        names = {"session_id": row.id, "connection_ref": row.ref, "instance": row.server_id}
        route = {name: getattr(row, name) for name in ("seen", *_ROUTE)}
        with history.transaction() as both:
            both.change(_TABLE.delete().where(_TABLE.c.session_id == row.id))
            both.change(_TABLE.insert().values(names | route))


def drop_once_unused(history: History) -> None:
    """Drops its table once the roll is over, since the nodes that come later still need it."""
    if time.monotonic() - _STARTED > _UNUSED_SECONDS:
        with suppress(OperationalError, ProgrammingError):  # There is no such table.
            is_used = _TABLE.c.seen > time.time() - _UNUSED_SECONDS
            if not history.read(sql.select(_TABLE.c.seen).where(is_used)):
                history.change(sql.text("DROP TABLE mixin_sessions"))
