"""Taking a node out of service, and putting it back."""

import pytest
from harness import hosts, viewer
from harness.shell import wait_until

from tests.support import staying
from tests.support.lab import SESSIONS, failures

DRAINED = "kerbside_node_drained"
pytestmark = pytest.mark.slow


def test_a_drained_node_hands_its_viewer_over_and_the_last_one_is_refused(lab):
    with lab.viewer(lab.console_url()):
        node = lab.holder()
        assert f"{node} is drained. Its sessions: 1 handed over, 0 cut" in lab.drain(node)
        staying.has_followed(1)
        assert (lab.metric(DRAINED, node), lab.metric(DRAINED)) == (1, 1)
        last = lab.holder()
        assert lab.open_session("node") == last != node

        assert "no other node is in service" in lab.playbook("drain", "-l", last, ok=False).output
        assert (viewer.channels(), len(viewer.gaps())) == (viewer.CHANNELS, 1)


def test_a_node_stays_drained_through_a_deploy_and_a_reboot(lab):
    lab.drain("controller1")
    lab.on("controller1", "docker rm --force kerbside_api kerbside_proxy")
    report = lab.validate(after="deploy")
    said = [c["status"] for c in report["checks"] if "drained" in c["summary"]]
    assert (failures(report), set(said)) == ([], {"warn"})

    hosts.power_off("controller1")
    hosts.boot("controller1")
    ask = "curl -s http://controller1:13002/healthz || true"
    wait_until(lambda: lab.on("controller1", ask) == "drained", "the node to start")
    assert lab.playbook("drain", "--limit", "controller1").changed == 0
    assert "controller1 is in service" in lab.playbook("undrain").output
    assert lab.is_healthy("controller1")


def test_every_node_is_drained_only_by_force(lab):
    at_work = lab.desktop()
    assert "no other node is in service" in lab.playbook("drain", ok=False).output
    assert at_work.echo()
    assert "1 cut" in lab.drain("controllers", "-e", "kerbside_drain_force=true")
    assert (at_work.open_channels(), lab.metric(SESSIONS), lab.metric(DRAINED)) == (0, 0, 2)


def test_the_precheck_counts_the_consoles_that_haproxys_restart_would_cut(lab):
    lab.desktop()
    lab.set(kerbside_rate_limit=99)
    assert "1 console is open" in lab.playbook("precheck").output
