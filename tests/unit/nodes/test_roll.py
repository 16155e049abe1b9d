"""The jobs of a roll and of a drain, given what a node says. tests/lab has the real nodes."""

import pytest

from kayobe_kerbside.agent import node
from kayobe_kerbside.agent import roll as on_node
from kayobe_kerbside.nodes import maintenance, roll
from kayobe_kerbside.nodes.rollout import Rollout, Turn
from kayobe_kerbside.problems import Refused
from tests.support.site import PlainSite
from tests.support.task import LocalTask

A, B = "controller0", "controller1"
EMPTY = on_node.Drained(
    holder="", shortage=None, alone=False, changed=True, handed=0, cut=0, connections=0
)
CHANGED = node.Staged(
    files=[], pending_restart=["kerbside.ini"], running=True, healthy=True, drained=False,
    other_schema=False, new_identity=[], new_options=["api_token_duration"], declared={},
)  # fmt: skip


@pytest.fixture
def task(tmp_path):
    return LocalTask(PlainSite(tmp_path))


def in_its_turn(task, drain=True):
    turn = Turn(A, "kerbside.ini", ["api_token_duration"], drain=drain, settle=True)
    task.registered[roll.ROLLOUT] = {A: Rollout([turn])}
    return task


@pytest.mark.parametrize(("check", "turns"), [(False, [A, B]), (True, [])])
def test_each_restart_is_announced_and_under_check_none_gets_a_turn(task, check, turns):
    task.check = check
    for host in A, B:
        task.facts[host]["staging"] = on_node.Staging(holder="", staged=CHANGED, serving=[])
    assert [turn.node for turn in roll.decide(task).turns] == turns
    assert task.said == [f"{'would ' * check}restart {host}, for kerbside.ini" for host in (A, B)]
    assert task.changed == check


@pytest.mark.parametrize(("drain", "seconds"), [(True, 60), (False, None)])
def test_a_node_is_drained_only_if_its_turn_says_so_and_the_verdict_counts(task, drain, seconds):
    task.answers[on_node.begin] = EMPTY | {"handed": 3, "cut": 1}
    roll.drain(in_its_turn(task, drain))
    [call] = task.calls
    assert call.args[1:] == (seconds, ["10.0.0.11:13002"], False)
    assert task.verdict == [f"Sessions on {A}: 3 handed over, 1 cut"]


def test_a_node_that_retires_has_no_turn_and_is_drained(task):
    task.answers[on_node.begin] = EMPTY
    roll.drain(task)
    assert task.calls[0].args[1] == 60


@pytest.mark.parametrize(
    ("job", "call", "setting"),
    [
        (roll.drain, on_node.begin, "kerbside_restart_force"),
        (maintenance.drain, on_node.take_out, "kerbside_drain_force"),
    ],
)
@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ({"holder": "elsewhere 1 1"}, "another deploy"),
        ({"shortage": (5, 2)}, "it has 5 sessions, .* room for 2.*{setting}"),
        ({"alone": True}, "accept an outage with -e {setting}"),
    ],
)
def test_a_node_that_still_serves_stops_the_run(task, job, call, setting, answer, said):
    task.answers[call] = EMPTY | answer
    with pytest.raises(Refused, match=said.format(setting=setting)):
        job(task)


def test_a_node_that_stays_unwell_gives_up_its_claim_and_names_what_changed(task):
    task.answers = {node.await_health: "proxy", on_node.release: None}
    with pytest.raises(Refused, match=r"/healthz: proxy.*changed api_token_duration"):
        roll.await_health(in_its_turn(task), seconds=90)
    assert task.calls[-1].func is on_node.release


def test_a_drain_leaves_no_session_to_a_node_that_is_drained_with_it(task):
    task.answers[on_node.take_out] = EMPTY
    maintenance.drain(task)
    task.chosen_hosts = [A]
    maintenance.drain(task)
    assert [call.args[2] for call in task.calls] == [[], ["10.0.0.11:13002"]]
