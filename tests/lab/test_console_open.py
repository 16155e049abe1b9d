"""``openstack console open``, as an ordinary member runs it on a machine with no Kayobe."""

import stat
import subprocess

import pytest
from harness import hosts, network, site, staff, user
from harness.shell import wait_until

from kayobe_kerbside.wire import vv
from tests.support import clicking, wheel


@pytest.fixture
def member(lab):
    return lab.enter_context(staff.member(clicking.NAME))


def console_open(*arguments, **more):
    own = {"OS_USERNAME": "member", "OS_PASSWORD": staff.PASSWORD, "OS_PROJECT_NAME": staff.PROJECT}
    command = [*network.enter(), wheel.LAPTOP / "bin/openstack", "console", "open", *arguments]
    env = {"PATH": "/usr/sbin:/usr/bin"} | site.client_environment() | own | more
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_it_saves_or_shows_a_file_that_opens_the_guest(member, tmp_path):
    status, output = console_open("--debug", "--save", tmp_path / "saved.vv", clicking.NAME)
    text = (tmp_path / "saved.vv").read_text()
    assert (status, stat.S_IMODE((tmp_path / "saved.vv").stat().st_mode)) == (0, 0o600)
    assert "?token=" not in output
    assert vv.parse(text).password not in output
    assert vv.options(text)["title"] == clicking.NAME

    (viewer := tmp_path / "remote-viewer").write_text(f'#!/bin/sh\nmv "$1" {tmp_path}\n')
    viewer.chmod(0o755)
    assert console_open(member.server.id, PATH=f"{tmp_path}:/usr/sbin:/usr/bin") == (0, "")
    assert user.picture_of((tmp_path / clicking.FILE).read_text())


@pytest.mark.slow
def test_each_failure_is_said_in_a_users_words(lab, member):
    def said(server=member.server.id, **env):
        status, output = console_open("--viewer=true", server, **env)
        assert (status, "Traceback" in output, "token=" in output) == (1, False, False)
        return output

    assert "No instance in this project" in said(lab.guest.id)
    assert "No instance in this project" in said("Zoë")
    dead_proxy = {"http_proxy": "http://127.0.0.1:9", "no_proxy": network.internal("vip")}
    assert "through your web proxy" in said(**dead_proxy)
    for port, check in ((13002, "door.port"), (5898, "door.secure")):
        with lab.scope() as blocked:
            rule = f"ip daddr {network.public('vip')} tcp dport {port} reject with tcp reset"
            blocked.nft("controller0", rule)
            assert "can't reach the cloud's desktop service" in (output := said())
            assert check in output
    with lab.scope() as outage:
        outage.callback(lab.await_nodes)
        for node in hosts.CONTROLLERS:
            lab.on(node, "docker stop kerbside_api")
            outage.callback(lab.on, node, "docker start kerbside_api")
        assert "No Kerbside node is healthy" in said()
    member.cloud.compute.stop_server(member.server)
    wait_until(lambda: member.server.fetch(member.cloud.compute).status == "SHUTOFF", "the stop")
    assert "is off. Start it" in said()
