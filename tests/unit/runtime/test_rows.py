"""The lab takes a real MariaDB away. Here, SQLite gets the ping that it lacks."""

import sqlite3
import time

import sqlalchemy as sql

from kayobe_kerbside.runtime.db.rows import Rows, ping_when_idle


def test_only_an_idle_connection_is_pinged_and_a_dead_one_is_replaced(monkeypatch):
    made, pinged, now = [], [], [0.0]

    class Connection(sqlite3.Connection):
        def ping(self, _reconnect):
            pinged.append(made.index(self))
            self.execute("SELECT 1")

    def connect():
        made.append(sqlite3.connect(":memory:", factory=Connection))
        return made[-1]

    def ask(at):
        now[0] = at
        return Rows(engine).read(sql.text("SELECT 7"))

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    engine = sql.create_engine("sqlite://", creator=connect, poolclass=sql.QueuePool)
    ping_when_idle(engine.pool)
    assert (ask(0), ask(0.1), pinged) == ([(7,)], [(7,)], [])
    assert (ask(1), pinged, len(made)) == ([(7,)], [0], 1)
    made[0].close()
    assert (ask(2), pinged, len(made)) == ([(7,)], [0, 0], 2)
