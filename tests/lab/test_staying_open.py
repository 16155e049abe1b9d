"""An open desktop while its guest migrates, and while a node dies or is replaced."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import cloud, desktop, guests, hosts, network, user, viewer
from harness.shell import wait_until

from tests.support import staying
from tests.support.lab import IMPATIENT, SESSIONS, failures
from tests.support.sessions import ask_node

slow = pytest.mark.slow
WHOLE_SECONDS = 10


def other(node):
    [peer] = set(hosts.CONTROLLERS) - {node}
    return peer


def nodes_of_channels(guest):
    return cloud.sql(
        "SELECT channel.node FROM kerbside.proxychannels AS channel JOIN"
        " kerbside.mixin_history AS session ON session.id = BINARY channel.session_id"
        f" WHERE server_id = '{guest.uuid}' AND ended IS NULL"
    ).split()


def stop(lab, node):
    lab.on(node, "docker stop kerbside_proxy")
    lab.callback(lab.await_nodes)
    lab.callback(lab.on, node, "docker start kerbside_proxy")


def test_a_viewer_follows_its_guest_to_another_hypervisor_and_back(lab):
    staying.through_migrations(lab, lab.boot(lab.admin, host="compute0"))


@slow
def test_a_migration_that_fails_leaves_the_session_as_it_was(lab):
    server = lab.boot(lab.admin, host="compute0")
    lab.nft("compute1", "tcp dport 49152-49215 reject with tcp reset")
    with lab.viewer(lab.console_url(server)):
        assert lab.migrate(server, "compute1") != "completed"
        time.sleep(WHOLE_SECONDS)
        assert (viewer.channels(), len(viewer.pictures())) == (viewer.CHANNELS, 1)


@slow
def test_a_viewer_that_cannot_follow_loses_all_of_its_channels(lab):
    server = lab.boot(lab.admin, host="compute0")
    deaf = lab.desktop(server)
    assert lab.migrate(server, "compute1") == "completed"
    wait_until(lambda: not deaf.open_channels(), "every channel to close", WHOLE_SECONDS)


@slow
def test_a_viewer_that_ignores_a_hand_over_is_cut_although_its_node_and_guest_stay(lab):
    """After a migration the old QEMU exits, which would close the channels by itself."""
    deaf = lab.desktop()
    with ThreadPoolExecutor() as pool:
        said = pool.submit(ask_node, lab, "hand-over")
        wait_until(lambda: not deaf.open_channels(), "every channel to close", WHOLE_SECONDS)
    assert said.result() == {"handed": 0, "cut": 1}


@slow
def test_a_sessions_channels_share_a_node_and_end_together_when_it_falls_silent(lab):
    door = desktop.secure(network.internal("vip"), 5898)
    origins = iter(["client", "compute0", "compute1", network.CONTROL])
    pair = lab.enter_context(guests.paused(2))
    sessions = {}
    while len(sessions) < len(pair):
        guest = pair[len(sessions)]
        with user.inside(next(origins)):
            opened = desktop.Desktop(door, *guests.passwords([guest]), desktop.EIGHT)
        wait_until(lambda guest=guest: len(nodes_of_channels(guest)) == 8, "their rows", 5)
        [node] = set(nodes_of_channels(guest))
        if sessions.setdefault(node, lab.enter_context(opened)) is not opened:
            opened.close()

    network.ip("controller1", "link set eth0 down")
    lab.callback(lab.await_nodes)
    lab.callback(
        network.ip,
        "controller1",
        "link set eth0 up",
        f"addr replace {network.internal6('controller1')}/64 dev eth0 nodad",
    )
    doomed = sessions["controller1"]
    took = wait_until(lambda: not doomed.open_channels(), "its channels to close", WHOLE_SECONDS)
    print(f"All eight channels had closed after {took:.1f} s")
    assert sessions["controller0"].open_channels() == 8


@slow
def test_a_roll_counts_the_session_that_could_not_follow(lab):
    deaf = lab.desktop()
    node = lab.holder()
    lab.override(api_token_duration=63)
    lab.keep_changes()
    assert f"Sessions on {node}: 0 handed over, 1 cut" in lab.playbook("deploy").output
    assert deaf.open_channels() == 0


@slow
def test_the_last_node_that_serves_is_not_restarted_unless_that_is_forced(lab):
    lab.override(api_token_duration=64)
    lab.keep_changes()
    before = lab.started("controller0")
    with lab.scope() as outage:
        stop(outage, "controller1")
        output = lab.playbook("deploy", "--limit", "controller0", ok=False).output
        assert "since Kerbside is down or drained on controller1" in output
        assert (lab.started("controller0"), lab.fault()) == (before, "")
        lab.playbook("deploy", "--limit", "controller0", "-e", "kerbside_restart_force=true")
        assert lab.started("controller0") != before
    lab.playbook("deploy")


@slow
def test_a_drain_stops_when_the_other_node_dies(lab):
    at_work = lab.desktop()
    node = lab.holder()
    before = lab.started(node)
    with lab.scope() as trial, ThreadPoolExecutor() as pool:
        trial.override(api_token_duration=65)
        run = pool.submit(lab.playbook, "deploy", "--limit", node, ok=False)
        wait_until(
            lambda: hosts.works(node, "test", "-e", "/var/lib/kerbside/run/drain"), "a drain"
        )
        stop(trial, other(node))
        assert f"{node} stopped draining" in run.result().output
        assert at_work.echo()
        lab.await_nodes(node)
        assert (lab.started(node), lab.fault()) == (before, "")
    lab.playbook("deploy")


@slow
@pytest.mark.parametrize(
    "useless",
    [
        {"console_token_duration": 0},
        {"firewall_permitted_channels": "main,inputs,cursor"},
        {"proxy_host_subject": "CN=someone else"},
    ],
    ids=str,
)
def test_a_config_that_leaves_a_node_healthy_and_useless_goes_no_further(lab, useless):
    before = lab.started("controller1")
    with lab.scope() as broken:
        broken.override(**useless)
        output = lab.playbook("deploy", *IMPATIENT, ok=False).output
        assert f"{', '.join(useless)} in kerbside.ini" in output
        assert (lab.started("controller1"), lab.fault()) == (before, "")
        first = failures(lab.validate())[0]
        assert (first["id"], first["host"]) == ("kerbside.guard", "controller0")
    lab.assert_healthy(after="deploy")


@slow
@pytest.mark.parametrize("typo", [{"public_fqdn": "clod.test"}, {"public_secure_port": 1}], ids=str)
def test_a_way_in_that_leads_nowhere_reaches_no_node(lab, typo):
    before = [lab.started(node) for node in hosts.CONTROLLERS]
    lab.callback(lab.playbook, "deploy")
    lab.override(**typo)
    assert "so no node was restarted" in lab.playbook("deploy", ok=False).output
    assert ([lab.started(node) for node in hosts.CONTROLLERS], lab.fault()) == (before, "")


@slow
def test_a_second_deploy_is_refused_while_the_first_has_a_node(lab):
    lab.override(api_token_duration=66)
    lab.keep_changes()
    command, env = lab.command(*lab.playbook_arguments("deploy"))
    with subprocess.Popen(
        command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as first:
        assert any("Drain the node" in line for line in first.stdout)
        assert "another deploy is replacing" in lab.playbook("deploy", ok=False).output
        first.communicate()
    assert first.returncode == 0
    assert (lab.playbook("deploy").changed, lab.metric(SESSIONS)) == (0, 0)


@slow
def test_a_kerbside_that_does_not_fit_is_refused_before_any_node_is_replaced(lab):
    before = [lab.started(node) for node in hosts.CONTROLLERS]
    rename = "sed -i s/launch_rust_proxy/launch/ $(find / -xdev -name proxy_supervisor.py)"
    for node in hosts.CONTROLLERS:
        lab.callback(lab.on, node, "docker rmi localhost/misfit:1")
        lab.on(
            node,
            "image=$(docker inspect --format '{{.Config.Image}}' kerbside_api)\n"
            f"docker run --name=misfit --user=0 --network=none $image sh -c '{rename}'\n"
            "docker commit --change='USER 42495' misfit localhost/misfit:1; docker rm misfit",
        )
    output = lab.playbook("deploy", "-e", "kerbside_image=localhost/misfit:1", ok=False).output
    assert "lacks kerbside.proxy_supervisor.launch_rust_proxy" in output
    assert [lab.started(node) for node in hosts.CONTROLLERS] == before
    assert "controller1 is drained" in lab.drain("controller1"), "The failed deploy is in its way"
