"""A session's route and terms join its row, and its events and used URLs stand beside it.

The history gains only columns, which MariaDB adds at once. An index would stall a Galera cluster.
"""

from typing import Any

import sqlalchemy as sql
from alembic import op

revision, down_revision = "0002", "0001"


def upgrade() -> None:
    present = {each["name"] for each in sql.inspect(op.get_bind()).get_columns("mixin_history")}
    columns: list[sql.Column[Any]] = [
        _text("claim", 255),
        sql.Column("connection_id", sql.BigInteger),
        _text("host", 255),
        sql.Column("port", sql.Integer),
        sql.Column("tls_port", sql.Integer),
        sql.Column("login", sql.Text),
        _text("displaces", 64),
        sql.Column("expires", sql.BigInteger),
        sql.Column("checked", sql.BigInteger),
    ]
    for column in columns:
        if column.name not in present:
            op.add_column("mixin_history", column)

    _create(
        "mixin_events",
        sql.Column(
            "number", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True
        ),
        sql.Column("time", sql.BigInteger, nullable=False),
        _text("kind", 16),
        _text("session_id", 64),
        _text("server_id", 36),
        _text("reason", 16),
        _text("user_name", 255),
        _text("address", 64),
        _text("node", 255),
    )
    for name in ("time", "session_id", "server_id"):
        op.create_index(f"ix_mixin_events_{name}", "mixin_events", [name], if_not_exists=True)
    _create(
        "mixin_urls",
        _text("digest", 64, primary_key=True),
        _text("session_id", 64),
        sql.Column("time", sql.BigInteger, nullable=False),
        sql.Column("delivered", sql.Boolean, nullable=False),
    )
    _create(
        "mixin_chores",
        _text("name", 32, primary_key=True),
        sql.Column("due", sql.BigInteger, nullable=False),
    )


def _create(name: str, *columns: sql.Column[Any]) -> None:
    op.create_table(
        name, *columns, mysql_charset="utf8mb4", mysql_collate="utf8mb4_bin", if_not_exists=True
    )


def _text(name: str, size: int, primary_key: bool = False) -> sql.Column[str]:
    kind = sql.String(size)
    return sql.Column(name, kind, nullable=False, server_default="", primary_key=primary_key)
