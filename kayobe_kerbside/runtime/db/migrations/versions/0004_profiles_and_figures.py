"""A session has a profile and figures. A deploy declares profiles, and each node its state."""

import sqlalchemy as sql

from kayobe_kerbside.runtime.db.migrations.steps import add, create, text

revision, down_revision = "0004", "0003"


def upgrade() -> None:
    add(
        "mixin_history",
        text("profile", 64),
        text("owner_id", 64),
        sql.Column("last_input", sql.BigInteger),
        sql.Column("figures", sql.Text),
    )
    add(
        "mixin_events",
        text("user_id", 64),
        text("project_id", 64),
        text("server_name", 255),
        sql.Column("amount", sql.BigInteger),
    )
    create(
        "mixin_declared",
        text("kind", 16, primary_key=True),
        text("name", 255, primary_key=True),
        sql.Column("value", sql.Text, nullable=False),
    )
    create(
        "mixin_nodes",
        text("name", 255, primary_key=True),
        sql.Column("seen", sql.BigInteger, nullable=False),
        sql.Column("status", sql.Text, nullable=False),
    )
