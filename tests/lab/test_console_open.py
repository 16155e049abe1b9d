"""``openstack console open``, as an ordinary member runs it on a machine with no Kayobe."""

import stat

import pytest
from harness import horizon, hosts, network, staff, user, viewer
from harness.paths import ROOT
from harness.shell import wait_until

from kayobe_kerbside.client import messages
from kayobe_kerbside.common import vv
from tests.support import clicking, laptop, wheel
from tests.support.lab import SESSIONS, installs
from tests.support.laptop import Laptop
from tests.support.sessions import connected, fetch

pytestmark = installs(wheel.install_on_laptop)


def console_open(*arguments, **more):
    return Laptop().console("open", *arguments, **more)


def test_it_saves_or_shows_a_file_that_opens_the_guest(member, tmp_path):
    status, output = console_open("--debug", "--save", tmp_path / "saved.vv", clicking.NAME)
    text = (tmp_path / "saved.vv").read_text()
    assert (status, stat.S_IMODE((tmp_path / "saved.vv").stat().st_mode)) == (0, 0o600)
    assert output.count("?token=") == output.count("?token=***")
    assert vv.parse(text).password not in output
    assert vv.options(text)["title"] == clicking.NAME

    (program := tmp_path / "remote-viewer").write_text(f'#!/bin/sh\nmv "$1" {tmp_path}\n')
    program.chmod(0o755)
    assert console_open(member.server.id, PATH=f"{tmp_path}:{laptop.PATH}") == (0, "")
    assert user.picture_of((tmp_path / clicking.FILE).read_text())


@pytest.mark.slow
def test_it_comes_back_after_haproxy_restarts_and_not_after_an_operator_ends_it(lab, member):
    with Laptop().at_work(member.server) as process:
        lab.on("controller0", "docker restart --time=0 haproxy")
        laptop.has_shown(2)
        assert Laptop().console("session", "close", "--user=member")[0] == 0
        assert "closed by member" in laptop.last_words(process)
    assert len(viewer.pictures()) == 2


@pytest.mark.slow
def test_it_comes_back_after_the_network_was_away_until_both_ends_gave_up(lab, member):
    cable = f"link set public{network.NUMBERS['client']}"
    with Laptop().at_work(member.server):
        with lab.scope() as outage:
            network.ip(network.SWITCH, f"{cable} nomaster")
            outage.callback(network.ip, network.SWITCH, f"{cable} master public")
            wait_until(lambda: not lab.metric(SESSIONS), "QEMU to drop the viewer", 100)
        laptop.has_shown(2, 60)


@pytest.mark.slow
def test_it_follows_a_migration_in_one_window_and_ends_when_that_is_closed(lab, member):
    here = lab.admin.compute.get_server(member.server.id).compute_host
    [there] = set(hosts.HYPERVISORS) - {here}
    with Laptop().at_work(member.server) as process:
        assert lab.migrate(member.server, there) == "completed"
        laptop.has_shown(2)
        laptop.close_window()
        assert laptop.last_words(process) == ""
    assert Laptop().sessions("--ended", "--limit=1")[0]["Reason"] == "disconnected"


@pytest.mark.slow
def test_it_does_not_take_the_console_back_and_outlasts_a_reboot_but_not_a_stop(lab, member):
    with Laptop().at_work(member.server) as process:
        url, token = lab.console_url(member.server), lab.admin.session.get_token()
        colleague = connected(lab, fetch(url, token, take_over="any").text)
        assert "opened somewhere else, by admin" in laptop.last_words(process)
    assert colleague.echo()
    colleague.close()
    with Laptop().at_work(member.server) as process:
        member.cloud.compute.reboot_server(member.server, "HARD")
        laptop.has_shown(2, 60)
        member.cloud.compute.stop_server(member.server)
        assert messages.STOPPED in process.communicate(timeout=120)[1]
    wait_until(lambda: member.server.fetch(member.cloud.compute).status == "SHUTOFF", "the stop")
    member.cloud.compute.start_server(member.server)
    wait_until(lambda: member.server.fetch(member.cloud.compute).status == "ACTIVE", "the start")


@pytest.mark.slow
def test_a_network_that_allows_only_port_443_reaches_the_desktop_through_a_web_proxy(lab, member):
    proxy, folder = network.public("controller0"), hosts.disk("controller0") / "etc/tinyproxy"
    folder.mkdir(exist_ok=True)
    manual = (ROOT / "docs/tinyproxy.conf").read_text()
    (folder / "tinyproxy.conf").write_text(manual.replace("192.0.2.10", proxy))
    (folder / "filter").write_text(f"^{network.PUBLIC_NAME}$\n")
    lab.serve("controller0", "web-proxy", "tinyproxy -d")
    others = f"ip saddr {network.public('client')} tcp dport != 443 reject with tcp reset"
    lab.nft("controller0", others)

    with Laptop(http_proxy=f"http://{proxy}:443").at_work(member.server):
        assert viewer.channels() == 0

    lab.callback(lab.playbook, "deploy")
    lab.set(kerbside_viewer_options={"proxy": f"http://{proxy}:443"})
    lab.playbook("deploy")
    page = horizon.log_in(lab.enter_context(horizon.browser()), member.name, staff.PASSWORD)
    assert user.picture_of(horizon.click(page)[1])


@pytest.mark.slow
def test_each_failure_is_said_in_a_users_words(lab, member):
    def said(server=member.server.id, **env):
        status, output = console_open("--viewer=true", server, **env)
        assert (status, "Traceback" in output, "token=" in output) == (1, False, False)
        return output

    assert "No instance in this project" in said(lab.guest.id)
    assert "No instance in this project" in said("Zoë")
    apis = ",".join(f"{network.PUBLIC_NAME}:{port}" for port in (5000, 8774))
    dead_proxy = {"http_proxy": "http://127.0.0.1:9", "no_proxy": apis}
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
