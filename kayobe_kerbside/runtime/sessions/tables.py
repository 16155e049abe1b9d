"""The mixin's own tables, in Kerbside's database. The package ``migrations`` makes them."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

METADATA = sql.MetaData()
_NUMBER = sql.BigInteger().with_variant(sql.Integer, "sqlite")


def _table(name: str, *columns: sql.Column[Any]) -> sql.Table:
    return sql.Table(name, METADATA, *columns, mysql_charset="utf8mb4", mysql_collate="utf8mb4_bin")


def _text(name: str, size: int, **options: bool) -> sql.Column[str]:
    return sql.Column(name, sql.String(size), nullable=False, server_default="", **options)  # type: ignore[arg-type]


# One row for each console file, which becomes its session's.
SESSIONS = _table(
    "mixin_history",
    # Each index ends in this, so a page in its order is read without sorting.
    sql.Column("number", _NUMBER, primary_key=True),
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
    _text("reason", 16),  # Set before the end where the session has been told to end.
    _text("closed_by", 255),
    sql.Column("seen", sql.BigInteger, nullable=False),  # When it was issued, or last known open.
    sql.Column("started", sql.BigInteger),
    sql.Column("ended", sql.BigInteger, index=True),
    _text("claim", 255),  # The main channel that has used the file. Empty while one may.
    # Where QEMU proved its instance, and so where the other channels go.
    sql.Column("connection_id", sql.BigInteger),
    _text("host", 255),
    sql.Column("port", sql.Integer),
    sql.Column("tls_port", sql.Integer),
    # The terms on which it was admitted.
    sql.Column("login", sql.Text),
    _text("displaces", 64),
    sql.Column("expires", sql.BigInteger),
    sql.Column("checked", sql.BigInteger),  # When Keystone last vouched for its user.
    _text("viewer", 16),  # "native" or "browser".
    _text("profile", 64),
    _text("owner_id", 64),  # The user who made the instance.
    sql.Column("last_input", sql.BigInteger),
    sql.Column("figures", sql.Text),
)
# Moves, refusals, closings, and what a profile allowed and blocked. A row is only ever added.
EVENTS = _table(
    "mixin_events",
    sql.Column("number", _NUMBER, primary_key=True),
    sql.Column("time", sql.BigInteger, nullable=False, index=True),
    _text("kind", 16),
    _text("session_id", 64, index=True),
    _text("server_id", 36, index=True),
    _text("reason", 16),
    _text("user_name", 255),
    _text("address", 64),
    _text("node", 255),
    _text("user_id", 64),
    _text("project_id", 64),
    _text("server_name", 255),
    sql.Column("amount", sql.BigInteger),
)
# The URLs of Nova's that have given their file, each by the SHA-256 of its token.
URLS = _table(
    "mixin_urls",
    _text("digest", 64, primary_key=True),
    _text("session_id", 64),
    sql.Column("time", sql.BigInteger, nullable=False),
    sql.Column("delivered", sql.Boolean, nullable=False),
)
# Work that one node does for all.
CHORES = _table(
    "mixin_chores",
    _text("name", 32, primary_key=True),
    sql.Column("due", sql.BigInteger, nullable=False),
)
# What the last deploy declared.
DECLARED = _table(
    "mixin_declared",
    _text("kind", 16, primary_key=True),
    _text("name", 255, primary_key=True),
    sql.Column("value", sql.Text, nullable=False),
)
# What each node last said of itself.
NODES = _table(
    "mixin_nodes",
    _text("name", 255, primary_key=True),
    sql.Column("seen", sql.BigInteger, nullable=False),
    sql.Column("status", sql.Text, nullable=False),
)

ROW, EVENT = SESSIONS.c, EVENTS.c
IS_OPEN = ROW.started.is_not(None) & ROW.ended.is_(None)
IS_WELCOME = (ROW.reason == "") & (ROW.closed_by == "")  # Nobody has told it to end.
IS_UNUSED = ROW.started.is_(None) & ROW.ended.is_(None) & IS_WELCOME

# The kinds of event.
MOVE, REFUSAL, CLOSING, ALLOWED, BLOCKED = "move", "refusal", "closing", "allowed", "blocked"

Row = sql.Row[Any]
Columns = Sequence[sql.ColumnElement[Any]]
Condition = sql.ColumnElement[bool]
