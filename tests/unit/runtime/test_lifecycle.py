"""What the nodes write about a session."""

import json
import time
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kayobe_kerbside.runtime.sessions.admission import Refusal
from kayobe_kerbside.runtime.sessions.history import DAY, LAPSE_SECONDS, History
from kayobe_kerbside.runtime.sessions.lifecycle import Lifecycle
from kayobe_kerbside.runtime.sessions.recheck import ROUND_SECONDS, Recheck
from kayobe_kerbside.runtime.sessions.tables import IS_OPEN, ROW, SESSIONS

NOW = 2_000_000_000
HOME, AWAY = "192.0.2.7", "192.0.2.8"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = [NOW]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.fixture
def nodes(history):
    for id, name in (("s", 'Zoë "\n'), ("t", "bob")):
        history.add(id, server_id="vm", user_id=id, user_name=name)
    return Lifecycle(history, "a"), Lifecycle(history, "b")


def log_in(node, id, ref, address=HOME):
    node.start(node.claim(id, ref, address), address, "native", port=5900)


def test_a_session_that_moves_is_one_row_which_its_old_node_cannot_end(history, nodes, capsys):
    a, b = nodes
    log_in(a, "s", "first")
    a.send_back("s", "first")
    log_in(b, "s", "second")
    a.end("s", "first", "left-behind", NOW + 1)
    assert (history.get("s").node, history.get("s").ended) == ("b", None)
    b.end("s", "second", "disconnected", NOW + 2)
    assert (history.get("s").reason, history.get("s").ended) == ("disconnected", NOW + 2)
    assert [(each.kind, each.node) for each in history.events()] == [("move", "b")]

    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [line["event"] for line in lines] == ["session-start", "session-move", "session-end"]
    assert {(line["user_name"], line["address"]) for line in lines} == {('Zoë "\n', HOME)}


def test_being_sent_back_twice_gives_a_copy_no_second_chance(nodes):
    a, b = nodes
    log_in(a, "s", "first")
    a.send_back("s", "first")
    b.claim("s", "second", HOME)
    a.send_back("s", "first")
    with pytest.raises(Refusal, match="used already"):
        b.claim("s", "copy", HOME)


def test_a_second_viewer_replaces_the_first_whatever_qemu_makes_it_look_like(history, nodes):
    a, b = nodes
    log_in(a, "s", "1")
    log_in(b, "t", "2")
    a.end("s", "1", "guest-ended", NOW)
    first = history.get("s")
    assert (first.reason, first.closed_by, history.get("t").ended) == ("replaced", "bob", None)


def test_a_start_whose_last_write_fails_leaves_nothing_open(history, nodes, monkeypatch):
    a, b = nodes
    log_in(a, "s", "1")
    write = History.set

    def failing(self, *conditions, **values):
        if "ended" in values:
            raise OSError
        return write(self, *conditions, **values)

    monkeypatch.setattr(History, "set", failing)
    with pytest.raises(OSError):  # noqa: PT011
        log_in(b, "t", "2")
    assert [row.id for row in history.find(IS_OPEN)] == ["s"]


def test_a_dead_nodes_sessions_end_when_they_were_last_seen_and_stay_ended(history, nodes, clock):
    a, b = nodes
    log_in(a, "s", "1")
    clock[0] += 3 * LAPSE_SECONDS
    b.beat({})
    assert history.get("s").ended is None  # It may be the database that was away.
    clock[0] += LAPSE_SECONDS + 1
    b.beat({})
    assert a.beat(dict.fromkeys(["1"])) == []
    assert (history.get("s").reason, history.get("s").ended) == ("node-lost", NOW)


def test_a_session_of_no_known_user_lasts_an_hour(history, nodes, clock):
    a, _ = nodes
    history.add("bare", server_id="other")
    log_in(a, "bare", "1")
    log_in(a, "s", "2")
    clock[0] += 3599
    assert len(a.beat(dict.fromkeys(["1", "2"]))) == 2
    clock[0] += 1
    assert [row.id for row in a.beat(dict.fromkeys(["1", "2"]))] == ["s"]
    a.end("bare", "1", "left-behind", clock[0])
    assert history.get("bare").reason == "expired"


STEPS = st.tuples(
    st.sampled_from(["log_in", "log_in", "release", "send_back", "end", "close", "lapse"]),
    st.sampled_from("st"),
    st.sampled_from([HOME, AWAY]),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, max_size=12))
def test_whatever_happens_an_ended_row_never_changes_and_a_file_opens_once(history, clock, steps):
    history.change(SESSIONS.delete())
    node, refs, ended, logins, first_address = Lifecycle(history, "a"), {}, {}, {}, {}
    for id in "st":
        history.add(id, server_id="vm", user_id=id)
        refs[id], logins[id] = "", 1
    for number, (step, id, address) in enumerate(steps):
        clock[0] += 1
        if step == "log_in":
            with suppress(Refusal):
                log_in(node, id, f"{id}{number}", address)
                refs[id], logins[id] = f"{id}{number}", logins[id] - 1
                assert (logins[id], first_address.setdefault(id, address)) == (0, address)
        elif step == "close":
            node.close([history.get(id)], "closed", "ann")
            logins[id] = -9
        elif step == "lapse":
            clock[0] += LAPSE_SECONDS + 1
            node.beat(dict.fromkeys([refs[id]]))
        elif step == "end":
            node.end(id, refs[id], "disconnected", clock[0])
        else:
            getattr(node, step)(id, refs[id])
            logins[id] = 1 if step == "send_back" and logins[id] == 0 else logins[id]
        now = {row.id: row for row in history.find(ROW.ended.is_not(None))}
        assert now == now | ended
        ended = now
        assert len(history.find(IS_OPEN)) <= 1


def test_one_worker_of_all_asks_keystone_in_each_round(history, clock):
    rounds = []
    workers = [Recheck(history, None, None, 60) for _ in range(8)]
    for worker in workers:
        worker.run = lambda: rounds.append(clock[0])
    for clock[0] in range(NOW, NOW + 3 * ROUND_SECONDS, 5):
        for worker in workers:
            worker.run_if_due()
    assert rounds == [NOW, NOW + ROUND_SECONDS, NOW + 2 * ROUND_SECONDS]


@pytest.mark.parametrize(("days", "kept"), [(90, "open recent"), (0, "open recent old")])
def test_pruning_takes_old_sessions_and_unused_files(history, clock, days, kept):
    ages = {"unused": {}, "old": {"ended": NOW - 91 * DAY}, "recent": {"ended": NOW - 89 * DAY}}
    for id, values in (ages | {"open": {}}).items():
        history.add(id, seen=1, started=None if id == "unused" else 1, **values)
        clock[0] = values.get("ended", NOW)
        history.note("move", session_id=id) if id != "unused" else None
    history.prune(days, 60)
    assert [row.id for row in history.find()] == kept.split()
    assert [each.session_id for each in reversed(history.events())] == kept.split()
