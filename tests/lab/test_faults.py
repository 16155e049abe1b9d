"""Faults planted one at a time: the first failure is the cause, and its fix mends it.

A validation must fail for one cause alone, so each also shows that the fault before it was mended.
"""

import re
import shutil
import time

import pytest
from harness import cloud, horizon, hosts, network, user
from harness.paths import ROOT, SITE
from harness.shell import wait_until

from kayobe_kerbside.canary import proof, resources, tenancy
from kayobe_kerbside.common import probe
from kayobe_kerbside.report import door
from kayobe_kerbside.report.model import Report
from tests.support import clicking, pki, wheel
from tests.support.lab import failures, installs, statuses
from tests.support.laptop import Laptop

slow = pytest.mark.slow
RUNNING = "/var/lib/kerbside/config"


def assert_cause(lab, id, host, fix):
    found = failures(lab.validate())
    assert found, "Validation passed"
    assert (found[0]["id"], found[0]["host"]) == (id, host), found
    assert fix in found[0]["fix"]
    assert {check["id"] for check in found} == {id}, "One fault gives one cause"
    return found[0]


def follow(lab, check):
    """Runs the playbook that the fix names, and validates."""
    [name] = set(re.findall(r"kerbside-(\w+)\.yml", check["fix"]))
    lab.assert_healthy(after=name)


def on_both_nodes(lab, name, change):
    for host in hosts.CONTROLLERS:
        text = lab.on(host, f"cat {RUNNING}/{name}")
        lab.edit(host, f"{RUNNING}/{name}", text, change(text))


def restart_apis(lab):
    for host in hosts.CONTROLLERS:
        lab.on(host, "docker restart -t1 kerbside_api")
    lab.await_nodes()


def restart_nova(lab, host, name):
    lab.on(host, f"python3 /opt/standin/containers.py up {name}")


@slow
def test_the_proxy_is_down(lab):
    lab.on("controller1", "docker stop kerbside_proxy")
    follow(lab, assert_cause(lab, "kerbside.containers", "controller1", "kerbside-deploy.yml"))


@slow
def test_the_service_password_is_wrong(lab):
    identity = lab.admin.identity
    identity.update_user(identity.find_user("kerbside"), password="changed by hand")
    follow(lab, assert_cause(lab, "keystone.account", None, "kerbside-account.yml"))


@slow
@pytest.mark.parametrize("verdict", ["reject with tcp reset", "drop"])
def test_a_hypervisor_refuses_or_drops(lab, verdict):
    with lab.scope() as fault:
        fault.nft(
            "compute1",
            f"ip saddr {network.internal('controller1')} tcp dport 5900-6031 {verdict}",
        )
        check = assert_cause(lab, "firewall.open", "compute1", "another firewall")
    assert ("dropped" if verdict == "drop" else "refused") + " from controller1" in check["summary"]
    lab.assert_healthy()


@slow
def test_the_sites_own_firewall_leaves_the_console_ports_open(lab):
    with lab.scope() as fault:
        fault.set(kerbside_firewall="site")
        lab.playbook("firewall")
        assert not lab.has_rules("compute1")
        assert_cause(lab, "firewall.closed", "compute1", "the site's firewall")
        nodes = ", ".join(map(network.internal, hosts.CONTROLLERS))
        fault.nft("compute1", f"'ip saddr != {{ {nodes} }} tcp dport 5900-6031 drop'")
        lab.assert_healthy()
    follow(lab, assert_cause(lab, "firewall.rules", "controller0", "kerbside-firewall.yml"))


@slow
def test_keystone_lacks_the_rules_for_following_users(lab):
    with lab.scope() as fault:
        [policy] = lab.on("controller0", "ls /etc/kolla/keystone*/policy.yaml | head -1").split()
        fault.callback(time.sleep, 5)  # HAProxy takes it back.
        fault.callback(restart_nova, lab, "controller0", "keystone")
        fault.edit("controller0", policy, "identity:list_revoke_events", "unused")
        restart_nova(lab, "controller0", "keystone")
        time.sleep(5)
        assert_cause(lab, "keystone.revocation", None, "--tags keystone")


@slow
@pytest.mark.parametrize(("host", "zone"), [("compute0", "trusted"), ("controller0", "public")])
def test_a_rule_was_removed(lab, host, zone):
    lab.drop_rule(host, zone)
    follow(lab, assert_cause(lab, "firewall.rules", host, "kerbside-firewall.yml"))


