"""The history of sessions. Release 1.0 made this table itself, and it is then taken over."""

import sqlalchemy as sql
from alembic import op

revision, down_revision = "0001", None

_TEXTS = {
    "id": 64, "source": 255, "server_id": 36, "server_name": 255, "project_id": 64,
    "project_name": 255, "user_id": 64, "user_name": 255, "address": 64, "node": 255, "ref": 255,
    "reason": 16, "closed_by": 255,
}  # fmt: skip


def upgrade() -> None:
    op.create_table(
        "mixin_history",
        sql.Column(
            "number", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True
        ),
        *(
            sql.Column(name, sql.String(size), nullable=False, server_default="")
            for name, size in _TEXTS.items()
        ),
        sql.Column("seen", sql.BigInteger, nullable=False),
        sql.Column("started", sql.BigInteger),
        sql.Column("ended", sql.BigInteger),
        sql.UniqueConstraint("id"),
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        if_not_exists=True,
    )
    for name in ("server_id", "server_name", "project_id", "user_id", "user_name", "ended"):
        op.create_index(f"ix_mixin_history_{name}", "mixin_history", [name], if_not_exists=True)
