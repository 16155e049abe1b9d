"""Kerbside's own tables: its consoles, their tokens and its audit trail."""

import functools
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import sqlalchemy as sql
from kerbside import consoletoken, db
from kerbside.config import config
from kerbside.db import ENGINE as ENGINE
from kerbside.db import AuditEvent, Console, ConsoleToken, ProxyChannel, SessionTermination, Source
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from ..db.rows import Rows, ping_when_idle
from ..proxy.messages import Address
from ..proxy.session import Channel

NOVA = "openstack"
# The name of a console that is a check's, and no user's.
CANARY = "kayobe-kerbside canary"
# Nova says nothing when an instance moves or goes, so an address isn't kept for long.
UNUSED_FOR = timedelta(days=1)

# When a VIP leaves this host, no reset reaches the connections that had it as their source.
_LIMITS = {"connect_timeout": 5, "read_timeout": 10, "write_timeout": 10}
_CONNECTIONS = 15  # The most that Kerbside's own pool would open.
ROWS = Rows(ENGINE)
# For pruning, whose queries can take long.
PATIENT_ENGINE = sql.create_engine(
    ENGINE.url, poolclass=sql.NullPool, connect_args=_LIMITS | {"read_timeout": 600}
)


def replace_pool() -> None:
    """Gives Kerbside a pool in which no call waits for ever. A limit in ``sql_url`` stays.

    Kerbside's closes all but five connections after each use, and to open one PyMySQL reads every
    CA of the system, which costs more than the rest of a login.
    """
    limits = {name: seconds for name, seconds in _LIMITS.items() if name not in ENGINE.url.query}
    size = {"pool_size": _CONNECTIONS, "max_overflow": 0, "pool_use_lifo": True}
    ENGINE.dispose()
    ENGINE.pool = sql.create_engine(ENGINE.url, connect_args=limits, pool_recycle=300, **size).pool
    ping_when_idle(ENGINE.pool)


def answers() -> bool:
    with suppress(SQLAlchemyError):
        ROWS.read(sql.select(Source.name).limit(1))
        return True
    return False


def retry_inserts() -> None:
    """Two requests for one instance can both find its row missing, or give two audit events the
    same timestamp, which is their key. They may be on different nodes, so a lock wouldn't do."""
    db.add_console, db.add_audit_event = map(_retrying, (db.add_console, db.add_audit_event))


def is_nova(source: str) -> bool:
    return bool((db.get_source(source) or {}).get("type") == NOVA)


class Consoles:
    """What the guard needs of them."""

    def audit(self, channel: Channel, message: str) -> None:
        who = channel.source, channel.instance, channel.session, channel.kind
        db.add_audit_event(*who, config.NODE_NAME, channel.ref, message)

    def reopen(self, channel: Channel, address: Address, seconds: int) -> None:
        host, port, tls_port = address
        moved = {"hypervisor": host, "insecure_port": port, "secure_port": tls_port}
        until = sql.func.greatest(ConsoleToken.expires, int(time.time()) + seconds)
        token = sql.update(ConsoleToken).where(ConsoleToken.session_id == channel.session)
        ROWS.change(sql.update(Console).where(*_row_of(channel)).values(moved))
        ROWS.change(token.values(expires=until))

    def channels_elsewhere(self, sessions: list[str]) -> dict[str, int]:
        id, is_elsewhere = ProxyChannel.session_id, ProxyChannel.node != config.NODE_NAME
        rows = ROWS.read(sql.select(id).where(id.in_(sessions), is_elsewhere))
        return Counter(row.session_id for row in rows)

    def forget(self, channel: Channel) -> None:
        host, port, _ = channel.address
        unmoved = Console.hypervisor == host, sql.func.coalesce(Console.insecure_port, 0) == port
        ROWS.change(sql.delete(Console).where(*_row_of(channel), *unmoved))


@contextmanager
def selftest_console(instance: str, address: Address) -> Iterator[str]:
    """Makes the console for a while, and gives its password, which is made as a user's is."""
    source = next(each["name"] for each in db.get_sources() if each["type"] == NOVA)
    row = {"source": source, "uuid": instance}
    db.add_console(**row, hypervisor=address.host, insecure_port=address.port, name=CANARY)
    try:
        yield consoletoken.create_token(**row)["token"]
    finally:
        db.remove_console(**row)


def forget_consoles(source: str, instances: Collection[str]) -> None:
    ROWS.delete(Console.__table__, Console.source == source, Console.uuid.in_(instances))


def consoles_to_review() -> list[dict[str, str]]:
    """Each minute the daemon reads every console, with two queries for each, to find those that a
    source no longer lists. Nova lists none, so its consoles matter only once their source goes."""
    listing = sql.select(Source.name).where((Source.type != NOVA) | Source.deleted)
    rows = ROWS.read(sql.select(Console.source, Console.uuid).where(Console.source.in_(listing)))
    return [row._asdict() for row in rows]


def terminations(_node: str) -> list[str]:
    """A proxy passes over a session that it doesn't hold, so its channels needn't be read first."""
    return [row.session_id for row in ROWS.read(sql.select(SessionTermination.session_id))]


def prune(history_days: int) -> None:
    rows = Rows(PATIENT_ENGINE)
    [(now,)] = rows.read(sql.select(sql.func.now()))
    lately = now - UNUSED_FOR

    def has(table: Any, *conditions: Any) -> Any:
        same = table.source == Console.source, table.uuid == Console.uuid
        return sql.exists().where(*same, *conditions)

    rows.delete(
        Console.__table__,
        Console.source.in_(sql.select(Source.name).where(Source.type == NOVA)),
        Console.discovered < lately,
        ~has(ConsoleToken),
        ~has(AuditEvent, AuditEvent.timestamp > lately),
    )
    if history_days:
        rows.delete(AuditEvent.__table__, AuditEvent.timestamp < now - timedelta(history_days))


def _row_of(channel: Channel) -> tuple[Any, Any]:
    return Console.source == channel.source, Console.uuid == channel.instance


def _retrying(insert: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(insert)
    def retry(*args: Any, **kwargs: Any) -> Any:
        for _ in range(3):
            with suppress(IntegrityError):
                return insert(*args, **kwargs)
        return insert(*args, **kwargs)

    return retry
