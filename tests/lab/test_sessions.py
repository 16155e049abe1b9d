"""Who is connected, and ending a session: as a member, the help desk and strangers try it."""

import pytest
import requests
from harness import cloud, horizon, hosts, network, staff, user
from harness.shell import wait_until

from kayobe_kerbside.common.sockets import Fault
from tests.support import clicking, directory, wheel
from tests.support.lab import DOOR, LOGS, SESSIONS, installs
from tests.support.laptop import Laptop
from tests.support.sessions import (
    api,
    await_end,
    connected,
    file_of,
    give,
    listed,
    logged,
    shown,
)

pytestmark = installs(wheel.install_on_laptop)
slow = pytest.mark.slow


def test_a_member_sees_and_ends_their_projects_session_and_its_files(lab, member):
    laptop, others = Laptop(), lab.desktop()
    at_work, unused = connected(lab, laptop.file(member.server)), laptop.file(member.server)
    [row] = laptop.sessions()
    assert row == row | {
        "User": "member",
        "User ID": member.cloud.current_user_id,
        "Project": staff.PROJECT,
        "Project ID": member.cloud.current_project_id,
        "Server": clicking.NAME,
        "Server ID": member.server.id,
        "Address": network.public("client"),
        "Ended": None,
    }
    assert lab.metric(SESSIONS, row["Node"])

    status, said = laptop.console("session", "close", "--server", clicking.NAME)
    assert (status, f"Closed {row['ID']}" in said, "Revoked 1 unused" in said) == (0, True, True)
    wait_until(lambda: not at_work.open_channels(), "its channels to close", 1)
    with pytest.raises(Fault):
        connected(lab, unused)
    assert others.echo()
    [ended] = laptop.sessions("--ended", "--user=member", f"--since={row['Started']}")
    assert (ended["ID"], ended["Reason"], ended["Closed By"]) == (row["ID"], "closed", "member")
    lines = [(each["event"], each["user_name"]) for each in logged(lab, row["ID"])]
    assert lines == [("session-start", "member"), ("session-end", "member")]
    assert connected(lab, laptop.file(member.server)).echo()


def test_the_help_desk_ends_any_session_and_opens_none(lab, member):
    give(lab, lab.user("helper"), "kerbside-helpdesk", "service")
    helper = Laptop("helper", "service")
    at_work = connected(lab, user.download(user.console_url(member.cloud, member.server.id)))
    [row] = helper.sessions("--all-projects", "--server", member.server.id)
    assert (row["User"], row["Project"]) == (None, staff.PROJECT)

    status, output = helper.console("open", "--viewer=true", member.server.id)
    assert (status, "may not" in output) == (1, True), output
    own = user.connect("helper", staff.PASSWORD, "service")
    with pytest.raises(Exception, match=r"40[34]"):
        user.console_url(own, member.server.id)
    assert lab.web_login("helper").status_code == 401

    [closed] = api(own.session.get_token(), "/close", {"ids": [row["ID"]]})[1]["sessions"]
    assert (closed["reason"], bool(closed["ended_at"])) == ("closed", True)
    wait_until(lambda: not at_work.open_channels(), "its channels to close", 1)


def test_a_bad_token_or_another_projects_learns_nothing(lab, member):
    at_work = connected(lab, user.download(user.console_url(member.cloud, member.server.id)))
    [row] = listed(lab, member.server)
    stranger = lab.member("strangers")
    token = stranger.session.get_token()

    assert api(token, server=member.server.id) == (200, {"sessions": [], "next_marker": None})
    assert api(token, all_projects=True)[0] == 403
    never = api(token, "/never")
    assert never[0] == 403
    assert api(token, f"/{row['id']}") == api(token, marker=row["id"]) == never
    assert api(token, "/close", {"ids": [row["id"]]}) == never
    assert api(token, "/close", {"server": member.server.id})[1] == {
        "sessions": [], "revoked": 0, "unknown": []
    }  # fmt: skip
    assert api(token, "/close", {"server": member.server.id, "all_projects": True})[0] == 403

    stranger.identity.delete("/auth/tokens", headers={"X-Subject-Token": token}, raise_exc=True)
    refusals = [api(bad, path) for bad in ("", "x" * 5000, token) for path in ("", "/never/mind")]
    assert refusals == [(401, refusals[0][1])] * 6
    assert at_work.echo()
    for node in hosts.CONTROLLERS:
        assert token not in lab.on(node, f"cat {LOGS}")


def test_the_button_says_who_clicked(lab, member):
    page = horizon.log_in(lab.enter_context(horizon.browser()), member.name, staff.PASSWORD)
    connected(lab, horizon.click(page)[1])
    assert [row["user_name"] for row in listed(lab, member.server)] == ["member"]


