"""A console opens the instance that it was issued for, or nothing."""

import pytest
import requests
from harness import cloud, desktop, guests, hosts, user
from harness.shell import wait_until

from kayobe_kerbside.canary import canary
from kayobe_kerbside.common import spice
from kayobe_kerbside.common.sockets import Fault
from tests.support.lab import LOGS, WEB


def refusals(lab, reason):
    return lab.metric(f'kerbside_node_refusals_total{{reason="{reason}"}}')


def address(server):
    columns = "hypervisor, insecure_port, secure_port"
    return cloud.sql(f"SELECT {columns} FROM kerbside.consoles WHERE uuid = '{server.id}'")


@pytest.fixture
def web(lab):
    """A page of the web UI, for one who has logged in."""
    identity = lab.admin.identity
    identity.add_user_to_group(lab.user("wendy"), identity.find_group("kerbside"))
    headers = {"Authorization": f"Bearer {lab.web_login('wendy').json()['access_token']}"}
    headers["Accept"] = "application/json"
    return lambda path: requests.get(WEB + path, headers=headers, timeout=30)


@pytest.mark.parametrize("in_use", [False, True])
def test_no_way_to_a_deleted_instance_opens_the_one_that_took_its_port(lab, web, in_use):
    with lab.scope() as earlier:
        gone = earlier.boot(lab.admin, host="compute1")
        files = [user.download(lab.console_url(gone))]
        files.append(web(f"/console/proxy/kolla/{gone.id}/console.vv").text)
    assert web(f"/console/proxy/kolla/{gone.id}/console.vv").status_code == 404
    heir = lab.boot(lab.admin, host="compute1")
    own = user.download(lab.console_url(heir))
    assert address(heir) == address(gone)
    at_work = lab.enter_context(desktop.from_file(own)) if in_use else None
    reason = "port-in-use" if in_use else "wrong-instance"
    before = refusals(lab, reason)

    for file in reversed(files) if in_use else files:
        with pytest.raises(Fault):
            desktop.from_file(file)
    wait_until(lambda: not address(gone), "the guard to forget it", 5)
    assert refusals(lab, reason) == before + 1
    assert any(
        f'"reason": "{reason}"' in line and "session-refusal" in line and gone.id in line
        for node in hosts.CONTROLLERS
        for line in lab.on(node, f"cat {LOGS}").splitlines()
    )
    assert (at_work or lab.enter_context(desktop.from_file(own))).echo()


def test_another_password_cannot_join_a_session_by_its_connection_id(lab):
    at_work = lab.desktop()
    [(host, port, _)] = map(str.split, address(lab.guest).splitlines())
    stale = guests.Guest("00000000-0000-4000-8000-000000000001", host, int(port))
    with guests.known([stale]):
        [password] = guests.passwords([stale])
        for kind in (spice.INPUTS, spice.DISPLAY):
            with pytest.raises(Fault, match="denied"):
                desktop.log_in(at_work.connect, password, kind, id=at_work.id)
    assert at_work.echo()


@pytest.mark.slow
def test_the_web_ui_lists_no_canary(lab, web):
    with canary.canaries(lab.admin) as canaries:
        guest = canaries.settled(canaries.boot("compute1"))
        url = user.console_url(canaries.member, guest.id)
        assert lab.fault(f"{url}&canary") == ""
        assert guest.id not in web("/console").text
        assert lab.fault(user.console_url(canaries.member, guest.id)) == ""
        assert guest.id in web("/console").text


@pytest.mark.slow
def test_a_console_file_costs_no_login_at_keystone(lab):
    """Once each worker has its token, a password that has been spoilt goes unnoticed."""
    for _ in range(40):
        requests.get(lab.console_url(), timeout=30).raise_for_status()
    ours = "local_user_id IN (SELECT id FROM keystone.local_user WHERE name = 'kerbside')"
    flip = f"UPDATE keystone.password SET password_hash = REVERSE(password_hash) WHERE {ours}"
    cloud.sql(flip)
    lab.callback(cloud.sql, flip)
    assert [requests.get(lab.console_url(), timeout=30).status_code for _ in range(2)] == [200, 200]
