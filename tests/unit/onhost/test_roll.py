import os

import pytest

from kayobe_kerbside.deploy import deploys
from kayobe_kerbside.onhost import roll
from kayobe_kerbside.problems import Refused


@pytest.fixture(autouse=True)
def claim_file(tmp_path, monkeypatch):
    monkeypatch.setattr(roll, "CLAIM", tmp_path / "new/deploy.json")


def test_a_node_has_one_deploy_until_that_lets_go_lapses_or_is_known_to_be_over():
    assert roll.claim("first", 60) == ""
    assert roll.claim("second", 60) == "first"
    assert roll.claim("first", 0) == ""
    assert roll.claim("second", 60) == ""
    assert roll.claim("third", 60, ended="first") == "second"
    assert roll.claim("third", 60, ended="second") == ""


def test_a_claim_that_was_cut_short_holds_nothing():
    roll.claim("first", 60)
    roll.CLAIM.write_text('["fir')
    assert roll.claim("second", 60) == ""


def test_only_a_dead_deploy_of_this_control_host_is_known_to_be_over():
    host, pid, started = deploys.this().rsplit(" ", 2)
    assert int(pid) == os.getppid()
    deploys.refuse_unless_over(f"{host} {pid} {int(started) - 1}", "controller0")
    for holder in (deploys.this(), f"elsewhere {pid} 1"):
        with pytest.raises(Refused, match=f"another deploy .*process {pid} on"):
            deploys.refuse_unless_over(holder, "controller0")