@slow
def test_qemu_has_lost_its_spice_module(lab):
    module = "/usr/lib/x86_64-linux-gnu/qemu/ui-spice-core.so"
    with lab.scope() as fault:
        lab.on("compute1", f"mv {module} /root")
        fault.callback(lab.on, "compute1", f"mv /root/ui-spice-core.so {module}")
        assert_cause(lab, "nova.qemu", "compute1", "a QEMU that has SPICE")


@slow
def test_the_group_was_deleted(lab):
    lab.admin.identity.delete_group(lab.admin.identity.find_group("kerbside"))
    follow(lab, assert_cause(lab, "keystone.groups", None, "kerbside-groups.yml"))


@slow
def test_the_account_was_given_more(lab):
    identity = lab.admin.identity
    grant = (
        identity.find_project("admin"),
        identity.find_user("kerbside"),
        identity.find_role("reader"),
    )
    identity.assign_project_role_to_user(*grant)
    with lab.scope() as fault:
        fault.callback(identity.unassign_project_role_from_user, *grant)
        assert (
            "reader" in assert_cause(lab, "keystone.privilege", None, "Take them away")["summary"]
        )


@slow
def test_the_account_lacks_the_policy(lab):
    def restart_api():
        restart_nova(lab, "controller0", "nova_api")
        wait_until(lambda: lab.admin.compute.get("/flavors").ok, "HAProxy to take Nova back")

    lab.callback(restart_api)
    lab.edit("controller0", "/etc/kolla/nova-api/policy.yaml", "role:kerbside", "role:nobody")
    restart_api()
    assert_cause(lab, "keystone.token-lookup", None, "--tags nova")


@slow
@pytest.mark.parametrize(
    ("old", "new", "id"),
    [
        ("/nova-console.vv", "/", "nova.base-url"),
        ("[spice]\nenabled = true", "[spice]\nenabled = false", "nova.spice"),
    ],
)
def test_the_generated_nova_conf_is_wrong(lab, old, new, id):
    with lab.scope() as fault:
        fault.edit("compute1", "/etc/kolla/nova-compute/nova.conf", old, new)
        assert_cause(lab, id, "compute1", "--tags nova --limit compute1")


@slow
def test_nova_was_not_restarted(lab):
    lab.on("compute1", "docker exec nova_compute sed -i s/13002/13000/ /etc/nova/nova.conf")
    assert (
        "restart is pending"
        in assert_cause(lab, "nova.restart", "compute1", "--tags nova")["summary"]
    )
    lab.on(
        "compute1", "docker rm --force nova_compute"
    )  # Kolla would see the difference, and do this.
    restart_nova(lab, "compute1", "nova_compute")


@slow
def test_an_override_and_a_broken_mixin_break_the_real_console(lab):
    mixin = SITE / "environments/kerbside"
    with lab.scope() as fault:
        fault.callback(mixin.symlink_to, ROOT / "environments/kerbside")
        mixin.unlink()
        shutil.copytree(ROOT / "environments/kerbside", mixin)
        fault.callback(shutil.rmtree, mixin)
        ours = mixin / "kolla/config/nova/nova-compute.conf"
        ours.write_text(
            "{{ \"{% if inventory_hostname != 'compute0' %}\" }}\n"
            + ours.read_text()
            + "{{ '{% endif %}' }}\n"
        )
        fault.write(
            "kolla/config/nova/compute1/nova.conf",
            "[spice]\nserver_proxyclient_address = 127.0.0.1\n",
        )
        lab.reconfigure("nova-cell", "--skip-hooks", "kerbside")
        assert lab.console_url().startswith("http://127.0.0.1")
        assert lab.fault(lab.console_url(lab.boot(lab.admin, host="compute1"))).startswith(
            ("main", "login")
        )
        found = {(check["id"], check["host"]): check for check in failures(lab.validate())}
        assert ("nova.base-url", "compute0") in found
        assert (
            "Remove server_proxyclient_address from"
            " environments/lab/kolla/config/nova/compute1/nova.conf"
            in found["nova.console-address", "compute1"]["fix"]
        )
    lab.reconfigure("nova-cell")
    lab.assert_healthy()


