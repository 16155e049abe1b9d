"""A session's route and terms join its row, and its events and used URLs stand beside it.

The history gains only columns, which MariaDB adds at once. An index would stall a Galera cluster.
"""

import sqlalchemy as sql
from alembic import op

from kayobe_kerbside.runtime.db.migrations.steps import add, create, text

revision, down_revision = "0002", "0001"


def upgrade() -> None:
    add(
        "mixin_history",
        text("claim", 255),
        sql.Column("connection_id", sql.BigInteger),
        text("host", 255),
        sql.Column("port", sql.Integer),
        sql.Column("tls_port", sql.Integer),
        sql.Column("login", sql.Text),
        text("displaces", 64),
        sql.Column("expires", sql.BigInteger),
        sql.Column("checked", sql.BigInteger),
    )
    create(
        "mixin_events",
        sql.Column(
            "number", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True
        ),
        sql.Column("time", sql.BigInteger, nullable=False),
        text("kind", 16),
        text("session_id", 64),
        text("server_id", 36),
        text("reason", 16),
        text("user_name", 255),
        text("address", 64),
        text("node", 255),
    )
    for name in ("time", "session_id", "server_id"):
        op.create_index(f"ix_mixin_events_{name}", "mixin_events", [name], if_not_exists=True)
    create(
        "mixin_urls",
        text("digest", 64, primary_key=True),
        text("session_id", 64),
        sql.Column("time", sql.BigInteger, nullable=False),
        sql.Column("delivered", sql.Boolean, nullable=False),
    )
    create(
        "mixin_chores",
        text("name", 32, primary_key=True),
        sql.Column("due", sql.BigInteger, nullable=False),
    )
