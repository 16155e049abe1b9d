"""Who is on it, and why it is slow: with the command, in Horizon, and in Kerbside's web UI."""

import json
import os
import re
import signal
import time

import pytest
import requests
from harness import cloud, delay, desktop, guests, horizon, hosts, staff, user
from harness.paths import LAB
from harness.shell import wait_until

from kayobe_kerbside.common import vv
from tests.support import browsing, clicking, wheel
from tests.support.lab import PASSWORD, WEB, installs
from tests.support.laptop import Laptop
from tests.support.sessions import await_end, connected, file_of, give, listed, shown

pytestmark = installs(wheel.install_on_laptop)
slow = pytest.mark.slow
PAGE = f"{horizon.URL}/kerbside/sessions/"


@pytest.fixture
def helper(lab):
    give(lab, lab.user("helper"), "kerbside-helpdesk", "service")
    return Laptop("helper", "service")


def as_json(laptop, *command):
    status, output = laptop.console(*command, "--format=json")
    assert status == 0, output
    return json.loads(output)


def named(lab, id, place):
    wait_until(lambda: shown(lab, id)["slow_at"] == place, f"the {place} to be named", 45)
    return as_json(Laptop("admin", "admin", cloud.PASSWORD), "session", "show", id)


def test_a_help_desk_finds_a_session_by_its_user_and_ends_it_and_a_stranger_sees_none(
    lab, member, helper
):
    at_work = connected(lab, file_of(member.cloud, member.server))
    [row] = listed(lab, member.server)
    lab.member("strangers")
    page = browsing.logged_in(lab, "strangers-member", PASSWORD)
    for url, said in (f"{PAGE}?user=member", "No items"), (f"{PAGE}{row['id']}/", "isn't yours"):
        page.goto(url)
        assert (said in page.inner_text("body"), row["address"] in page.content()) == (True, False)

    page = browsing.logged_in(lab, "helper", PASSWORD, then=PAGE)
    assert page.locator("#sidebar a", has_text="Desktop sessions").is_visible()
    page.fill("#id_user", "member")
    page.select_option("#id_show", "open")
    page.get_by_role("button", name="Filter").click()
    assert clicking.NAME in page.inner_text("#sessions")
    page.get_by_role("button", name="End Session").click()
    assert at_work.echo()
    page.locator(".modal .btn-danger").click()
    page.get_by_text("Ended Session").wait_for()
    ended = await_end(lab, row["id"])
    assert (ended["reason"], ended["closed_by"]) == ("closed", "helper")

    day = row["started_at"][:10]
    found = helper.sessions("--project", staff.PROJECT, "--since", day, "--until", day)
    assert row["id"] in [each["ID"] for each in found]
    assert helper.sessions("--project", staff.PROJECT, "--until", "2001-01-01") == []
    assert as_json(helper, "session", "show", row["id"])["Hypervisor"] is None
    assert shown(lab, row["id"])["hypervisor"] in hosts.HYPERVISORS
    nodes = as_json(helper, "node", "list")
    assert [(each["Name"], each["State"], each["Limit"]) for each in nodes] == [
        (name, "serving", 200) for name in hosts.CONTROLLERS
    ]
    assert "HTTP 403" in Laptop().console("node", "list")[1]


@slow
def test_show_names_a_far_user_a_far_hypervisor_a_slow_node_and_a_frozen_viewer(lab, member):
    console = vv.parse(file_of(member.cloud, member.server))
    with lab.scope() as far:
        port = far.enter_context(delay.far_away(console.host, console.tls_port, 0.2))
        at_work = far.enter_context(
            desktop.Desktop(desktop.secure("127.0.0.1", port), console.password)
        )
        id = lab.open_session("id")
        at_work.echo()
        seen = named(lab, id, "user")
        assert seen["Round Trip To Hypervisor (ms)"] < 100 < 200 <= seen["Round Trip To User (ms)"]
        assert ("user's network" in seen["Diagnosis"], seen["Channels"]) == (
            True,
            ["display", "inputs", "main"],
        )
        wait_until(lambda: shown(lab, id)["figures"]["last_input_at"], "its key to show", 15)
        assert seen["Bytes/s To User"] > seen["Bytes/s From User"] > 0
    assert await_end(lab, id)["reason"] == "disconnected"
    assert shown(lab, id)["slow_at"] == "user"

    with lab.scope() as far, guests.paused(1) as [guest]:
        guests.forget()
        with user.inside("compute0"):
            at = guest.address, guest.port - 1
            far.enter_context(delay.far_away(guest.address, guest.port, 0.2, at))
        far.enter_context(guests.known([guest := guest._replace(port=at[1])]))
        door = desktop.secure(console.host, console.tls_port)
        far.enter_context(desktop.Desktop(door, *guests.passwords([guest])))
        seen = named(lab, id := lab.open_session("id"), "guest")
        assert seen["Round Trip To User (ms)"] < 100 < 200 <= seen["Round Trip To Hypervisor (ms)"]
    await_end(lab, id)

    with Laptop().at_work(member.server):
        id, node = lab.open_session("id"), lab.holder()
        wait_until(lambda: "is quick" in shown(lab, id)["diagnosis"], "its first figures", 30)
        with lab.scope() as slowed:
            stop, go = (f"pkill -{name} -x kerbside-proxy" for name in ("STOP", "CONT"))
            stutter = f"while sleep .02; do {stop}; sleep .5; {go}; done"
            slowed.callback(lab.on, node, go)
            slowed.serve(node, "stutter", f"sh -c '{stutter}'")
            assert "Kerbside's node" in named(lab, id, "node")["Diagnosis"]
        viewer = int((LAB / "viewer.pid").read_text())
        os.kill(viewer, signal.SIGSTOP)
        lab.callback(os.kill, viewer, signal.SIGKILL)
        assert named(lab, id, "viewer")["Viewer Stopped Reading"]
        page = browsing.logged_in(lab, then=f"{PAGE}{id}/")
        assert "stopped reading" in page.inner_text("#diagnosis")
        page.set_viewport_size({"width": 1400, "height": 1100})
        page.screenshot(path=LAB / "session.png")
        assert await_end(lab, id, 90)["reason"] == "network-lost"


