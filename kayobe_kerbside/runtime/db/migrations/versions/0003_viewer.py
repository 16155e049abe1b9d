"""A session says whether it was in a browser."""

from kayobe_kerbside.runtime.db.migrations.steps import add, text

revision, down_revision = "0003", "0002"


def upgrade() -> None:
    add("mixin_history", text("viewer", 16))
