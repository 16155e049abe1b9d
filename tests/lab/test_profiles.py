"""Profiles, from the site's settings to each way in."""

import pytest
import requests
from harness import cloud, desktop, horizon, hosts, staff, user, webpage
from harness.shell import wait_until

from kayobe_kerbside.common import vv
from kayobe_kerbside.common.sockets import Fault
from tests.support import browsing, profiles, wheel
from tests.support.lab import ALL_BUT_HORIZON, PASSWORD, WEB, installs, statuses
from tests.support.laptop import Laptop, last_words
from tests.support.sessions import (
    api,
    await_end,
    colleague,
    connected,
    fetch,
    file_of,
    give,
    listed,
    shown,
)

pytestmark = installs(wheel.install_on_laptop)
slow = pytest.mark.slow


def refusal(who, server, login=True):
    reply = fetch(user.console_url(who, server.id), who.session.get_token() if login else "")
    return reply.headers.get("X-Console-Refusal")


def test_a_tightened_profile_reaches_open_sessions_and_each_way_in(lab, member):
    bob, others, before = colleague(lab, "bob"), lab.desktop(), lab.started("controller0")
    connected(lab, file_of(bob, member.server))
    [row] = listed(lab, member.server)

    profiles.deploy(lab, owner_only="yes", usb="no", idle_minutes="30")
    assert await_end(lab, row["id"], 25)["reason"] == "revoked"
    assert (bool(others.echo()), lab.started("controller0")) == (True, before)
    assert refusal(bob, member.server) == "not-owner"
    assert refusal(member.cloud, member.server, login=False) == "no-user"
    [latest] = Laptop().sessions("--refusals", "--user=bob")
    assert (latest["Reason"], latest["Server ID"]) == ("not-owner", member.server.id)

    file = Laptop().file(member.server)
    assert vv.options(file)["title"].endswith("(closes after 30 min idle)")
    at_work = connected(lab, file)
    with user.inside("client"), pytest.raises(Fault):
        at_work.add(desktop.USB, 0)
    session = profiles.open_session(lab, member.server)
    assert session["session"]["profile"] == "sensitive"
    assert [each["reason"] for each in session["refusals"]] == ["restricted"]
    assert at_work.echo()


@slow
def test_validation_proves_each_profile_and_sees_a_node_that_does_not_hold_it(lab, member):
    lab.callback(lab.playbook, "deploy")
    everything = dict.fromkeys(("clipboard_in", "files", "usb", "microphone", "smartcard"), False)
    lab.set(
        kerbside_profiles=[
            {"name": "all", "owner_only": True, "max_hours": 1, **everything},
            {"name": "out", "projects": staff.PROJECT, "clipboard_out": "no", "idle_minutes": 5},
            {"name": "open", "projects": ["service"]},
        ]
    )
    assert statuses(lab.validate(), "profiles.stored") == {None: "fail"}
    report = lab.assert_healthy(after="deploy")
    proofs = [each for each in report["checks"] if each["id"] == "profiles.enforced"]
    assert [each["status"] for each in proofs] == ["pass"] * 6
    assert lab.playbook("deploy").changed == 0

    with lab.scope() as broken:
        broken.callback(lab.restart_proxy, "controller1")
        path = "/var/lib/kerbside/config/kayobe_kerbside/runtime/proxy/agent_filter.py"
        broken.edit("controller1", path, "profile.allows(switch)", "True")
        lab.restart_proxy("controller1")
        wrong = [each for each in lab.validate()["checks"] if each["status"] == "fail"]
    assert {(each["id"], each["host"]) for each in wrong} == {("profiles.enforced", "controller1")}
    assert "clipboard_out" in wrong[1]["summary"]


@slow
def test_a_bad_profile_is_refused_by_name_and_a_renamed_project_keeps_its_own(lab, member):
    identity, id = lab.admin.identity, member.cloud.current_project_id
    with lab.scope() as wrong:
        wrong.set(
            kerbside_profiles=[
                {"name": "a", "projects": ["genomix", staff.PROJECT]},
                {"name": "b", "projects": [id]},
            ]
        )
        said = lab.playbook("precheck", ok=False).output
    assert "has no project 'genomix'" in said
    assert f"the project {staff.PROJECT} is in the profiles a and b" in said

    profiles.deploy(lab, files=False)
    identity.update_project(id, name="renamed")
    lab.callback(identity.update_project, id, name=staff.PROJECT)
    assert refusal(lab.admin, member.server, login=False) == "no-user"
    lab.member(staff.PROJECT)  # Another project takes the name.
    assert "is now called renamed, and keeps its profile" in lab.playbook("deploy").output
    assert refusal(lab.admin, member.server, login=False) == "no-user"


