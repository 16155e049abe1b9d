"""Logins that are cut, crowds, and faults beneath open desktops. No guest or bystander suffers."""

import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import requests
from harness import cloud, crowd, desktop, guests, hosts, network, user, viewer
from harness.benchmarks import rush, streams
from harness.shell import wait_until

from kayobe_kerbside.client import reconnect
from kayobe_kerbside.client.sessions import ApiBusy
from kayobe_kerbside.common import spice, vv
from kayobe_kerbside.common.sockets import Deadline, Fault, receive
from tests.support.lab import DOOR, SESSIONS
from tests.support.sessions import api, ask_node, await_end, listed

slow = pytest.mark.slow
FRONT_DOOR = desktop.secure(network.public("vip"), 5898)
WHOLE_SECONDS = 15


@pytest.fixture(autouse=True)
def _no_sessions_are_left(lab):
    """A killed node's sessions keep their guests' ports until their records have lapsed."""
    rows = "SELECT id FROM kerbside.mixin_history WHERE started AND ended IS NULL"
    wait_until(lambda: not (lab.metric(SESSIONS) or cloud.sql(rows)), "earlier sessions to end")


def reasons(paused):
    ids = ", ".join(f"'{guest.uuid}'" for guest in paused)
    rows = f"SELECT reason FROM kerbside.mixin_history WHERE ended AND server_id IN ({ids})"
    return cloud.sql(rows).split()


def cut_login(password, display_for, main_for):
    """The display logs in and never says a word. Each channel is then dropped in its own time."""
    with suppress(Fault), desktop.log_in(FRONT_DOOR, password, spice.MAIN) as main:
        id = spice.WORD.unpack(receive(main, 10, Deadline(30), "the first message")[6:])[0]
        with desktop.log_in(FRONT_DOOR, password, spice.DISPLAY, id=id) as display:
            if display_for is None:
                display.sendall(desktop.DISPLAY_INIT)
            time.sleep(display_for or 0)
        time.sleep(main_for)
        return True
    return False


def test_a_display_that_closes_before_its_first_message_crashes_no_guest(lab):
    paused = lab.enter_context(guests.paused(4))
    assert all(cut_login(password, 0.2, 0.1) for password in guests.passwords(paused))
    time.sleep(1)
    assert guests.running() == 4


@slow
def test_500_logins_that_are_cut_at_random_moments_crash_no_guest(lab):
    paused, draw, cut = lab.enter_context(guests.paused(20)), random.Random(1), 0
    with ThreadPoolExecutor(len(paused)) as pool:
        for _ in range(25):
            displays = [draw.choice([None, draw.uniform(0, 0.3)]) for _ in paused]
            mains = [draw.choice([0, draw.uniform(0, 0.2)]) for _ in paused]
            cut += sum(pool.map(cut_login, guests.passwords(paused), displays, mains))
            assert guests.running() == len(paused)
    assert cut == 500


@slow
def test_a_node_that_is_killed_in_a_rush_crashes_no_guest(lab):
    paused = lab.enter_context(guests.paused(60))
    lab.callback(lab.await_nodes)

    def kill():
        wait_until(lambda: lab.metric(SESSIONS) > 10, "the rush")
        lab.on(node := lab.holder(), "docker kill kerbside_proxy")
        lab.callback(lab.on, node, "docker start kerbside_proxy")

    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill)
        with crowd.arriving(FRONT_DOOR, guests.passwords(paused)) as viewers:
            killed.result()
            assert sum(each.is_whole() for each in viewers) < len(paused)
    time.sleep(1)
    assert guests.running() == len(paused)


@slow
def test_200_logins_at_once_wait_their_turn_and_nobody_else_notices(lab):
    before = [lab.started(node) for node in hosts.CONTROLLERS]
    *counts, stall = rush.beside_open_sessions(lab.enter_context(guests.paused(200)))
    print(*counts, stall, sep="\n")
    assert [each.value for each in counts] == [0, 0, 0]
    assert [lab.started(node) for node in hosts.CONTROLLERS] == before


