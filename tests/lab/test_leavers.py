"""Access follows Keystone: whoever loses it there loses their desktop."""

import time

import pytest
import requests
from harness import cloud, hosts, staff, user
from harness.shell import wait_until
from keystoneauth1.identity import v3

from kayobe_kerbside.api import login
from tests.support import directory, federation, leaving, wheel
from tests.support.lab import PASSWORD, WEB, installs
from tests.support.laptop import Laptop
from tests.support.sessions import (
    REVOKED_SECONDS,
    api,
    await_end,
    colleague,
    connected,
    fetch,
    file_of,
    give,
    is_refused,
    listed,
)

pytestmark = installs(wheel.install_on_laptop)
slow = pytest.mark.slow
UNCHECKED = "kerbside_node_unchecked_sessions"


def stop(lab, service):
    lab.on("controller0", f"docker stop --time=0 {service}")
    lab.callback(time.sleep, 5)  # HAProxy takes it back.
    lab.callback(cloud.standin, "controller0", "up", service)


def await_a_check(lab, server):
    ours = f"server_id = '{server.id}' AND started AND ended IS NULL"
    checked, now = f"SELECT checked FROM kerbside.mixin_history WHERE {ours}", time.time()
    wait_until(lambda: int(cloud.sql(checked)) > now, "a check", REVOKED_SECONDS)


def test_each_way_of_leaving_ends_a_desktop_and_nothing_else_does(lab, member):
    leaving.ends_desktops(lab, member)


def test_a_token_that_keystone_rejects_gets_no_desktop_although_nova_still_trusts_it(lab, member):
    bob = colleague(lab, "bob")
    token = bob.session.get_token()
    user.console_url(bob, member.server.id)
    lab.admin.identity.update_user(bob.current_user_id, is_enabled=False)
    reply = fetch(user.console_url(bob, member.server.id), token)
    assert (reply.status_code, "Log in again" in reply.text) == (401, True)


def test_after_a_close_the_instance_takes_no_bare_url_for_a_tokens_life(lab, member):
    bob = colleague(lab, "bob")
    at_work, held = (
        connected(lab, file_of(bob, member.server)),
        user.console_url(bob, member.server.id),
    )
    status, said = Laptop().console("session", "close", "--user=bob")
    wait_until(lambda: not at_work.open_channels(), "its channels to close", 1)
    assert fetch(held).status_code == 403
    assert (status, "Closed" in said, f"bob on {member.server.name}" in said) == (0, True, True), (
        said
    )
    assert connected(lab, file_of(member.cloud, member.server)).echo()


def test_a_close_names_the_session_of_no_known_user_on_the_leavers_instance(lab, member):
    unused = file_of(colleague(lab, "bob"), member.server)
    connected(lab, user.download(user.console_url(member.cloud, member.server.id)))
    [row] = listed(lab, member.server)
    status, said = Laptop().console("session", "close", "--user=bob")
    assert (status, "Revoked 1 unused" in said, row["id"] in said) == (0, True, True), said
    assert is_refused(lab, unused)
    status, said = Laptop().console("session", "close", "--user=bob")
    assert (status, row["id"] in said) == (1, True), said


def test_a_bare_urls_session_lasts_an_hour(lab, member):
    at_work = connected(lab, user.download(user.console_url(member.cloud, member.server.id)))
    [row] = listed(lab, member.server)
    assert 3590 < int(lab.open_session("expires - started")) <= 3600
    cloud.sql(
        f"UPDATE kerbside.mixin_history SET expires = expires - 3600 WHERE id = '{row['id']}'"
    )
    assert await_end(lab, row["id"], 15)["reason"] == "expired"
    wait_until(lambda: not at_work.open_channels(), "its channels to close", 5)


