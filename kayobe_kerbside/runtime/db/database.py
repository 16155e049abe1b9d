"""Make, inspect, migrate and drop Kerbside's database."""

import shutil
import subprocess
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import Any

import pymysql
import sqlalchemy
from pymysql.constants import ER
from sqlalchemy.dialects.mysql.pymysql import dialect

from ...common.scrub import one_line
from ...common.sockets import Deadline
from .. import log, settings
from ..settings import CommandError, DatabaseLogin
from . import migrations, schema

LOOK_SECONDS = 6
CHANGE_SECONDS = 60

NOT_IN_PROXYSQL = (
    "ProxySQL doesn't have this login yet, so the database was left as it is."
    " Run Kayobe's service reconfigure with the tags kerbside and loadbalancer"
)

_KERBSIDES_VERSION = "alembic_version"
_NEEDED = "sql_url in kerbside.ini must name a user, a password, a host and a database"
_ANY_HOST = "%"
_SCHEMA = "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s"
_USER = "SELECT 1 FROM mysql.user WHERE user = %s AND host = %s"
_REFUSED_BY_PROXYSQL = "ProxySQL Error: Access denied"


def status() -> dict[str, str | int]:
    """Describes the database and the room for logs, as ``agent.node.status`` reads them."""
    revision, error = _look()
    free = shutil.disk_usage(settings.path("var/log/kolla")).free
    return {
        "database": error,
        "schema": revision,
        "schema_wanted": schema.heads(),
        "log_free": free,
    }


def answers() -> bool:
    _, error = _look()
    return not error


def create(root: DatabaseLogin) -> bool:
    if _exists(root):
        return False
    ours = _ours()
    account = (ours["user"], _ANY_HOST)
    # In a grant, a database's name is a LIKE pattern.
    pattern = ours["database"].replace("_", r"\_").replace("%", r"\%")
    with _as_root(root) as cursor:
        cursor.execute(f"CREATE DATABASE IF NOT EXISTS {_quoted(ours['database'])}", ())
        for verb in ("CREATE USER IF NOT EXISTS", "ALTER USER"):
            cursor.execute(f"{verb} %s@%s IDENTIFIED BY %s", (*account, ours["password"]))
        cursor.execute(f"GRANT ALL PRIVILEGES ON {_quoted(pattern)}.* TO %s@%s", account)
    return True


def _exists(root: DatabaseLogin) -> bool:
    """Whether MariaDB itself has our database, user and password.

    ProxySQL admits a client by its own list of users, and may lend it a connection that was made
    before the user or the database was dropped. So neither a login nor ``SELECT 1`` shows it.
    """
    ours = _ours()
    try:
        with _cursor(ours, LOOK_SECONDS) as cursor:
            return not _lacks_user(root) and bool(
                cursor.execute("SHOW GRANTS") and cursor.execute(_SCHEMA, [ours["database"]])
            )
    except CommandError as failure:
        if _REFUSED_BY_PROXYSQL in str(failure):
            # A new password in MariaDB alone would lock out the nodes that are still serving.
            raise CommandError(f"{failure}. {NOT_IN_PROXYSQL}") from None
        return False


def _lacks_user(root: DatabaseLogin) -> bool:
    """Whether it is missing. Ask before any query of ours, for which ProxySQL would log in as us.

    MariaDB may refuse a user that it doesn't know with error 1698. ProxySQL takes that for a
    broken server, and for some seconds sends it no query of any service.
    """
    with suppress(CommandError), _as_root(root) as cursor:
        return not cursor.execute(_USER, (_ours()["user"], _ANY_HOST))
    return False  # A site that made the database by hand may give us no administrator.


def drop(root: DatabaseLogin) -> bool:
    ours = _ours()
    account = (ours["user"], _ANY_HOST)
    with _as_root(root) as cursor:
        found = cursor.execute(_SCHEMA, [ours["database"]])
        found += cursor.execute(_USER, account)
        if found:
            cursor.execute(f"DROP DATABASE IF EXISTS {_quoted(ours['database'])}", ())
            cursor.execute("DROP USER IF EXISTS %s@%s", account)
    return bool(found)


