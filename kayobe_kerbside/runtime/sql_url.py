"""Read ``sql_url`` with the very code that Kerbside reads it with."""

from __future__ import annotations

from typing import Any

from sqlalchemy.dialects.mysql.pymysql import dialect
from sqlalchemy.engine import make_url
from sqlalchemy.exc import ArgumentError

from .settings import Failure

_NEEDED = "sql_url in kerbside.ini must name a user, a password, a host and a database"


def connect_arguments(url: str) -> dict[str, Any]:
    """The arguments of ``pymysql.connect`` that say where, as whom and how securely."""
    try:
        _, arguments = dialect().create_connect_args(make_url(url))
    except (ArgumentError, ValueError):  # Its text quotes the URL.
        raise Failure(_NEEDED) from None
    if not {"user", "host", "database"} <= arguments.keys():
        raise Failure(_NEEDED)
    return {"port": 3306, "password": "", **arguments}
