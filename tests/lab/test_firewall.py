"""Real firewalld and nftables. The lab's internal network is in the zone trusted."""

import time

import pytest
from harness import cloud, hosts, network
from harness.shell import wait_until

from tests.support import ways_round
from tests.support.lab import statuses

COMPUTE0 = network.internal("compute0")


def rules(lab, host, *options):
    return lab.on(host, f"firewall-cmd {' '.join(options)} --zone=trusted --list-rich-rules")


def test_a_console_port_answers_kerbside_and_nobody_else(lab):
    ways_round.ports_are_closed(lab)


@pytest.mark.parametrize(("host", "stranger"), [hosts.HYPERVISORS, hosts.HYPERVISORS[::-1]])
def test_the_ports_are_closed_over_ipv6_too_and_no_others_are(lab, host, stranger):
    for port in (6000, 6040):
        lab.serve(host, f"at{port}", f"python3 -m http.server --bind :: {port}")
    lab.on(host, "until ss -ltn | grep -q :6040 && ss -ltn | grep -q :6000; do sleep 0.2; done")
    address = network.internal6(host)
    assert [lab.reach(stranger, address, port) for port in (6000, 6040)] == ["refused", "open"]


@pytest.mark.slow
def test_clients_outside_the_cidrs_are_refused_and_the_sites_rules_stay(lab):
    theirs = 'rule priority="-100" port port="5901" protocol="tcp" accept'
    lab.on("controller0", f"firewall-cmd --zone=trusted --add-rich-rule='{theirs}'")
    lab.callback(
        lab.on, "controller0", f"firewall-cmd --zone=trusted --remove-rich-rule='{theirs}'"
    )
    before = rules(lab, "controller0")
    lab.set(kerbside_client_cidrs=f"{network.public('client')}/32")
    lab.playbook("firewall")
    assert lab.fault(origin="client") == ""
    assert lab.fault(origin="control") == "port refused"
    assert lab.reach("control", network.internal("vip"), 5898) == "refused"
    assert lab.reach("control", network.public("vip"), 5000) == "open"
    # The site's rule is only in the runtime config, so a reload would have lost it.
    assert set(rules(lab, "controller0").splitlines()) - set(
        rules(lab, "controller0", "--permanent").splitlines()
    ) == {theirs}

    lab.set(kerbside_client_cidrs=["0.0.0.0/0", "::/0"])
    lab.playbook("firewall")
    assert sorted(rules(lab, "controller0").splitlines()) == sorted(before.splitlines())
    assert lab.fault(origin="control") == ""


@pytest.mark.parametrize(
    "command",
    [
        "systemctl stop firewalld",
        "firewall-cmd --reload",
        "systemctl stop firewalld; nft flush ruleset",
    ],
)
def test_the_ports_stay_closed_whatever_happens_to_firewalld(lab, command):
    port = ways_round.console_port(lab, lab.guest)
    for host in ("compute0", "controller1"):
        lab.callback(lab.on, host, "systemctl start firewalld")
        lab.on(host, command)
        if "flush" in command:
            wait_until(lambda host=host: "kerbside" in lab.on(host, "nft list tables"), "ours", 10)
    assert lab.reach("compute1", COMPUTE0, port) == "refused"
    assert lab.reach("compute1", network.internal("controller1"), 13002) == "refused"
    assert lab.fault() == ""


def test_novas_proxy_for_browsers_leads_to_no_screen_on_the_mixins_config(lab):
    """The quick lab runs the real proxy by hand, once with its file and once without."""
    with ways_round.novas_proxy(lab, overridden=False):
        assert ways_round.html5_answers(lab, "controller0")
    with ways_round.novas_proxy(lab, overridden=True):
        assert not ways_round.html5_answers(lab, "controller0")


@pytest.mark.slow
def test_a_hypervisor_with_no_firewalld_is_closed_after_a_reboot(lab):
    hosts.power_off("compute1")
    hosts.boot("compute1")
    lab.callback(time.sleep, 10)  # Nova hears from it again.
    lab.callback(cloud.standin, "compute1", "up", "nova_libvirt", "nova_compute")
    lab.serve("compute1", "listener", "python3 -m http.server 6000")
    address = network.internal("compute1")
    wait_until(lambda: lab.reach("controller0", address, 6000) == "open", "the listener")
    assert lab.reach("compute0", address, 6000) == "refused"


@pytest.mark.slow
def test_a_host_that_cannot_get_nftables_stops_the_run_before_kolla(lab):
    lab.on("compute1", "systemctl stop kerbside-firewall; mv /usr/sbin/nft /root")
    with lab.scope() as lacking:
        lacking.callback(lab.on, "compute1", "mv /root/nft /usr/sbin")
        output = lab.reconfigure("nova", ok=False).output
    assert "kerbside_firewall: site" in " ".join(output.split())
    assert "Install nftables" in output
    assert "Deploy the hypervisors" not in output
    lab.assert_healthy(after="firewall")


@pytest.mark.slow
def test_a_host_with_no_zone_is_closed_and_firewalld_is_never_turned_on(lab):
    lab.set(internal_zone="")
    unbind = "firewall-cmd --zone=trusted --remove-interface=eth0"
    lab.on("compute0", f"{unbind}; firewall-cmd --zone=public --add-service=ssh")
    lab.callback(lab.on, "compute0", "systemctl restart firewalld")
    report = lab.assert_healthy(after="firewall")
    for id in ("firewall.closed", "firewall.open"):
        assert statuses(report, id) == {"compute0": "pass", "compute1": "pass"}
    assert lab.on("compute1", "systemctl is-active firewalld", check=False).strip() == "inactive"