@slow
def test_a_thousand_sessions_with_long_names_are_paged_under_their_filter(lab, helper):
    def users():
        return [int(each) for each in re.findall(r"(\d+)-<i>", page.inner_text("#sessions"))]

    lab.callback(cloud.sql, "DELETE FROM kerbside.mixin_history WHERE project_id = 'past'")
    cloud.sql(
        "USE kerbside; INSERT INTO mixin_history (id, project_id, project_name, user_name,"
        " server_name, address, reason, seen, started, ended) SELECT seq, 'past', REPEAT('p', 64),"
        " CONCAT(seq, '-<i>', REPEAT('u', 240)), REPEAT('long name ', 25), '2001:db8:aaaa:bbbb::1',"
        " 'network-lost', 1, UNIX_TIMESTAMP() - 60, UNIX_TIMESTAMP() FROM seq_1_to_1000"
    )
    page = browsing.logged_in(lab, "helper", PASSWORD, then=f"{PAGE}?project={'p' * 64}")
    page.set_viewport_size({"width": 1400, "height": 800})
    page.screenshot(path=LAB / "sessions.png")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1400
    for link, first in ("Next", 980), ("Next", 960), ("Prev", 980), ("Prev", 1000):
        page.get_by_role("link", name=link).first.click()
        assert users() == list(range(first, first - 20, -1))
    page.goto(f"{PAGE}?since=soon")
    assert "From: Enter a valid date" in page.inner_text("body")


@slow
def test_the_list_of_nodes_follows_each_state_and_a_renewed_certificate(lab, helper):
    def becomes(*states):
        wait_until(
            lambda: tuple(n["State"] for n in as_json(helper, "node", "list")) == states, states, 70
        )

    with lab.scope() as maintenance:
        maintenance.drain("controller1")
        becomes("serving", "drained")
    with lab.scope() as staged:
        staged.override(api_token_duration=77)
        lab.playbook("deploy", "--limit=controller0", "-e", "kerbside_restart=false")
        becomes("restart pending", "serving")
    lab.on("controller1", "docker stop kerbside_proxy")
    becomes("restart pending", "down")

    lab.write("kolla/config/kerbside/certificates.yml", "lifetime_days: 100\n")
    said = lab.playbook("renew").output
    ends = time.strftime("%F", time.gmtime(time.time() + 100 * 86_400))
    assert (f"new certificate ends on {ends}" in said, said.endswith("deploy: OK\n")) == (
        True,
        True,
    )
    becomes("serving", "serving")
    assert {each["Certificate Ends"] for each in as_json(helper, "node", "list")} == {ends}


@slow
def test_the_web_ui_has_names_says_who_did_what_and_forgets_the_deleted(lab, member):
    operator = lab.user("operator")
    lab.admin.identity.add_user_to_group(operator, lab.admin.identity.find_group("kerbside"))
    login = {"Authorization": f"Bearer {lab.web_login('operator').json()['access_token']}"}

    def get(path, headers=login | {"Accept": "application/json"}):
        return requests.get(WEB + path, headers=headers, allow_redirects=False, timeout=30)

    def consoles():
        return {each["uuid"]: each["name"] for each in get("/console").json()}

    with lab.scope() as briefly:
        file_of(member.cloud, gone := briefly.boot(member.cloud))
        assert consoles()[gone.id] == "guest"
    connected(lab, file_of(member.cloud, member.server))
    assert (gone.id in consoles(), consoles()[member.server.id]) == (False, clicking.NAME)

    own = f"/console/kolla/{member.server.id}"
    requests.post(f"{WEB}{own}/terminate", headers=login, timeout=30)
    audit = get(f"{own}/audit").text
    assert ("console file to member" in audit, "closed by operator" in audit) == (True, True)
    assert [get(f"{own}/audit?limit={limit}").status_code for limit in ("x", "-1", "", "5")] == [
        400,
        400,
        400,
        200,
    ]
    assert get("/console", {"Accept": "text/html"}).headers["Location"] == "/"
    assert get("/console", {}).status_code == 401


@slow
@pytest.mark.parametrize(
    "name",
    [
        "precheck",
        "secrets",
        "certificates",
        "firewall",
        "loadbalancer",
        "image",
        "pull",
        "account",
        "groups",
        "pools",
        "deploy",
    ],
)
def test_each_playbook_ends_with_a_verdict(lab, name):
    assert re.search(r"\nKerbside's [\w ]+: OK.*\n$", lab.playbook(name).stdout)
