"""A URL gives one file, a file one session, and nobody's desktop is taken by accident."""

import re
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from harness import cloud, desktop, horizon, hosts, network, staff, user
from harness.paths import BUILD, LAB
from harness.shell import wait_until

from kayobe_kerbside.common import tls, vv
from kayobe_kerbside.common.sockets import Deadline
from tests.support import wheel
from tests.support.lab import SESSIONS, WEB, installs
from tests.support.laptop import Laptop
from tests.support.sessions import (
    ask_node,
    await_end,
    colleague,
    connected,
    fetch,
    file_of,
    is_refused,
    listed,
    logged,
    shown,
)

pytestmark = installs(wheel.install_on_laptop)
ELSEWHERE = network.CONTROL
SINCE = r"since \d{4}-\d\d-\d\d \d\d:\d\d UTC"


def test_a_url_gives_one_file_whichever_nodes_are_asked(lab, member):
    url = user.console_url(member.cloud, member.server.id)
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(fetch, [url] * 6))
    assert sorted(reply.status_code for reply in replies) == [200] + [410] * 5
    at_work = connected(lab, next(reply.text for reply in replies if reply.ok))
    assert fetch(url, member.cloud.session.get_token()).status_code == 410
    [row] = listed(lab, member.server)
    assert [each["reason"] for each in shown(lab, row["id"])["refusals"]] == ["used-url"] * 6
    assert at_work.echo()


def test_a_reply_that_never_arrived_leaves_the_url_for_haproxys_retry(lab, member):
    url = urlsplit(user.console_url(member.cloud, member.server.id))
    files = f"SELECT COUNT(*) FROM kerbside.consoletokens WHERE uuid = '{member.server.id}'"
    before = int(cloud.sql(files))
    with lab.scope() as slow_nova, user.inside("controller0"):
        lab.on("controller0", "docker pause nova_api")
        slow_nova.callback(lab.on, "controller0", "docker unpause nova_api")
        with socket.create_connection((network.internal("controller1"), 13002)) as sock:
            sock.sendall(f"GET {url.path}?{url.query} HTTP/1.0\r\n\r\n".encode())
            time.sleep(0.5)
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_until(lambda: int(cloud.sql(files)) > before, "the file that is lost", 10)
    assert connected(lab, fetch(url.geturl()).text).echo()
    assert fetch(url.geturl()).status_code == 410


def test_a_copy_of_a_file_is_refused_while_its_session_is_open_and_afterwards(lab, member):
    text = file_of(member.cloud, member.server)
    at_work = connected(lab, text)
    [row] = listed(lab, member.server)
    assert is_refused(lab, text, ELSEWHERE)
    assert is_refused(lab, text)
    assert at_work.echo()
    assert listed(lab, member.server) == [row]
    refusal = shown(lab, row["id"])["refusals"][0]
    assert (refusal["reason"], refusal["address"]) == ("used-file", network.public(ELSEWHERE))

    at_work.close()
    ended = await_end(lab, row["id"])
    assert is_refused(lab, text)
    assert shown(lab, row["id"])["session"] == ended


def test_after_a_move_only_the_viewer_that_was_sent_back_returns_and_only_once(lab, member):
    text = file_of(member.cloud, member.server)
    deaf = connected(lab, text)
    [row] = listed(lab, member.server)
    cloud.sql(f"UPDATE kerbside.consoletokens SET expires = 0 WHERE session_id = '{row['id']}'")
    assert ask_node(lab, "hand-over") == {"handed": 0, "cut": 1}
    assert not deaf.open_channels()

    assert is_refused(lab, text, ELSEWHERE)
    back = connected(lab, text)
    assert is_refused(lab, text)
    assert back.echo()
    record = shown(lab, row["id"])
    assert record["session"] == row
    assert [move["node"] for move in record["moves"]] == [row["node"]]


def test_a_colleague_is_told_who_is_on_a_desktop_and_the_displaced_learns_by_whom(lab, member):
    colleague(lab, "bob")
    at_work, bob = connected(lab, file_of(member.cloud, member.server)), Laptop("bob")
    save = "open", "--save", LAB / "saved.vv", member.server.id
    status, said = bob.console(*save)
    assert (status, "--take-over" in said) == (1, True), said
    assert re.search(f"member has been on this desktop {SINCE}", said)
    assert at_work.echo()

    assert bob.console(*save, "--take-over") == (0, "")
    assert connected(lab, (LAB / "saved.vv").read_text(), ELSEWHERE).echo()
    [row] = Laptop().sessions("--ended", "--limit=1")
    assert (row["User"], row["Reason"], row["Closed By"]) == ("member", "replaced", "bob")


