import time

import pytest

from kayobe_kerbside.runtime import metrics
from kayobe_kerbside.runtime.sessions import declared, nodes
from kayobe_kerbside.runtime.sessions.activity import Activity, transfers_of
from kayobe_kerbside.runtime.sessions.figures import Figures, diagnose


@pytest.mark.parametrize(
    ("figures", "place"),
    [
        (Figures(), None),
        (Figures(30, 2, 1), None),
        (Figures(250, 2, 1), "user"),
        (Figures(30, 180, 1), "guest"),
        (Figures(150, 900, 1), "guest"),
        (Figures(420, 300, 380), "node"),
        (Figures(900, 110, 105), "user"),
        (Figures(9000, 2, 1, viewer_stalled=True), "viewer"),
    ],
)
def test_the_slowest_place_is_named(figures, place):
    assert diagnose(Figures.from_text(figures.as_text()))[0] == place


def test_a_distribution_counts_each_session_that_has_been_measured():
    (ours := metrics.Distributions()).observe([Figures(150, 1), Figures(3, 1), Figures()])
    lines = ours.text(None).splitlines()
    for bound, count in ("0.002", 0), ("0.1", 1), ("+Inf", 2):
        assert (
            f'kerbside_session_round_trip_seconds_bucket{{side="user",le="{bound}"}} {count}'
            in lines
        )


def test_counts_outlast_an_outage_and_the_end_of_their_session(history, monkeypatch):
    history.add("one", started=1, ended=2)
    activity = Activity(history)
    activity.note_transfer("one", "files", False)
    with monkeypatch.context() as outage:
        outage.setattr(history, "transaction", None)
        with pytest.raises(TypeError):
            activity.write()
    for is_allowed in (True, False):
        activity.note_transfer("one", "files", is_allowed)
        activity.write()
    assert transfers_of(history, "one") == {"files": {"allowed": 1, "blocked": 2}}


def test_a_silent_node_is_down_unless_it_was_drained_and_a_retired_one_is_not_listed(
    history, monkeypatch
):
    declared.replace(history, {"node": dict.fromkeys(("new", "rested", "silent", "well"), "")})
    for name, state in {"rested": "drained", "silent": "serving", "retired": "serving"}.items():
        nodes.report(history, name, state=state, sessions=3)
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 50)  # noqa: B008
    nodes.report(history, "well", state="serving", sessions=3)
    found = [(each["state"], each["sessions"]) for each in nodes.listed(history)]
    assert found == [("down", None), ("drained", 0), ("down", 0), ("serving", 3)]