def test_a_close_leaves_a_session_that_had_ended_as_it_was(lab, member):
    with lab.scope() as earlier:
        connected(earlier, file_of(member.cloud, member.server))
        [row] = listed(lab, member.server)
    ended, token = await_end(lab, row["id"]), member.cloud.session.get_token()
    connected(lab, file_of(member.cloud, member.server))
    for which in ({"server": member.server.id}, {"ids": [row["id"]]}):
        assert api(token, "/close", which)[0] == 200
        assert shown(lab, row["id"])["session"] == ended
    assert shown(lab, row["id"])["obstacle"] == "closed"


@slow
def test_a_close_by_name_finds_the_desktop_that_was_made_again(lab, member):
    with lab.scope() as earlier:
        connected(earlier, file_of(member.cloud, earlier.boot(member.cloud)))
    again = lab.boot(member.cloud)
    connected(lab, file_of(member.cloud, again))
    status, done = api(member.cloud.session.get_token(), "/close", {"server": again.name})
    assert (status, [row["server_id"] for row in done.get("sessions", [])]) == (200, [again.id])


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/close", '{"user": " ", "all_projects": true}', 400, "user"),
        ("?ended=banana", "", 400, "ended"),
        ("/close", "[" * 30_000, 400, "JSON"),
        ("/close", " " * 10_000_000, 413, "64 KiB"),
    ],
    ids=["blank", "banana", "deep", "huge"],
)
def test_a_bad_request_is_told_its_cause(lab, path, body, status, cause):
    headers = {"X-Auth-Token": lab.admin.session.get_token(), "Content-Type": "application/json"}
    method, url = "POST" if body else "GET", f"{DOOR}/v1/sessions{path}"
    reply = requests.request(method, url, headers=headers, data=body, timeout=30)
    assert (reply.status_code, cause in reply.text) == (status, True), reply.text[:200]
    assert reply.json()["error"]["code"] == status


@slow
def test_a_long_history_is_paged_and_an_application_credential_reads_it(lab, member):
    project = member.cloud.current_project_id
    lab.callback(cloud.sql, "DELETE FROM kerbside.mixin_history WHERE user_name = 'past'")
    cloud.sql(
        "USE kerbside; INSERT INTO mixin_history (id, project_id, user_name, seen, started, ended)"
        f" SELECT seq, '{project}', 'past', 1, 1, UNIX_TIMESTAMP() FROM seq_1_to_2345"
    )
    made = member.cloud.identity.create_application_credential(member.cloud.current_user_id, "a")
    laptop = Laptop(
        name="",
        project="",
        password="",
        OS_PROJECT_DOMAIN_ID="",
        OS_AUTH_TYPE="v3applicationcredential",
        OS_APPLICATION_CREDENTIAL_ID=made.id,
        OS_APPLICATION_CREDENTIAL_SECRET=made.secret,
    )
    rows = laptop.sessions("--ended", "--user=past")
    assert [row["ID"] for row in rows] == [str(number) for number in range(2345, 0, -1)]
    rest = "--ended", "--user=past", "--marker=9", "--limit=2", "-fvalue", "-cID"
    assert laptop.console("session", "list", *rest) == (0, "8\n7\n")
    connected(lab, laptop.file(member.server))
    assert [row["User"] for row in laptop.sessions()] == ["member"]


@slow
def test_a_user_in_a_directory_has_their_own_sessions_and_no_others(lab, member):
    others, domain = lab.desktop(), directory.domain(lab)
    [account] = lab.admin.identity.users(domain_id=domain.id)
    give(lab, account, "member")
    laptop = Laptop(directory.USER, OS_USER_DOMAIN_ID=domain.id)
    at_work = connected(lab, laptop.file(member.server))
    assert [(r["User"], r["User ID"]) for r in laptop.sessions()] == [(directory.USER, account.id)]
    assert "HTTP 403" in laptop.console("session", "list", "--all-projects")[1]
    assert laptop.console("session", "close", "--server", lab.guest.id)[0] == 1

    admin = Laptop("admin", "admin", cloud.PASSWORD)
    assert admin.console("session", "close", "--all-projects", "--user", directory.USER)[0] == 0
    wait_until(lambda: not at_work.open_channels(), "its channels to close", 1)
    assert others.echo()
    lab.assert_healthy(after="account groups")


@slow
def test_a_site_requires_a_known_user_and_keeps_closing_for_the_help_desk(lab, member):
    lab.callback(lab.playbook, "deploy")
    lab.set(kerbside_require_user="yes")
    lab.write("kolla/config/kerbside/policy.yaml", "console_session:close: rule:looks_after_all\n")
    lab.assert_healthy(after="deploy")

    bare = requests.get(user.console_url(member.cloud, member.server.id), timeout=30)
    assert (bare.status_code, "known user" in bare.text) == (403, True)
    laptop = Laptop()
    at_work = connected(lab, laptop.file(member.server))
    assert "HTTP 403" in laptop.console("session", "close", "--user=member")[1]
    assert at_work.echo()