def test_a_viewer_needs_only_the_tls_port_also_when_it_is_sent_back(lab):
    lab.nft("controller0", f"ip saddr {network.public('client')} tcp dport 5899 drop")
    with lab.viewer(lab.console_url()):
        assert ask_node(lab, "hand-over") == {"handed": 1, "cut": 0}
        wait_until(viewer.gaps, "the picture", 10)


@slow
def test_a_stalled_viewer_and_deaf_ones_hold_no_other_up(lab):
    paused = lab.enter_context(guests.paused(40))
    flooding = lab.enter_context(streams.pretend_qemu())
    lab.enter_context(guests.known([flooding]))
    lab.enter_context(streams.stalled_viewer(FRONT_DOOR, flooding))
    arriving = crowd.arriving(FRONT_DOOR, guests.passwords(paused), is_deaf=lambda n: n < 20)
    viewers, node = lab.enter_context(arriving), lab.holder()
    output = lab.drain(node)
    assert "20 handed over, 21 cut" in output
    held = f"ss -Htn state established src {network.internal(node)}:5898 | awk '$2 > 65536'"
    assert lab.on(node, held) == "", "The drain would wait for the stalled viewer's connection"
    assert [each.is_whole() for each in viewers] == [False] * 20 + [True] * 20


@slow
def test_a_drain_does_not_wait_for_a_connection_that_hung_before_its_login(lab):
    with user.inside("controller0"):
        hung = lab.enter_context(desktop.secure(network.internal("controller1"), 5898)())
    hung.sendall(b"R")
    lab.drain("controller1")
    assert desktop.is_open(hung), "The drain outlasted the proxy's own patience with it"


@slow
def test_a_drain_is_refused_where_the_other_node_lacks_room(lab):
    passwords = guests.passwords(lab.enter_context(guests.paused(3)))
    viewers, node = lab.enter_context(crowd.arriving(FRONT_DOOR, passwords, 0)), lab.holder()
    [other] = set(hosts.CONTROLLERS) - {node}
    lab.limit_sessions(other, 2)
    lab.callback(lab.playbook, "undrain", "--limit", node)
    output = " ".join(lab.playbook("drain", "--limit", node, ok=False).output.split())
    assert "3 sessions, and the other nodes have room for 2" in output
    assert all(each.is_whole() for each in viewers)
    assert "2 handed over, 1 cut" in lab.drain(node, "-e", "kerbside_drain_force=true")


@slow
def test_a_node_drains_just_after_a_deploy_that_restarts_nothing(lab):
    with lab.scope() as staged:
        staged.override(api_token_duration=71)
        assert "restart is pending" in lab.playbook("deploy", "-e", "kerbside_restart=false").output
    lab.callback(lab.playbook, "deploy")
    assert "controller1 is drained" in lab.drain("controller1")


@slow
def test_a_hypervisor_that_falls_silent_ends_its_sessions_whole_and_no_others(lab):
    paused = lab.enter_context(guests.paused(2))
    reconnect, doomed = lab.enter_context(crowd.arriving(FRONT_DOOR, guests.passwords(paused), 0))
    lab.nft("compute1", f"tcp dport {paused[1].port} drop")
    wait_until(lambda: not doomed.desktop.open_channels(), "its channels to close", WHOLE_SECONDS)
    wait_until(lambda: reasons(paused), "the record", 5)
    assert (reasons(paused), reconnect.is_whole()) == (["hypervisor-lost"], True)