@slow
def test_the_web_uis_cookie_dies_with_the_right_to_it(lab):
    identity, group = lab.admin.identity, lab.admin.identity.find_group("kerbside")
    users = {name: lab.user(name) for name in ("gone", "disabled", "moved", "stays")}
    for each in users.values():
        identity.add_user_to_group(each, group)
    cookies = {
        name: {"access_token_cookie": lab.web_login(name).json()["access_token"]} for name in users
    }

    def admitted(name):
        """By any of the workers."""
        ask = {"cookies": cookies[name], "headers": {"Accept": "application/json"}, "timeout": 30}
        return any(requests.get(f"{WEB}/console", **ask).ok for _ in range(8))

    assert all(map(admitted, users))
    requests.delete(f"{WEB}/auth", cookies=cookies["gone"], timeout=30).raise_for_status()
    identity.update_user(users["disabled"], is_enabled=False)
    identity.remove_user_from_group(users["moved"], group)
    wait_until(lambda: list(filter(admitted, users)) == ["stays"], "the refusals", 60)
    as_a_browser = {"headers": {"Accept": "text/html"}, "allow_redirects": False, "timeout": 30}
    headers = requests.get(f"{WEB}/console", cookies=cookies["gone"], **as_a_browser).headers
    assert (headers["Location"], "access_token_cookie=;" in headers["Set-Cookie"]) == ("/", True)


def test_an_application_credentials_user_is_known_and_its_rules_hold(lab, member):
    def rule(service, method, path):
        return {"service": service, "method": method, "path": path}

    rules = [
        rule("compute", "POST", "/v2.1/servers/*/remote-consoles"),
        rule("console-session", "GET", "/v1/sessions"),
    ]
    made = member.cloud.identity.create_application_credential(
        member.cloud.current_user_id, "narrow", access_rules=rules
    )
    auth = v3.ApplicationCredential(
        federation.KEYSTONE,
        application_credential_id=made.id,
        application_credential_secret=made.secret,
    )
    token = login.connect(auth, True, "internal", "RegionOne").session.get_token()
    connected(lab, fetch(user.console_url(member.cloud, member.server.id), token).text)
    assert [row["user_name"] for row in listed(lab, member.server)] == ["member"]
    assert api(token)[0] == 200
    status, refusal = api(token, "/close", {"user": "member"})
    assert (status, "access rules" in refusal["error"]["message"]) == (403, True)


@slow
def test_a_file_is_given_only_once_its_user_and_project_are_recorded(lab, member):
    token = member.cloud.session.get_token()
    id = fetch(user.console_url(member.cloud, member.server.id), token).headers["X-Console-Session"]
    recorded = f"SELECT user_name, project_name FROM kerbside.mixin_history WHERE id = '{id}'"
    assert cloud.sql(recorded).split() == ["member", staff.PROJECT]

    url = user.console_url(member.cloud, member.server.id)
    with lab.scope() as outage:
        stop(outage, "keystone")
        reply = fetch(url, token)
        assert (reply.status_code, "Keystone" in reply.text) == (500, True)


@slow
def test_console_open_tries_a_changed_password_once(lab, member):
    bob = colleague(lab, "bob").current_user_id
    with Laptop("bob").at_work(member.server) as process:
        lab.admin.identity.update_user(bob, password=f"new-{PASSWORD}")
        said = process.communicate(timeout=REVOKED_SECONDS)[1]
    assert (process.returncode, "Log in again" in said) == (1, True), said
    failures = f"SELECT failed_auth_count FROM keystone.local_user WHERE user_id = '{bob}'"
    assert cloud.sql(failures).strip() == "1"


@slow
def test_while_keystone_is_down_sessions_stay_and_are_counted_as_unchecked(lab, member):
    at_work = connected(lab, file_of(member.cloud, member.server))
    assert lab.metric(UNCHECKED) == 0
    with lab.scope() as outage:
        stop(outage, "keystone")
        wait_until(lambda: lab.metric(UNCHECKED) == 1, "the count", REVOKED_SECONDS + 20)
        assert at_work.echo()
    wait_until(lambda: lab.metric(UNCHECKED) == 0, "the next check", REVOKED_SECONDS)
    assert at_work.echo()


