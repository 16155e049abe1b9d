"""Two nodes behind HAProxy, while a loop opens consoles. ``-s`` shows the times."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest
import yaml
from harness import hosts, user, viewer
from harness.shell import wait_until

from tests.support import staying
from tests.support.lab import IMPATIENT, descendants, failures, statuses

HOOKS = "precheck secrets certificates firewall pull loadbalancer account groups deploy"
NASTY = """%41@#:/'"\\{{ x }}"""


@contextmanager
def opening(lab):
    """Yields a growing list of (time, fault), one for each console."""
    results, done, guest = [], threading.Event(), lab.guest

    def loop():
        while not done.wait(0.5) and len(results) < 1000:
            try:
                results.append((time.monotonic(), lab.fault(lab.console_url(guest))))
            except Exception as error:  # Nova shares the database, and its outage.
                results.append((time.monotonic(), type(error).__name__))

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield results
    finally:
        done.set()
        thread.join()


def faults(results):
    return [fault for _, fault in results if fault]


@pytest.mark.slow
def test_no_console_ends_or_fails_in_a_roll_and_a_staged_change_restarts_nothing(lab):
    before = [lab.started(node) for node in hosts.CONTROLLERS]
    lab.override(api_token_duration=61)
    report = lab.assert_healthy("-e", "kerbside_restart=false", after="deploy")
    assert set(statuses(report, "kerbside.restart").values()) == {"warn"}
    assert [lab.started(node) for node in hosts.CONTROLLERS] == before

    with opening(lab) as results:
        start = time.monotonic()
        staying.through_a_roll(lab, lab.boot(lab.admin, host="compute1"))
        print(f"The roll took {time.monotonic() - start:.0f} s, and {len(results)} consoles opened")
    assert len(results) > 10
    assert faults(results) == []
    assert not {lab.started(node) for node in hosts.CONTROLLERS} & set(before)
    lab.keep_changes()  # Undoing it would cost another roll.


@pytest.mark.slow
def test_passwords_reach_keystone_mariadb_and_kerbside_unchanged(lab):
    new = {
        "kerbside_keystone_password": NASTY,
        "kerbside_database_password": NASTY[::-1],
        "kerbside_auth_secret_seed": 10**40,
    }
    lab.write("kolla/passwords.yml", yaml.safe_dump(lab.passwords() | new))
    lab.keep_changes()
    assert "ProxySQL doesn't have this login" in lab.playbook("deploy", ok=False).output
    assert "ProxySQL doesn't have Kerbside's" in lab.reconfigure("kerbside", ok=False).output
    assert "Kerbside front door: OK" in lab.reconfigure("loadbalancer,kerbside").output
    assert user.connect("kerbside", NASTY, "kayobe-kerbside").authorize()
    assert lab.query_as_kerbside(NASTY[::-1]) == "kerbside"
    identity = lab.admin.identity
    identity.add_user_to_group(lab.user("erin"), identity.find_group("kerbside"))
    assert lab.web_login("erin").status_code == 200


@pytest.mark.slow
def test_a_dead_host_is_skipped_and_comes_back_with_its_rules_after_a_reboot(lab):
    with opening(lab) as results:
        wait_until(lambda: len(results) > 2, "the loop")
        for host in ("controller1", "compute1"):
            hosts.power_off(host)
        killed = time.monotonic()
        try:
            report = lab.assert_healthy(after=HOOKS)
        finally:
            powered = time.monotonic()
            for host in ("controller1", "compute1"):
                hosts.boot(host)
        back = time.monotonic() - powered + lab.await_nodes()
    first = report["checks"][0]
    assert (first["id"], first["status"], first["host"]) == (
        "host.reachable",
        "warn",
        "controller1",
    )
    assert statuses(report, "host.reachable")["compute1"] == "warn"
    since = [(begun, fault) for begun, fault in results if begun > killed]
    print(f"{len(since)} consoles were tried; healthy {back:.0f} s after the hosts were powered on")
    assert (len(since) > 10, faults(since)) == (True, [])
    report = lab.assert_healthy()
    assert statuses(report, "firewall.closed")["compute1"] == "pass"


@pytest.mark.slow
def test_the_nodes_recover_from_a_database_outage_in_which_kerbsides_own_chores_fail(lab):
    idle = lab.boot(lab.admin, host="compute1")
    with lab.viewer(lab.console_url(idle)):
        lab.on("controller0", "docker stop mariadb")
        try:
            time.sleep(90)
            assert viewer.channels() >= 4, "An idle console outlasts HAProxy's one-minute timeouts"
            assert "proxy" in lab.on("controller1", "curl -s http://controller1:13002/healthz")
            log = lab.on("controller1", "cat /var/lib/docker/volumes/kolla_logs/_data/kerbside/*")
            assert "One of Kerbside's chores failed" in log, "Whichever it is, the loop goes on"
        finally:
            lab.on("controller0", "docker start mariadb")
        print(f"Both nodes were healthy {lab.await_nodes():.0f} s after MariaDB started")
        wait_until(lambda: lab.admin.compute.get(f"/servers/{lab.guest.id}").ok, "Nova")
        assert lab.fault() == ""


@pytest.mark.slow
def test_a_node_that_does_not_come_back_stops_the_roll_and_the_other_keeps_serving(lab):
    before = lab.started("controller1")
    with lab.scope() as broken:
        broken.override(prometheus_metrics_address="192.0.2.1")
        assert "no other node restarts" in lab.playbook("deploy", *IMPATIENT, ok=False).output
    assert lab.started("controller1") == before
    assert lab.fault() == ""
    first = failures(lab.validate())[0]
    assert (first["id"], first["host"]) == ("kerbside.proxy", "controller0")
    lab.assert_healthy(after="deploy")


@pytest.mark.slow
def test_a_deploy_that_is_killed_again_and_again_is_finished_by_the_next(lab):
    points = (
        "stage each node",
        "Drain the node",
        "Stop the containers",
        "Make the staged config",
        "Start the containers",
    )
    for duration, point in enumerate(points, start=70):
        # A kill can land late, so without a new change the earlier runs may finish the roll.
        lab.override(api_token_duration=duration)
        lab.keep_changes()
        command, env = lab.command(*lab.playbook_arguments("deploy"))
        with subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ) as run:
            said = ""
            while not re.search(f"^TASK .*{point}", said, re.MULTILINE):
                line = run.stdout.readline()
                assert line, f"It never came to {point}: {said[-3000:]}"
                said += line
            for pid in descendants(run.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        assert lab.fault() == ""
    report = lab.assert_healthy(after="deploy")
    assert set(statuses(report, "kerbside.restart").values()) == {"pass"}
    assert lab.playbook("deploy").changed == 0


@pytest.mark.slow
def test_a_node_that_is_only_slow_for_a_while_is_not_restarted(lab):
    """The proxy is woken some seconds after the deploy has begun to look at its node."""
    before = lab.started("controller1")
    signal = "pkill -{} --exact kerbside-proxy".format
    stamp = "/etc/kolla/kerbside/stray"  # Staging takes it away.
    lab.on("controller1", f"touch {stamp}; {signal('STOP')}")
    lab.callback(lab.on, "controller1", signal("CONT"), check=False)
    wake = f"while [ -e {stamp} ]; do sleep 0.2; done; sleep 8; {signal('CONT')}"
    lab.on("controller1", f"systemd-run --collect sh -c '{wake}'")
    wait_until(lambda: not lab.is_healthy("controller1"), "the health check to fail")
    lab.playbook("deploy")
    assert lab.started("controller1") == before