def test_a_proxy_process_that_dies_ends_its_own_sessions_alone(lab):
    paused, node = lab.enter_context(guests.paused(2)), "controller1"
    past_haproxy, viewers = desktop.secure(network.internal(node), 5898), []
    for origin, password in zip(hosts.CONTROLLERS, guests.passwords(paused), strict=True):
        with user.inside(origin):
            viewers.append(lab.enter_context(crowd.Viewer(past_haproxy, password)))
    dials = lab.on(node, f"ss -Htnp state established dst {paused[0].address}")
    [victim] = set(re.findall(r'"kerbside-proxy",pid=(\d+)', dials))
    lab.on(node, f"kill -9 {victim}")
    lab.callback(lab.await_nodes)
    wait_until(lambda: not viewers[0].desktop.open_channels(), "its channels", WHOLE_SECONDS)
    wait_until(lambda: lab.on(node, "pgrep -cx kerbside-proxy || true").strip() == "3", "a new one")
    assert (viewers[1].is_whole(), reasons(paused)) == (True, ["node-lost"])
    with (
        user.inside("controller0"),
        crowd.Viewer(past_haproxy, *guests.passwords(paused[:1])) as back,
    ):
        assert back.is_whole()


def test_a_viewer_gets_all_its_channels_although_the_database_goes_between_them(lab):
    password = vv.parse(user.download(lab.console_url())).password
    at_work = lab.enter_context(desktop.Desktop(FRONT_DOOR, password, [(spice.DISPLAY, 0)]))
    lab.callback(lab.await_nodes)
    lab.nft(
        "controller0", f"ip daddr {network.internal('vip')} tcp dport 3306 reject with tcp reset"
    )
    at_work.add(spice.INPUTS, 0)
    assert at_work.echo()


@slow
def test_a_node_whose_connections_to_the_database_hang_still_obeys_close(lab):
    """As they do when the VIP leaves its host, from which they were made."""
    at_work = lab.desktop()
    [row], node = listed(lab, lab.guest), lab.holder()
    own = "$(docker top kerbside_proxy -o pid | tail -n+2 | sed 's/.*/pid=&,/' | paste -sd'|')"
    listing = f"ss -Htnp state established dport = 3306 | grep -E \"{own}\" | awk '{{print $3}}'"
    ports = [each.rpartition(":")[2] for each in lab.on(node, listing).split()]
    lab.callback(lab.await_nodes)
    lab.nft(node, f"'tcp sport 3306 tcp dport {{ {', '.join(ports)} }} drop'")
    api(lab.admin.session.get_token(), "/close", {"ids": [row["id"]]})
    wait_until(lambda: not at_work.open_channels(), "its channels to close", WHOLE_SECONDS)
    assert await_end(lab, row["id"], 30)["reason"] == "closed"
    waiting = "ss -Htn state established dport = 3306 | awk '$2 > 0' | grep -c . || true"
    wait_until(lambda: lab.on(node, waiting).strip() == "0", "each call to give up", WHOLE_SECONDS)


def test_a_picture_too_large_for_kerbside_ends_its_session_with_that_reason(lab):
    guest = lab.enter_context(streams.pretend_qemu(picture_size=3840 * 2160 * 4))
    lab.enter_context(guests.known([guest]))
    at_work = desktop.Desktop(FRONT_DOOR, *guests.passwords([guest]), [(spice.DISPLAY, 0)])
    lab.enter_context(at_work)
    wait_until(lambda: not at_work.open_channels(), "both channels to close", WHOLE_SECONDS)
    wait_until(lambda: reasons([guest]), "the record", 5)
    assert reasons([guest]) == ["too-large"]


@slow
def test_250_commands_behind_one_address_all_come_back_after_an_outage(lab):
    """Each makes the two requests of a return, with the command's own patience, through HAProxy."""

    def ask(path):
        if (status := requests.get(DOOR + path, timeout=30).status_code) != 401:
            raise ApiBusy(f"HTTP {status}")

    def come_back(_):
        patience = reconnect.Patience()
        with suppress(reconnect.NoConsole):
            patience.retry(lambda: ask("/v1/sessions/lost"))
            patience.retry(lambda: ask("/nova-console.vv"), pause_first=False)
            return True
        return False

    with user.inside("client"), ThreadPoolExecutor(250) as pool:
        with ExitStack() as outage:
            for node in hosts.CONTROLLERS:
                lab.on(node, "docker kill kerbside_api")
                outage.callback(lab.on, node, "docker start kerbside_api")
            returns = pool.map(come_back, range(250))
            time.sleep(20)
        assert sum(returns) == 250
