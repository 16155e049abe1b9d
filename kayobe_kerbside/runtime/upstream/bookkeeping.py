"""Kerbside's audit events and its list of channels, written in batches that no login waits for.

Kerbside would make five transactions for each channel. What a batch can't write, the next one does.
"""

import threading
import time
from collections import deque
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sql
from kerbside.db import AuditEvent, ProxyChannel

from ..db.rows import Rows
from ..proxy.session import SELFTEST_UUID_PREFIX

BATCH_SECONDS = 0.2
# Of each kind. In a long outage of the database the oldest are lost.
MOST_WAITING = 50_000
_AT_ONCE = 500
_AUDITED = ("source", "uuid", "session_id", "channel", "node", "pid", "message")
_OF_A_CHANNEL = ("client_ip", "client_port", "connection_id", "channel_type", "channel_id")

Fields = dict[str, Any]


class Bookkeeping:
    """Its three first methods take the place of Kerbside's of the same names."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._writing = rows, threading.Lock()
        self._linked: dict[str, Fields] = {}  # Channels that are yet to log in, which get no row.
        self._events: deque[tuple[float, Fields]] = deque(maxlen=MOST_WAITING)
        self._opened: deque[Fields] = deque(maxlen=MOST_WAITING)
        self._closed: deque[str] = deque(maxlen=MOST_WAITING)

    def add_audit_event(self, *values: str | None) -> None:
        event = dict(zip(_AUDITED, values, strict=True))
        if not str(event["uuid"]).startswith(SELFTEST_UUID_PREFIX):
            self._events.append((time.monotonic(), event))

    def record_channel_info_by_ref(self, node: str, connection_ref: str, **known: Any) -> None:
        if not known.get("session_id"):
            self._linked[connection_ref] = known
            return
        linked = self._linked.pop(connection_ref, {})
        row = {"node": node, "connection_ref": connection_ref, "created": datetime.now()}
        self._opened.append(row | {name: linked.get(name) for name in _OF_A_CHANNEL} | known)

    def remove_channel_by_ref(self, connection_ref: str) -> None:
        if self._linked.pop(connection_ref, None) is None:
            self._closed.append(connection_ref)

    def flush(self) -> None:
        """Writes all that has been noted so far."""
        with self._writing:
            closed = len(self._closed)  # Each of these has been opened by now.
            self._drain(self._opened, len(self._opened), self._open)
            self._drain(self._closed, closed, self._close)
            self._drain(self._events, len(self._events), self._audit)

    def _drain(self, waiting: deque[Any], count: int, write: Any) -> None:
        for done in range(0, count, _AT_ONCE):
            batch = [waiting.popleft() for _ in range(min(_AT_ONCE, count - done))]
            try:
                write(batch)
            except Exception:
                waiting.extendleft(reversed(batch))
                raise

    def _open(self, channels: list[Fields]) -> None:
        self._rows.add_all(sql.insert(ProxyChannel).prefix_with("IGNORE"), channels)

    def _close(self, refs: list[str]) -> None:
        self._rows.change(sql.delete(ProxyChannel).where(ProxyChannel.connection_ref.in_(refs)))

    def _audit(self, events: list[tuple[float, Fields]]) -> None:
        """Each has the time at which it happened, by the database's clock."""
        [(now,)] = self._rows.read(sql.select(sql.func.now(6)))
        start = now - timedelta(seconds=time.monotonic())
        rows = [event | {"timestamp": start + timedelta(seconds=when)} for when, event in events]
        self._rows.add_all(sql.insert(AuditEvent).prefix_with("IGNORE"), rows)
