"""A desktop in the browser, through the real Horizon, HAProxy and spice-html5."""

import json
import subprocess
import time
from functools import partial

import pytest
import requests
import websocket
from harness import desktop, horizon, hosts, install, network, user, webpage
from harness.benchmarks.desktops import WebSocket
from harness.paths import LAB
from harness.shell import wait_until

from kayobe_kerbside.common import vv
from tests.support import browsing
from tests.support.lab import DOOR, LOGS, installs
from tests.support.sessions import api, colleague, connected, file_of, listed

slow = pytest.mark.slow
CHANNEL = f"{DOOR}/browser/channel".replace("http", "ws")


def opened(lab, server, *login):
    page = browsing.logged_in(lab, *login)
    page.goto(webpage.link(server.id))
    return webpage.frame(page)


def says(screen, text):
    screen.get_by_text(text).wait_for(timeout=20_000)


def test_the_console_tab_shows_the_desktop_until_an_operator_closes_it(lab, member):
    screen = browsing.in_the_console_tab(lab, member)
    [row] = listed(lab, member.server)
    api(lab.admin.session.get_token(), "/close", {"ids": [row["id"]]})
    says(screen, "The session was closed by admin.")
    assert listed(lab, member.server) == []


@slow
def test_it_asks_before_it_takes_a_desktop_and_says_who_took_it(lab, member):
    bob = colleague(lab, "<b>bob")
    at_work = connected(lab, file_of(bob, member.server))
    screen = opened(lab, member.server)
    says(screen, "<b>bob has been on this desktop since")
    assert at_work.echo()
    screen.get_by_role("button", name="Take over").click()
    webpage.await_ink(screen)

    url = user.console_url(bob, member.server.id)
    headers = {"X-Auth-Token": bob.session.get_token()}
    back = connected(lab, requests.get(f"{url}&take_over=any", headers=headers, timeout=30).text)
    says(screen, "opened somewhere else, by <b>bob.")
    assert back.echo()


@slow
def test_novas_url_works_once_as_a_bare_url_and_no_log_has_its_token(lab, member):
    url = user.console_url(member.cloud, member.server.id, kind="spice-html5")
    page = browsing.logged_in(lab)
    page.goto(url)
    screen = browsing.echoes(webpage.picture(page))
    [row] = listed(lab, member.server)
    assert (row["user_name"], row["viewer"], "token" in page.url) == (None, "browser", False)
    api(lab.admin.session.get_token(), "/close", {"ids": [row["id"]]})
    says(screen, "closed by an operator")
    page.goto(url)
    says(page.main_frame, "has given its console file already")
    for node in hosts.CONTROLLERS:
        assert url.partition("=")[2] not in lab.on(node, f"cat {LOGS}")
        assert "Traceback" not in lab.on(node, f"grep -A3 'Error handling request' {LOGS} || true")


def test_only_a_load_balancer_is_believed_about_a_browsers_address(lab, member):
    direct = f"ws://{network.internal('controller0')}:13002/browser/channel"
    for origin, url, address in (
        ("client", CHANNEL, network.public("client")),
        ("controller1", direct, network.internal("controller1")),
    ):
        password = vv.parse(file_of(member.cloud, member.server)).password
        lying = partial(WebSocket, url, ["X-Forwarded-For: 192.0.2.99"])
        with user.inside(origin), desktop.Desktop(lying, password):
            assert [row["address"] for row in listed(lab, member.server)] == [address]


def test_an_encrypted_password_that_begins_with_zeros_keeps_them(lab):
    page = lab.enter_context(horizon.browser()).new_page()
    page.goto(f"{DOOR}/browser/")
    sent = page.evaluate("""async () => {
        const ours = document.querySelector("script").src;
        const { SpiceConn } = await import(new URL("spice/spiceconn.js", ours));
        return new Promise((resolve) => {
            const ws = { send: (buffer) => resolve([...new Uint8Array(buffer, 4)]) };
            SpiceConn.prototype.send_ticket.call({ ws }, Array(126).fill(7));
        });
    }""")
    assert sent == [0, 0, *[7] * 126]


def test_what_is_no_channel_gets_nowhere(lab):
    for path, status in {"channel": 400, "static/x/page.js": 404, "%2e%2e/console": 404}.items():
        assert requests.get(f"{DOOR}/browser/{path}", timeout=10).status_code == status
    link = websocket.create_connection(CHANNEL, 20, subprotocols=["binary"])
    link.send("text")
    with pytest.raises((websocket.WebSocketException, ConnectionError)):
        link.recv()
    link.shutdown()


