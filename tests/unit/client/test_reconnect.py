"""Which side ended a console, and whether it is then opened again."""

import socket
import time
from types import SimpleNamespace

import pytest

from kayobe_kerbside.client import console, messages, reconnect
from kayobe_kerbside.client.console import Fetched
from kayobe_kerbside.client.sessions import ApiBusy, ApiDenied, ApiError
from kayobe_kerbside.client.tunnel import Tunnel
from kayobe_kerbside.common import handout
from kayobe_kerbside.common.handout import NoConsole
from kayobe_kerbside.common.sessions import OBSTACLES


def through(tunnel, port):
    sock = socket.create_connection(tunnel.server_address, 5)
    sock.sendall(f"CONNECT door:{port} HTTP/1.0\r\n\r\n".encode())
    return sock, sock.recv(100)


@pytest.mark.parametrize("who", ["viewer", "cloud"])
def test_the_tunnel_sees_who_hung_up(servers, who):
    port = (door := servers.listen()).getsockname()[1]
    with Tunnel(SimpleNamespace(host="127.0.0.1", port=0, tls_port=port)) as tunnel:
        ends = {"viewer": servers.enter_context(through(tunnel, port)[0])}
        ends["viewer"].sendall(b"\x16")
        ends["cloud"] = servers.enter_context(door.accept()[0])
        assert (ends["cloud"].recv(1), tunnel.is_open) == (b"\x16", True)
        ends.pop(who).close()
        assert ends.popitem()[1].recv(1) == b""
        assert (tunnel.is_open, bool(tunnel.cut_at)) == (False, who == "cloud")


def test_the_tunnel_leads_to_no_other_port(servers):
    other = servers.listen().getsockname()[1]
    with Tunnel(SimpleNamespace(host="127.0.0.1", port=1, tls_port=2)) as tunnel:
        sock, answer = through(tunnel, other)
        sock.close()
    assert answer == b""


@pytest.fixture
def stay(monkeypatch):
    """With a viewer that is cut off every time. Gives the last thing said, and how often it ran."""
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    monkeypatch.setattr(console, "reachable", lambda fetched: fetched)

    def stay(show, within=2 * reconnect.RESUME_SECONDS, cloud=None):
        ran, said = [], []
        monkeypatch.setattr(reconnect, "Sessions", lambda _: SimpleNamespace(show=show))
        monkeypatch.setattr(reconnect, "_is_cut_off", lambda _, file: not ran.append(file))
        monkeypatch.setattr(console, "fetch", lambda *_: Fetched("", "", "", "", str(len(ran))))
        try:
            reconnect.stay(["viewer"], cloud, console.fetch(), said.append)
        except NoConsole as why:
            said.append(str(why))
        assert clock[0] < within
        return said[-1], len(ran)

    return stay


def known(started=True, obstacle=None):
    return {"session": {"started_at": started}, "obstacle": obstacle, "obstacle_by": "bob"}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_it_comes_back_until_the_cloud_gives_a_reason(stay, obstacle):
    said = handout.obstacle(obstacle, "bob")
    assert stay(lambda id: known(obstacle=id == "2" and obstacle)) == (said, 3)


@pytest.mark.parametrize(
    ("states", "said", "runs"),
    [
        ([("HARD_REBOOT", "rebooting_hard"), ("ACTIVE", None)], "closed by bob", 2),
        ([("RESIZE", "resize_migrating")] * 100 + [("VERIFY_RESIZE", None)], "closed by bob", 2),
        ([("ACTIVE", "rescuing"), ("RESCUE", None)], "closed by bob", 2),
        ([("ACTIVE", "powering-off")], messages.STOPPED, 1),
        ([("ACTIVE", None), ("SHUTOFF", None)], messages.STOPPED, 1),
        ([("ACTIVE", "shelving"), ("SHELVED", None)], messages.STOPPED, 1),
    ],
)
def test_it_waits_for_a_guest_that_is_coming_back(stay, states, said, runs):
    def get_server(_):
        status, task = states.pop(0) if states[1:] else states[0]
        return SimpleNamespace(status=status, task_state=task)

    cloud = SimpleNamespace(compute=SimpleNamespace(get_server=get_server))
    last, ran = stay(
        lambda id: known(obstacle="guest-ended" if id == "0" else "closed"), 400, cloud
    )
    assert (said in last, ran) == (True, runs)


def test_a_login_that_is_refused_is_tried_once(stay):
    tries = []

    def refused(id):
        tries.append(id)
        raise ApiDenied("Log in again.")

    with pytest.raises(ApiDenied):
        stay(refused)
    assert len(tries) == 1


def test_it_gives_up_on_a_cloud_that_stays_away(stay):
    def away(_):
        raise ApiError("No route.")

    assert stay(away) == (str(messages.gave_up("No route.")), 1)


def test_it_asks_a_busy_cloud_seldom_and_waits_longer_for_it(stay):
    asked = []

    def busy(_):
        asked.append(time.monotonic())
        raise ApiBusy("Too many requests.")

    assert stay(busy, within=2 * reconnect.BUSY_SECONDS)[0].endswith("Too many requests.")
    assert (asked[-1] > 2 * reconnect.RESUME_SECONDS, len(asked) < 20) == (True, True)


def test_a_viewer_that_is_never_admitted_wins_no_more_time(stay):
    assert stay(lambda _: known(started=False)) == (str(messages.refused()), 1)
    assert stay(lambda id: known(started=id == "0"))[0] == str(messages.refused())