@slow
def test_a_console_is_outside_the_range(lab):
    assert lab.guest.status == "ACTIVE"
    report = lab.validate("-e", "kerbside_console_ports=5950-6031")
    assert (failures(report)[0]["id"], failures(report)[0]["host"]) == (
        "nova.console-ports",
        "compute0",
    )
    assert "Widen kerbside_console_ports" in failures(report)[0]["fix"]


@slow
def test_the_database_is_down(lab):
    with lab.scope() as fault:
        fault.nft(
            "controller0",
            f"ip saddr {network.internal('controller1')} tcp dport 3306 reject with tcp reset",
        )
        assert_cause(lab, "kerbside.database", "controller1", "Bring MariaDB back")
    lab.await_nodes()


@slow
def test_the_schema_is_behind(lab):
    lab.on("controller0", "docker exec kerbside_api kerbside db downgrade --revision=-1")
    follow(lab, assert_cause(lab, "kerbside.schema", "controller0", "kerbside-deploy.yml"))


@slow
def test_the_nodes_disagree_on_the_seed(lab):
    lab.on("controller1", f"sed -i 's/^auth_secret_seed = /&x/' {RUNNING}/kerbside.ini")
    follow(lab, assert_cause(lab, "kerbside.agreement", "controller1", "kerbside-deploy.yml"))


@slow
def test_a_node_has_an_old_service_password(lab):
    on_both_nodes(lab, "sources.yaml", lambda text: re.sub("password: .*", "password: old", text))
    follow(lab, assert_cause(lab, "door.vv", "client", "kerbside-deploy.yml"))


@slow
def test_the_subject_is_wrong(lab):
    with lab.scope() as fault:
        on_both_nodes(
            fault,
            "kerbside.ini",
            lambda text: re.sub("proxy_host_subject = .*", "proxy_host_subject = CN=Other", text),
        )
        restart_apis(lab)
        check = assert_cause(lab, "certificate.subject", "client", "proxy_host_subject")
        fault.keep_changes()
    follow(lab, check)


@slow
def test_the_ca_is_another(lab):
    other = pki.root().pem
    with lab.scope() as fault:
        on_both_nodes(fault, "kerbside-ca.pem", lambda _: other)
        assert_cause(lab, "certificate.chain", "client", "kerbside-ca.pem")


@slow
def test_the_certificate_lacks_the_name(lab):
    lab.callback(restart_apis, lab)
    on_both_nodes(
        lab,
        "kerbside.ini",
        lambda text: text.replace(f"= {network.PUBLIC_NAME}", "= alias.example.test"),
    )
    lab.edit(
        "client", "/etc/hosts", network.PUBLIC_NAME, f"{network.PUBLIC_NAME} alias.example.test"
    )
    restart_apis(lab)
    assert_cause(lab, "certificate.names", "client", "kerbside-cert.pem")


@slow
def test_the_name_does_not_resolve(lab):
    with lab.scope() as fault:
        fault.edit("client", "/etc/hosts", network.PUBLIC_NAME, "elsewhere")
        assert_cause(lab, "door.name", "client", "DNS")


@slow
@pytest.mark.parametrize(
    ("port", "id"), [(13002, "door.port"), (5899, "door.plaintext"), (5898, "door.secure")]
)
def test_a_firewall_on_the_users_side_refuses_a_port(lab, port, id):
    with lab.scope() as fault:
        fault.nft(
            "controller0",
            f"ip saddr {network.public('client')} tcp dport {port} reject with tcp reset",
        )
        assert_cause(lab, id, "client", "every firewall on the way")
    lab.assert_healthy()


@slow
def test_what_only_a_user_can_meet(lab):
    """These are faults of one instance, URL or file, so it is ``check`` that names them."""

    def first(*arguments, input=""):
        return lab.cli("check", *arguments, input=input, ok=False).stdout

    stale, guest = lab.console_url(), lab.boot(lab.admin)
    vv = user.download(lab.console_url())
    lab.admin.compute.stop_server(guest)
    wait_until(lambda: guest.fetch(lab.admin.compute).status == "SHUTOFF", "the stop")
    assert "Start the instance" in first("--server", guest.id)
    assert "end in /nova-console.vv" in first(
        "-", input=stale.replace("cloud.example.test:13002/nova-console.vv", "198.51.100.2:13002/")
    )
    for tokens in ("nova.console_auth_tokens", "kerbside.consoletokens"):
        cloud.sql(f"UPDATE {tokens} SET expires = expires - 61")
    assert "The token has expired" in first("-", input=stale)
    report = Report()
    door.check(report, probe.probe_file(vv, log_in=True))
    assert [check.id for check in report.checks if check.status == "fail"] == ["door.login"]


