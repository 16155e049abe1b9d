"""Real firewalld. The lab's internal network is in the zone trusted."""

import pytest
from harness import network

from tests.support.lab import statuses

COMPUTE0 = network.internal("compute0")


def rules(lab, host, *options):
    return lab.on(host, f"firewall-cmd {' '.join(options)} --zone=trusted --list-rich-rules")


def test_a_console_port_answers_kerbside_and_nobody_else(lab):
    assert lab.fault() == ""
    port = lab.admin.compute.validate_console_auth_token(lab.console_url().partition("=")[2]).port
    verdicts = {
        host: lab.reach(host, COMPUTE0, port) for host in network.NUMBERS if host != "compute0"
    }
    assert verdicts == {
        "controller0": "open", "controller1": "open",
        "compute1": "refused", "client": "refused", "control": "refused",
    }  # fmt: skip


def test_the_ports_are_closed_over_ipv6_too_and_no_others_are(lab):
    for port in (6000, 6040):
        lab.serve("compute0", f"at{port}", f"python3 -m http.server --bind :: {port}")
    lab.on(
        "compute0", "until ss -ltn | grep -q :6040 && ss -ltn | grep -q :6000; do sleep 0.2; done"
    )
    address = network.internal6("compute0")
    assert [lab.reach("compute1", address, port) for port in (6000, 6040)] == ["refused", "open"]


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


@pytest.mark.slow
def test_a_host_with_no_zone_is_closed_and_firewalld_is_never_turned_on(lab):
    lab.set(internal_zone="")
    lab.on(
        "compute1",
        "firewall-cmd --zone=trusted --remove-interface=eth0; firewall-cmd --zone=public"
        " --add-service=ssh",
    )
    lab.callback(lab.on, "compute1", "systemctl restart firewalld")
    lab.on("compute0", "systemctl stop firewalld")
    lab.callback(lab.on, "compute0", "systemctl start firewalld")
    report = lab.assert_healthy(after="firewall")
    assert statuses(report, "firewall.closed") == {"compute0": "warn", "compute1": "pass"}
    assert statuses(report, "firewall.open") == {"compute0": "pass", "compute1": "pass"}
    [off] = [
        c
        for c in report["checks"]
        if (c["id"], c["status"]) == ("firewall.rules", "warn") and c["host"] == "compute0"
    ]
    assert "no password" in off["summary"]
    assert "compute_firewalld_enabled" in off["fix"]
    assert lab.on("compute0", "systemctl is-active firewalld", check=False).strip() == "inactive"