@slow
def test_with_no_profiles_in_the_database_no_file_is_given_until_a_deploy(lab, member):
    cloud.sql("DELETE FROM kerbside.mixin_declared")
    assert refusal(member.cloud, member.server) == "no-profile"
    lab.playbook("deploy")
    assert refusal(member.cloud, member.server) is None


@slow
def test_an_idle_or_old_session_ends_says_so_and_stays_closed(lab, member):
    profiles.deploy(lab, idle_minutes=1, max_hours=2)
    with Laptop().at_work(member.server) as command:
        [row] = listed(lab, member.server)
        assert wait_until(lambda: not listed(lab, member.server), "its end", 80) > 55
        assert "no key or pointer was used" in last_words(command)
    assert shown(lab, row["id"])["session"]["reason"] == "idle"

    page = browsing.logged_in(lab)
    page.goto(webpage.link(member.server.id))
    screen = webpage.picture(page)
    [row] = listed(lab, member.server)
    for _ in range(8):  # The pointer alone keeps it open past its minute.
        screen.locator("canvas").click()
        page.wait_for_timeout(10_000)
    assert [each["id"] for each in listed(lab, member.server)] == [row["id"]]

    cloud.sql(
        f"UPDATE kerbside.mixin_history SET started = started - 7200 WHERE id = '{row['id']}'"
    )
    browsing.echoes(screen)
    here = lab.admin.compute.get_server(member.server.id).compute_host
    lab.migrate(member.server, *set(hosts.HYPERVISORS) - {here})
    screen.get_by_text("lasted as long as this cloud allows").wait_for(timeout=30_000)
    assert shown(lab, row["id"])["session"]["reason"] == "expired"


@slow
def test_the_web_ui_gets_the_same_rules(lab, member):
    operator = lab.user("operator")
    lab.admin.identity.add_user_to_group(operator, lab.admin.identity.find_group("kerbside"))
    file_of(member.cloud, member.server)
    profiles.deploy(lab, owner_only=True)
    login = {"Authorization": f"Bearer {lab.web_login('operator').json()['access_token']}"}
    url = f"{WEB}/console/proxy/kolla/{member.server.id}/console.vv"
    assert requests.get(url, headers=login, timeout=30).headers["X-Console-Refusal"] == "not-owner"


@slow
def test_the_desktop_role_opens_desktops_in_each_way_and_does_nothing_else(lab, member):
    account = lab.user("dot")
    give(lab, account, "reader")
    assert Laptop("dot").console("open", "--viewer=true", member.server.id)[0] == 1
    give(lab, account, "kerbside-desktop")
    profiles.deploy(lab, clipboard_out=False)

    assert connected(lab, Laptop("dot").file(member.server)).echo()
    page = browsing.logged_in(lab, "dot", PASSWORD)
    assert connected(lab, horizon.click(page)[1]).echo()
    page.goto(f"{horizon.INSTANCES}{member.server.id}/")
    page.get_by_role("link", name="Console", exact=True).click()
    browsing.echoes(webpage.picture(page))

    dot = user.connect("dot", PASSWORD, staff.PROJECT)
    for action in {"createImage": {"name": "copy"}}, {"os-stop": None}, {"os-getConsoleOutput": {}}:
        assert (
            dot.compute.post(f"/servers/{member.server.id}/action", json=action).status_code == 403
        )
    assert api(dot.session.get_token(), "/close", {"server": member.server.id})[0] == 403
    with pytest.raises(Exception, match=r"40[34]"):
        user.console_url(dot, lab.guest.id)


@slow
def test_beside_novnc_a_restricted_pool_has_no_vnc_and_the_verdict_names_the_rest(lab):
    def verdict():
        [check] = [each for each in lab.validate()["checks"] if each["id"] == "profiles.novnc"]
        return check["summary"]

    pooled, _ = lab.member("pooled"), lab.member("loose")
    flavor = {"name": "secure.small", "vcpus": 1, "ram": 64, "disk": 1}
    pool = {"name": "secure", "hosts": ["compute1"], "projects": ["pooled"], "flavors": [flavor]}
    lab.callback(lab.reconfigure, ALL_BUT_HORIZON, "-e", "kerbside_keep_novnc=false")
    lab.set(
        kerbside_keep_novnc=True,
        kerbside_pools=[pool],
        kerbside_profiles=[{"name": "sensitive", "projects": ["pooled", "loose"], "files": False}],
    )
    lab.callback(lab.playbook, "pools", "-e", '{"kerbside_pools": []}')
    lab.playbook("pools")
    lab.reconfigure(ALL_BUT_HORIZON)
    server = lab.boot(pooled, pooled.compute.find_flavor("secure.small").id)
    with pytest.raises(Exception, match="400"):
        user.console_url(pooled, server.id, "vnc", "novnc")
    assert connected(lab, file_of(pooled, server)).echo()
    assert user.console_url(lab.admin, lab.boot(lab.admin, host="compute0").id, "vnc", "novnc")
    assert verdict().endswith("can reach loose")
