"""What the nodes write about a session."""

import json
import time

import pytest

from kayobe_kerbside.runtime.guard.recorder import Recorder
from kayobe_kerbside.runtime.guard.sessions import LAPSE_SECONDS
from kayobe_kerbside.runtime.history import DAY, ROW

NOW = 2_000_000_000


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = [NOW]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.fixture
def nodes(history):
    return Recorder(history, "a"), Recorder(history, "b")


def start(node, id, ref):
    return node.start(id, "kolla", "vm", ref, "192.0.2.7")


def test_a_session_that_moves_is_one_row_which_its_old_node_cannot_end(history, nodes, capsys):
    a, b = nodes
    history.add("s", server_id="vm", user_name='Zoë "\n')
    start(a, "s", "first")
    start(b, "s", "second")
    a.end("s", "first", "left-behind", NOW + 1)
    assert (history.get("s").node, history.get("s").ended) == ("b", None)
    b.end("s", "second", "disconnected", NOW + 2)
    assert (history.get("s").reason, history.get("s").ended) == ("disconnected", NOW + 2)

    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [line["event"] for line in lines] == ["session-start", "session-move", "session-end"]
    assert {line["user_name"] for line in lines} == {'Zoë "\n'}


def test_a_second_viewer_replaces_the_first_whatever_qemu_makes_it_look_like(history, nodes):
    a, b = nodes
    start(a, "first", "1")
    start(b, "second", "2")
    a.end("first", "1", "guest-ended", NOW)
    assert (history.get("first").reason, history.get("second").ended) == ("replaced", None)


def test_a_dead_nodes_sessions_end_when_they_were_last_seen(history, nodes, clock):
    a, b = nodes
    start(a, "s", "1")
    clock[0] += 3 * LAPSE_SECONDS
    b.beat([])
    assert history.get("s").ended is None  # It may be the database that was away.
    clock[0] += LAPSE_SECONDS + 1
    b.beat([])
    assert (history.get("s").reason, history.get("s").ended) == ("node-lost", NOW)
    a.beat(["1"])
    assert (history.get("s").reason, history.get("s").ended) == ("", None)


@pytest.mark.parametrize(("days", "kept"), [(90, "open recent"), (0, "open recent old")])
def test_pruning_takes_old_sessions_and_unused_files(history, days, kept):
    ages = {"unused": {}, "old": {"ended": NOW - 91 * DAY}, "recent": {"ended": NOW - 89 * DAY}}
    for id, values in (ages | {"open": {}}).items():
        history.add(id)
        history.set(ROW.id == id, seen=1, started=None if id == "unused" else 1, **values)
    history.prune(days)
    assert [row.id for row in history.find()] == kept.split()