@slow
@installs(wheel.install_on_laptop)
def test_an_instance_was_started_under_vnc(lab):
    def each_way_in_says(to_an_operator, to_a_user):
        assert to_an_operator in lab.cli("check", "--server", guest.id, ok=False).stdout
        assert to_a_user in laptop.console("open", "--viewer=true", guest.id)[1]
        assert to_a_user in clicking.told(page, guest)

    conf = "/etc/kolla/nova-compute/nova.conf"
    laptop = Laptop("admin", "admin", cloud.PASSWORD)
    page = horizon.log_in(lab.enter_context(horizon.browser()), "admin", cloud.PASSWORD)
    with lab.scope() as vnc:
        vnc.callback(restart_nova, lab, "compute1", "nova_compute")
        vnc.edit("compute1", conf, "[spice]\nenabled = true", "[spice]\nenabled = false")
        vnc.edit("compute1", conf, "[vnc]\nenabled = false", "[vnc]\nenabled = true")
        restart_nova(lab, "compute1", "nova_compute")
        guest = lab.boot(lab.admin, host="compute1")
        each_way_in_says("SPICE is off", "on a host without SPICE")
    each_way_in_says("reboot --hard", "A hard reboot gives it one")
    lab.admin.compute.reboot_server(guest, "HARD")
    wait_until(lambda: guest.fetch(lab.admin.compute).status == "ACTIVE", "the reboot")
    assert lab.fault(lab.console_url(guest)) == ""


@slow
def test_a_canary_boots_on_every_hypervisor_when_asked(lab):
    report = lab.assert_healthy("-e", "kerbside_validate_every_hypervisor=true")
    assert statuses(report, "door.picture") == dict.fromkeys(hosts.HYPERVISORS, "pass")


@slow
def test_the_engine_is_stopped_on_a_node(lab):
    before = lab.started("controller0")
    with lab.scope() as fault:
        fault.override(api_token_duration=67)
        lab.on("controller1", "systemctl stop docker.socket docker")
        fault.callback(lab.await_nodes)
        fault.callback(lab.on, "controller1", "systemctl start docker")
        for name in ("precheck", "deploy"):
            output = lab.playbook(name, ok=False).output
            assert re.search("controller1: .*docker fails", output), output[-2000:]
        assert lab.started("controller0") == before
        first = failures(lab.validate())[0]
        assert (first["host"], first["fix"]) == ("controller1", "Start it on this host")
    lab.assert_healthy(after="deploy")


@slow
def test_novas_api_is_down_when_a_file_is_asked_for(lab):
    url = lab.console_url()
    lab.on("controller0", "docker stop -t1 nova_api")
    lab.callback(wait_until, lambda: lab.admin.compute.get("/flavors").ok, "Nova's API")
    lab.callback(lab.on, "controller0", "docker start nova_api")
    report = Report()
    door.check(report, probe.probe(url))
    assert [check.fix for check in report.checks if check.status == "fail"] == [
        "Bring Nova's API back"
    ]


@slow
@pytest.mark.parametrize(("container", "name"), [("nova_api", "Nova"), ("glance_api", "Glance")])
def test_a_service_stops_in_the_middle_of_the_canary(lab, container, name):
    def prober(url):
        steps = probe.probe(url)
        lab.on("controller0", f"docker stop -t1 {container}")
        return steps

    def sweep():
        """No later run would, since the process that holds this canary goes on."""
        project = lab.admin.identity.find_project(tenancy.NAME)
        for held in resources.find(lab.admin, project.id).values():
            resources.release(lab.admin, held)

    lab.callback(sweep)
    lab.callback(wait_until, lambda: lab.admin.image.get("/images").ok, "Glance's API")
    lab.callback(wait_until, lambda: lab.admin.compute.get("/flavors").ok, "Nova's API")
    lab.callback(lab.on, "controller0", f"docker start {container}")
    report = Report()
    proof.prove(report, lab.admin, [{"compute1": "compute1"}], prober)
    [failure] = [check for check in report.checks if check.status == "fail"]
    assert failure.id == "canary.cleanup"
    assert failure.fix.startswith(f"Bring the API of {name} back")
