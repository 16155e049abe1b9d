import os

import pytest

from kayobe_kerbside.agent import roll
from kayobe_kerbside.nodes import claims
from kayobe_kerbside.problems import Refused
from tests.support.site import PlainSite
from tests.support.task import LocalTask


@pytest.fixture(autouse=True)
def claim_file(tmp_path, monkeypatch):
    monkeypatch.setattr(roll, "CLAIM", tmp_path / "new/deploy.json")


def take(run, seconds, ended=""):
    return roll.take(roll.Claim(run=run, seconds=seconds, ended=ended))


def test_a_node_has_one_deploy_until_that_lets_go_lapses_or_is_known_to_be_over():
    assert take("first", 60) == ""
    assert take("second", 60) == "first"
    assert take("first", 0) == ""
    assert take("second", 60) == ""
    assert take("third", 60, ended="first") == "second"
    assert take("third", 60, ended="second") == ""


def test_a_claim_that_was_cut_short_holds_nothing():
    take("first", 60)
    roll.CLAIM.write_text('["fir')
    assert take("second", 60) == ""


def test_only_a_dead_deploy_of_this_control_host_is_known_to_be_over():
    host, pid, started = claims.run_id().rsplit(" ", 2)
    assert int(pid) == os.getppid()
    assert claims.is_over(f"{host} {pid} {int(started) - 1}")
    for holder in (claims.run_id(), f"elsewhere {pid} 1"):
        assert not claims.is_over(holder)


def test_a_deploy_goes_past_a_dead_ones_claim_and_not_past_a_live_ones(tmp_path):
    def attempt(claim):
        return "done", roll.take(claim)

    task, (host, pid, _) = LocalTask(PlainSite(tmp_path)), claims.run_id().rsplit(" ", 2)
    take(f"{host} {pid} 1", 60)
    assert claims.past_a_dead_deploy(task, attempt) == "done"
    take(f"elsewhere {pid} 1", 60, ended=claims.run_id())
    with pytest.raises(Refused, match=f"another deploy .*process {pid} on elsewhere"):
        claims.past_a_dead_deploy(task, attempt)