def migrate() -> bool:
    """Brings Kerbside's tables up to date, and then the mixin's own."""
    steps = [
        ("Kerbside", _KERBSIDES_VERSION, schema.shipped(), _upgrade_kerbsides),
        ("mixin", migrations.VERSION_TABLE, schema.ours(), _upgrade_ours),
    ]
    due = []
    for owner, table, shipped, upgrade in steps:
        revision = _revision(table)
        if revision and revision not in shipped.known:
            raise CommandError(
                f"The database's schema, {revision}, is newer than this {owner}'s, {shipped.head}. "
                f"Deploy the {owner} that made it, or a later one."
            )
        due += [upgrade] if revision != shipped.head else []
    for upgrade in due:
        upgrade()
    return bool(due)


@contextmanager
def engine(failure: str) -> Iterator[sqlalchemy.Engine]:
    """Gives a command its own. Any error of the database's ends the command with ``failure``."""
    try:
        yield sqlalchemy.create_engine(settings.option("sql_url"))
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise CommandError(f"{failure}: {log.reason(error)}") from None


def _upgrade_ours() -> None:
    with engine("The mixin's tables couldn't be migrated") as ours:
        schema.upgrade(ours)


def _upgrade_kerbsides() -> None:
    upgrade = subprocess.run(
        ["kerbside", "db", "upgrade"],
        env=settings.environment(),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if upgrade.returncode:
        reason = upgrade.stderr.rpartition("Database upgrade failed: ")[2]
        raise CommandError(
            f"kerbside db upgrade failed: {one_line(reason, [_ours()['password']], 400)}"
        )


def _look() -> tuple[str, str]:
    """Reads both revisions, or an error, within a time. PyMySQL limits only each single read."""
    try:
        return Deadline(LOOK_SECONDS + 1).call(_revisions), ""
    except CommandError as failure:
        return "", str(failure)
    except futures.TimeoutError:
        return "", f"The database didn't answer in {LOOK_SECONDS} s"


def _revisions() -> str:
    return f"{_revision(_KERBSIDES_VERSION)} {_revision(migrations.VERSION_TABLE)}".rstrip()


def _revision(table: str) -> str:
    with _cursor(_ours(), LOOK_SECONDS) as cursor:
        try:
            # Writes nothing, yet fails as the proxy does if the server is read-only or locked.
            cursor.execute(f"UPDATE {table} SET version_num = version_num WHERE FALSE")
        except pymysql.ProgrammingError as error:
            if error.args[0] == ER.NO_SUCH_TABLE:
                return ""
            raise
        return cursor.fetchone()[0] if cursor.execute(f"SELECT * FROM {table}") else ""


def _ours() -> dict[str, Any]:
    return connect_arguments(settings.option("sql_url"))


@contextmanager
def _as_root(root: DatabaseLogin) -> Iterator[Any]:
    ours = _ours()
    if ours["user"] == root.user:
        raise CommandError(
            f"sql_url names the administrator, {root.user}. Give Kerbside its own user."
        )
    # No default schema: ProxySQL would route by it, and it may not exist yet.
    with _cursor(ours | root.model_dump() | {"database": None}, CHANGE_SECONDS) as cursor:
        yield cursor


@contextmanager
def _cursor(arguments: dict[str, Any], seconds: int) -> Iterator[Any]:
    limits = {"connect_timeout": LOOK_SECONDS, "read_timeout": seconds, "write_timeout": seconds}
    try:
        with pymysql.connect(**arguments | limits | {"autocommit": True}) as connection:
            yield connection.cursor()
    except (pymysql.MySQLError, OSError, ValueError) as error:
        reason = one_line(
            " ".join(map(str, error.args)), [arguments["password"], _ours()["password"]]
        )
        raise CommandError(f"{arguments['host']} port {arguments['port']}: {reason}") from None


def _quoted(name: str) -> str:
    """An identifier, for a statement that PyMySQL will format."""
    return "`" + name.replace("`", "``").replace("%", "%%") + "`"


def connect_arguments(url: str) -> dict[str, Any]:
    """Turns ``sql_url`` into arguments of ``pymysql.connect``, with the code that Kerbside uses."""
    try:
        _, arguments = dialect().create_connect_args(sqlalchemy.make_url(url))
    except (sqlalchemy.exc.ArgumentError, ValueError):  # Its text quotes the URL.
        raise CommandError(_NEEDED) from None
    if not {"user", "host", "database"} <= arguments.keys():
        raise CommandError(_NEEDED)
    return {"port": 3306, "password": "", **arguments}
