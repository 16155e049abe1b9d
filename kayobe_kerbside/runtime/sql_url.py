"""Read ``sql_url`` as SQLAlchemy does, which takes longer to import than a status check to run."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import parse_qsl, unquote

from .settings import Failure

# Not urlsplit(), which ends a password at a bare "/" or "#".
_URL = re.compile(
    r"[\w+]+://(?P<user>[^:/]+):(?P<password>[^@]*)@"
    r"(?:\[(?P<ipv6>[^/?]+)\]|(?P<host>[^/:?@]+))(?::(?P<port>[0-9]+))?"
    r"/(?P<database>[^?]+)(?:\?(?P<query>.*))?"
)
_TLS_FILES = ("ssl_ca", "ssl_capath", "ssl_cert", "ssl_key", "ssl_cipher")
_AS_GIVEN = ("charset", "unix_socket", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_TRUE = ("true", "yes", "on", "y", "t", "1")


def connect_arguments(url: str) -> dict[str, Any]:
    """The arguments of ``pymysql.connect`` that say where, as whom and how securely."""
    parts = _URL.fullmatch(url)
    if not parts:
        raise Failure("sql_url in kerbside.ini must name a user, a password, a host and a database")
    query = dict(parse_qsl(parts["query"] or ""))
    tls: dict[str, Any] = {
        key.removeprefix("ssl_"): query[key] for key in _TLS_FILES if key in query
    }
    if "ssl_check_hostname" in query:
        tls["check_hostname"] = query["ssl_check_hostname"].lower() in _TRUE
    return {
        "host": parts["ipv6"] or parts["host"],
        "port": int(parts["port"] or 3306),
        **{key: unquote(parts[key]) for key in ("user", "password", "database")},
        **{key: query[key] for key in _AS_GIVEN if key in query},
        **({"ssl": tls} if tls else {}),
    }