@slow
def test_a_federated_user_stays_until_their_group_loses_its_role(lab, member):
    identity, project = lab.admin.identity, member.cloud.current_project_id
    group, role = identity.create_group(name="mapped"), identity.find_role("member")
    lab.callback(identity.delete_group, group)
    identity.assign_project_role_to_group(project, group, role)
    federation.provider(lab, group)
    fred = federation.log_in("fred")
    at_work = connected(lab, file_of(fred, member.server))
    [row] = listed(lab, member.server)
    # Keystone revokes their logins like this whenever their provider's groups have changed.
    other = identity.create_group(name="other")
    lab.callback(identity.delete_group, other)
    identity.add_user_to_group(fred.current_user_id, other)
    identity.remove_user_from_group(fred.current_user_id, other)
    await_a_check(lab, member.server)
    assert at_work.echo()

    identity.unassign_project_role_from_group(project, group, role)
    assert await_end(lab, row["id"], REVOKED_SECONDS)["reason"] == "revoked"


@slow
def test_a_user_of_a_directory_outlasts_its_outage_and_not_their_removal(lab, member):
    domain = directory.domain(lab)
    [account] = lab.admin.identity.users(domain_id=domain.id)
    give(lab, account, "member")
    at_work = connected(
        lab, Laptop(directory.USER, OS_USER_DOMAIN_ID=domain.id).file(member.server)
    )
    [row] = listed(lab, member.server)
    await_a_check(lab, member.server)
    lab.on("client", "systemctl stop directory")
    complaint = f"grep -l {account.id}.*checked /var/lib/docker/volumes/kolla_logs/_data/kerbside/*"
    wait_until(
        lambda: any(hosts.works(node, "sh", "-c", complaint) for node in hosts.CONTROLLERS),
        "a check that fails",
        REVOKED_SECONDS,
    )
    assert at_work.echo()
    directory.start_without_its_user(lab)
    assert await_end(lab, row["id"], REVOKED_SECONDS)["reason"] == "revoked"


@slow
def test_200_users_cost_keystone_a_few_calls_a_minute_each(lab, member):
    """Each has a file that is kept unused, which is checked just as a session is."""
    identity, project = lab.admin.identity, member.cloud.current_project_id
    group = identity.create_group(name="crowd")
    lab.callback(identity.delete_group, group)
    identity.assign_project_role_to_group(project, group, identity.find_role("member"))
    url, token = user.console_url(member.cloud, member.server.id), member.cloud.session.get_token()
    model = fetch(url, token).headers["X-Console-Session"]
    lab.callback(cloud.sql, "DELETE FROM kerbside.mixin_history WHERE user_name = 'crowd'")
    ids = [lab.user(f"crowd{number}").id for number in range(200)]
    for id in ids:
        identity.add_user_to_group(id, group)
    cloud.sql(
        "USE kerbside;"
        + "".join(
            "INSERT INTO mixin_history (id, user_id, user_name, project_id, seen, login)"
            f" SELECT '{id}', '{id}', 'crowd', project_id, UNIX_TIMESTAMP() + 900,"
            f" REPLACE(login, user_id, '{id}') FROM mixin_history WHERE id = '{model}';"
            for id in ids
        )
    )
    before = cloud.requests_to("keystone")
    time.sleep(REVOKED_SECONDS)
    each_minute = (cloud.requests_to("keystone") - before) / 200 / (REVOKED_SECONDS / 60)
    print(f"Keystone had {each_minute:.1f} calls a minute for each user")
    checked = "user_name = 'crowd' AND checked AND reason = ''"
    assert int(cloud.sql(f"SELECT COUNT(*) FROM kerbside.mixin_history WHERE {checked}")) == 200
    assert 1 < each_minute < 4.5