def test_a_file_from_before_a_colleague_sat_down_is_refused_at_the_login(lab, member):
    bobs = file_of(colleague(lab, "bob"), member.server)
    bare = user.download(user.console_url(member.cloud, member.server.id))
    at_work = connected(lab, file_of(member.cloud, member.server))
    assert is_refused(lab, bobs)
    assert is_refused(lab, bare)
    assert at_work.echo()


def test_a_bare_url_displaces_no_known_user_and_learns_no_name(lab, member):
    at_work = connected(lab, file_of(member.cloud, member.server))
    reply = fetch(user.console_url(member.cloud, member.server.id), take_over="any")
    assert (reply.status_code, "member" in reply.text) == (409, False)
    assert at_work.echo()


def test_your_own_desktop_opens_from_another_machine(lab, member):
    connected(lab, file_of(member.cloud, member.server))
    assert connected(lab, file_of(member.cloud, member.server), ELSEWHERE).echo()
    assert [row["address"] for row in listed(lab, member.server)] == [network.public(ELSEWHERE)]


def test_a_check_disturbs_nobody_and_leaves_its_url_good(lab, member):
    url = user.console_url(member.cloud, member.server.id)
    lab.cli("check", "-", input=url)
    at_work = connected(lab, fetch(url, member.cloud.session.get_token()).text)
    lab.cli("check", "--server", member.server.id)
    assert at_work.echo()


def test_the_button_asks_before_it_takes_a_desktop(lab, member):
    at_work = connected(lab, file_of(colleague(lab, "<b>bob"), member.server))
    page = horizon.log_in(lab.enter_context(horizon.browser()), member.name, staff.PASSWORD)
    page.set_default_timeout(15_000)
    page.get_by_role("link", name="Open desktop").click()
    page.get_by_text(re.compile(f"<b>bob has been on this desktop {SINCE}")).wait_for()
    page.screenshot(path=BUILD / "lab/take-over.png")
    assert at_work.echo()
    with page.expect_download() as download:
        page.get_by_role("link", name="Take over").click()
    assert connected(lab, Path(download.value.path()).read_text()).echo()
    assert listed(lab, member.server, ended=True)[0]["closed_by"] == "member"


def test_the_web_ui_asks_before_it_takes_a_desktop(lab, member):
    at_work = connected(lab, file_of(colleague(lab, "<b>bob"), member.server))
    identity, wendy = lab.admin.identity, lab.user("wendy")
    identity.add_user_to_group(wendy, identity.find_group("kerbside"))
    cookies = {"access_token_cookie": lab.web_login("wendy").json()["access_token"]}
    link = f"{WEB}/console/proxy/kolla/{member.server.id}/console.vv"
    asked = requests.get(link, headers={"Accept": "text/html"}, cookies=cookies, timeout=30)
    assert re.search(f"&lt;b&gt;bob has been on this desktop {SINCE}", asked.text)
    assert at_work.echo()

    [confirmed] = re.findall(r'href="(\?take_over=\w+)"', asked.text)
    assert connected(lab, requests.get(link + confirmed, cookies=cookies, timeout=30).text).echo()
    [row] = listed(lab, member.server)
    assert (row["user_id"], row["project_name"]) == (wendy.id, staff.PROJECT)


def test_only_a_load_balancer_is_believed_about_an_address(lab, member):
    def lying():
        sock = socket.create_connection((network.internal("controller0"), 5898))
        sock.sendall(b"PROXY TCP4 192.0.2.99 192.0.2.1 4000 5898\r\n")
        return tls.handshake(sock, tls.unverified(), "node", Deadline(10))

    password = vv.parse(file_of(member.cloud, member.server)).password
    with user.inside("controller1"):
        lab.enter_context(desktop.Desktop(lying, password))
    assert [row["address"] for row in listed(lab, member.server)] == [
        network.internal("controller1")
    ]


@pytest.mark.slow
def test_a_node_that_stops_writes_what_it_still_had_to(lab, member):
    connected(lab, file_of(member.cloud, member.server))
    [row], node = listed(lab, member.server), lab.holder()
    lab.callback(lab.await_nodes)
    lab.callback(lab.on, node, "docker start kerbside_proxy")
    lab.on(node, "docker stop kerbside_proxy")
    assert shown(lab, row["id"])["session"]["reason"] == "node-lost"
    assert [each["event"] for each in logged(lab, row["id"])] == ["session-start", "session-end"]
    [other] = set(hosts.CONTROLLERS) - {node}
    assert lab.metric(SESSIONS, other) == 0