@slow
def test_it_fits_a_small_window_types_pasted_text_and_has_ctrl_alt_del(lab, member):
    page, sent = browsing.logged_in(lab), []
    page.on("websocket", lambda socket: socket.on("framesent", lambda data: sent.append(data)))
    page.set_viewport_size({"width": 400, "height": 300})
    page.goto(webpage.link(member.server.id))
    screen = webpage.picture(page)
    box = screen.locator("canvas").bounding_box()
    assert (box["width"], box["y"] + box["height"] <= 300) == (400, True)
    page.screenshot(path=LAB / "small-window.png")

    def keys():
        downs = (each for each in sent if len(each) == 10 and each[0] in (101, 102))
        return [hex(int.from_bytes(each[6:], "little")) for each in downs]

    before = webpage.ink(screen)
    screen.get_by_role("button", name="Type text").click()
    screen.locator("textarea").fill("Wé")
    screen.get_by_role("button", name="Type it").click()
    assert "no key for é" in screen.locator("textarea").evaluate("each => each.validationMessage")
    screen.locator("textarea").fill("Ww" * 20)
    screen.get_by_role("button", name="Type it").click()
    webpage.await_ink(screen, before + 40 * 25, 10)
    page.wait_for_timeout(1000)
    assert keys()[:6] == ["0x2a", "0x11", "0x91", "0xaa", "0x11", "0x91"]

    screen.get_by_role("button", name="Full screen").click()
    wait_until(lambda: screen.evaluate("() => !!document.fullscreenElement"), "full screen", 5)
    screen.get_by_role("button", name="Ctrl+Alt+Del").click()
    page.wait_for_timeout(500)
    assert keys()[-6:] == ["0x1d", "0x38", "0x53e0", "0xd3e0", "0xb8", "0x9d"]


@slow
def test_it_stays_through_a_migration_and_a_roll(lab, member):
    lab.override(api_token_duration=62)
    lab.keep_changes()
    browsing.stays_through_a_migration_and_a_roll(lab, member)


@slow
def test_it_comes_back_after_its_connection_is_reset_or_falls_silent(lab, member):
    def comes_back():
        wait_until(lambda: {r["id"] for r in listed(lab, member.server)} - known, "a new one", 90)
        known.update(row["id"] for row in listed(lab, member.server))
        browsing.echoes(webpage.await_ink(screen))

    screen = webpage.await_ink(opened(lab, member.server))
    known = {row["id"] for row in listed(lab, member.server)}
    lab.on("controller0", "docker restart --time=0 haproxy")
    wait_until(
        lambda: ":13002 " in lab.on("controller0", "ss -Hltnp | grep haproxy", False), "HAProxy"
    )
    time.sleep(5)
    comes_back()
    with lab.scope() as outage:
        outage.nft("controller0", f"ip daddr {network.public('vip')} tcp dport 13002 drop")
        screen.get_by_text("Trying again").wait_for(timeout=60_000)
    comes_back()


@slow
@installs(install.apt, "firefox-esr")
def test_firefox_shows_the_picture(lab, member, tmp_path):
    """Playwright drives no stock Firefox, so this speaks its protocol, WebDriver BiDi."""

    def call(method, **params):
        driver.send(json.dumps({"id": 1, "method": method, "params": params}))
        return json.loads(driver.recv())["result"]

    def has_a_picture():
        asked = {"expression": f"({webpage.INK})()", "awaitPromise": False}
        return call("script.evaluate", target={"context": tab}, **asked)["result"]["value"] > 999

    (tmp_path / "user.js").write_text('user_pref("network.proxy.type", 0);')
    command = "firefox-esr", "--headless", f"--profile={tmp_path}", "--remote-debugging-port=9222"
    firefox = lab.enter_context(
        subprocess.Popen(command, env={"HOME": str(tmp_path), "PATH": "/bin"})
    )
    lab.callback(firefox.terminate)
    wait_until(lambda: lab.reach(network.CONTROL, "127.0.0.1", 9222) == "open", "Firefox")
    driver = websocket.create_connection("ws://127.0.0.1:9222/session", 60, suppress_origin=True)
    lab.callback(driver.shutdown)
    call("session.new", capabilities={})
    tab = call("browsingContext.create", type="tab")["context"]
    url = user.console_url(member.cloud, member.server.id, kind="spice-html5")
    url = url.replace(network.PUBLIC_NAME, network.public("vip"))
    call("browsingContext.navigate", context=tab, url=url, wait="complete")
    wait_until(has_a_picture, "the picture", 30)
    assert lab.open_session("viewer") == "browser"
