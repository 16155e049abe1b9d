"""A node that is full, flooded or old. ``tools/bench sessions`` fills one with real sessions."""

import resource
import socket
import ssl
import time
from contextlib import suppress

import pytest
from harness import cloud, desktop, guests, hosts, network, user
from harness.shell import wait_until

from kayobe_kerbside.common import tls, vv
from kayobe_kerbside.common.sockets import Fault

pytestmark = pytest.mark.slow
NODE = "controller1"
PAST_HAPROXY = desktop.secure(network.internal(NODE), 5898)


@pytest.fixture
def room_for_two(lab):
    """Such a node runs one proxy process."""
    lab.limit_sessions(NODE, 2)


def say_nothing():
    return socket.create_connection((network.internal(NODE), 5898), 10)


def begin_tls():
    """From another address than the viewers', as HAProxy would say it, and with no wait."""
    sock = say_nothing()
    sock.sendall(b"PROXY TCP4 192.0.2.66 192.0.2.1 4000 5898\r\n")
    sock.setblocking(False)
    secure = tls.unverified().wrap_socket(sock, do_handshake_on_connect=False)
    with suppress(ssl.SSLWantReadError):
        secure.do_handshake()
    return secure


@pytest.mark.usefixtures("room_for_two")
def test_a_full_node_refuses_a_new_session_and_keeps_those_that_it_has(lab):
    *admitted, late = guests.passwords(lab.enter_context(guests.paused(3)))
    before = lab.started(NODE)
    with user.inside("controller0"):
        held = [lab.enter_context(desktop.Desktop(PAST_HAPROXY, each)) for each in admitted]
        with pytest.raises(Fault, match="denied"):
            desktop.Desktop(PAST_HAPROXY, late)
        assert lab.metric('kerbside_node_refusals_total{reason="full"}', NODE) == 1
        assert [each.open_channels() for each in held] == [3, 3]
        held[0].close()
        wait_until(lambda: lab.metric("kerbside_node_sessions", NODE) == 1, "room", 5)
        desktop.Desktop(PAST_HAPROXY, late).close()
    assert (lab.started(NODE), lab.is_healthy(NODE)) == (before, True)


@pytest.mark.usefixtures("room_for_two")
@pytest.mark.parametrize(
    ("connect", "number"), [(say_nothing, 5000), (begin_tls, 1200)], ids=["silent", "TLS"]
)
def test_connections_that_never_log_in_keep_nobody_out(lab, connect, number):
    """A connection that timed out isn't counted as dropped, so the count shows that none waited."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    password = vv.parse(user.download(lab.console_url())).password
    [late] = guests.passwords(lab.enter_context(guests.paused(1)))
    with user.inside("controller0"):
        at_work = lab.enter_context(desktop.Desktop(PAST_HAPROXY, password))
        for _ in range(number):
            lab.enter_context(connect())
        lab.enter_context(desktop.Desktop(PAST_HAPROXY, late))
    assert at_work.echo()
    assert lab.metric("kerbside_node_dropped_total", NODE) >= number - 1000
    assert lab.is_healthy(NODE)


def test_haproxy_logs_only_the_start_of_a_flood(lab):
    def logged():
        journal = lab.on("controller0", "journalctl --unit=haproxy-log --output=cat")
        return journal.count("kerbside_spice_tls_back")

    lab.hear_haproxy()
    before = logged()
    with user.inside("compute1"):
        for _ in range(1000):
            socket.create_connection((network.internal("vip"), 5898), 10).close()
    time.sleep(5)
    assert 0 < logged() - before <= 200
    assert lab.fault() == ""


def test_old_consoles_and_their_events_are_pruned_and_newer_events_are_kept(lab):
    def count(table, condition):
        return int(cloud.sql(f"SELECT COUNT(*) FROM kerbside.{table} WHERE {condition}"))

    old = "timestamp < NOW() - INTERVAL 1 DAY"
    lab.callback(cloud.sql, f"DELETE FROM kerbside.auditevents WHERE {old}")
    lab.callback(guests.forget)
    for number, days_ago in ((2000, 91), (20, 89), (2, 0)):
        guests.remember(number, days_ago)
    lab.restart_proxy(NODE)
    wait_until(lambda: count("auditevents", old) == 3 * 20, "the pruning", 30)
    assert count("consoles", f"name = '{guests.NAME}'") == 2


def test_with_a_full_log_disk_consoles_work_and_validation_warns(lab):
    folder = "/var/lib/docker/volumes/kolla_logs/_data"

    def restart():
        lab.on(NODE, "docker restart kerbside_api kerbside_proxy")
        lab.await_nodes()

    lab.callback(restart)
    lab.on(NODE, f"mount -t tmpfs -o size=64k full {folder}")
    lab.callback(lab.on, NODE, f"umount --lazy {folder}")
    lab.on(NODE, f"install -d -o 42495 {folder}/kerbside; cat /dev/zero >{folder}/full || true")
    restart()
    with user.inside("controller0"):
        password = vv.parse(user.download(lab.console_url())).password
        with desktop.Desktop(PAST_HAPROXY, password) as opened:
            assert opened.echo()
    warnings = [check for check in lab.assert_healthy()["checks"] if check["status"] == "warn"]
    assert [(check["id"], check["host"]) for check in warnings] == [("kerbside.logs", NODE)]
    for name in ("kerbside_api", "kerbside_proxy"):
        assert "Traceback" not in lab.on(NODE, f"docker logs {name} 2>&1")
    assert hosts.works(NODE, "test", "!", "-s", f"{folder}/kerbside/kerbside-proxy.log")
