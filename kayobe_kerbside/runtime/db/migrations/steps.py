"""Steps that can be taken again, since MariaDB undoes none of a migration that is cut off."""

from typing import Any

import sqlalchemy as sql
from alembic import op


def create(table: str, *columns: sql.Column[Any]) -> None:
    op.create_table(
        table, *columns, mysql_charset="utf8mb4", mysql_collate="utf8mb4_bin", if_not_exists=True
    )


def add(table: str, *columns: sql.Column[Any]) -> None:
    present = {each["name"] for each in sql.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def text(name: str, size: int, primary_key: bool = False) -> sql.Column[str]:
    kind = sql.String(size)
    return sql.Column(name, kind, nullable=False, server_default="", primary_key=primary_key)
