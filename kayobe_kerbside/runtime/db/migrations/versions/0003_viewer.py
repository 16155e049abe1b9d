"""A session says whether it was in a browser."""

import sqlalchemy as sql
from alembic import op

revision, down_revision = "0003", "0002"


def upgrade() -> None:
    present = {each["name"] for each in sql.inspect(op.get_bind()).get_columns("mixin_history")}
    if "viewer" not in present:
        column = sql.Column("viewer", sql.String(16), nullable=False, server_default="")
        op.add_column("mixin_history", column)
