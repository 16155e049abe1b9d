"""Changing the cloud's shape, and backing out. Each test leaves the lab as it found it."""

from uuid import uuid4

import pytest
import yaml
from harness import bare, cloud, desktop, guests, horizon, hosts, network, user, webpage
from harness.paths import ENVIRONMENT, KOLLA_CONFIG
from harness.shell import wait_until

from kayobe_kerbside.common.sockets import Fault
from tests.support import browsing, pki
from tests.support.lab import ALL_BUT_HORIZON, AS_GENERATED, LOGS, statuses

pytestmark = pytest.mark.slow
DEAD_PROXY = 'env = ["http_proxy=http://127.0.0.1:9"]\n[engine]'


def test_podman_runs_a_node_from_a_registry_and_starts_it_after_a_reboot(lab):
    lab.serve_registry()
    lab.on("controller1", "docker rm --force kerbside_api kerbside_proxy")
    with lab.scope() as podman:
        podman.edit("controller1", "/etc/containers/containers.conf", "[engine]", DEAD_PROXY)
        podman.write("inventory/host_vars/controller1.yml", "container_engine: podman\n")
        podman.set(kerbside_image_registry="client:5000")
        assert "run kerbside-image.yml" in " ".join(lab.playbook("pull", ok=False).output.split())
        lab.assert_healthy(after="image deploy")
        assert lab.on("controller1", "podman ps --format '{{.Image}}'").count("client:5000/") == 2
        lab.on(
            "controller1",
            "podman healthcheck run kerbside_api; podman healthcheck run kerbside_proxy",
        )
        hosts.power_off("controller1")
        hosts.boot("controller1")
        lab.await_nodes()
        assert lab.playbook("image deploy").changed == 0

        lab.on("controller1", f"podman import /opt/images/python.tar {cloud.BASE_IMAGE}")
        podman.set(kerbside_image_registry="")
        lab.playbook("pull deploy")
        assert lab.on("controller1", "podman ps --format '{{.Image}}'").count("localhost/") == 2
        lab.playbook("destroy", "--limit", "controller1")
        assert lab.on("controller1", "podman ps --all --quiet") == ""
    lab.assert_healthy(after="firewall deploy")


def test_a_former_node_gets_the_new_sources_while_it_shares_the_database(lab):
    """Or it would write its old ones back, and with them an old CA for the hypervisors."""
    with lab.scope() as changed:
        changed.write("inventory/kerbside", "[kerbside]\ncontroller1\n")
        changed.write("kolla/config/kerbside/sources.yaml", "- verify: false\n")
        run = lab.playbook("deploy", "-e", "kerbside_restart=false")
        assert "Kerbside stays on controller0" in run.output
        read = "cat /var/lib/kerbside/config/sources.yaml"
        assert all("verify: false" in lab.on(host, read) for host in hosts.CONTROLLERS)
    lab.assert_healthy(after="deploy")


def hides_another_instance(lab, port, tls_port):
    """Through the one node, to a guest on compute0 that demands TLS."""
    stale = guests.Guest(str(uuid4()), network.internal("compute0"), port)
    open_sessions = "SELECT 1 FROM kerbside.mixin_history WHERE started AND ended IS NULL"
    wait_until(lambda: not cloud.sql(open_sessions), "no viewer")
    with guests.known([stale]):
        row = f"uuid = '{stale.uuid}'"
        cloud.sql(f"UPDATE kerbside.consoles SET secure_port = {tls_port} WHERE {row}")
        with pytest.raises(Fault):
            desktop.Desktop(desktop.secure(network.public("vip"), 5898), *guests.passwords([stale]))
    refusal = f"grep -h {stale.uuid} {LOGS} | grep session-refusal"
    assert "wrong-instance" in lab.on("controller1", refusal)


def shows_in_a_browser(lab):
    """Chromium has no way to be given the test's CA, which validation has proved."""
    with horizon.browser() as browser, lab.scope() as briefly:
        page = browser.new_page(ignore_https_errors=True)
        for server in (lab.guest, briefly.boot(lab.admin, host="compute0")):
            page.goto(url := user.console_url(lab.admin, server.id, kind="spice-html5"))
            assert url.startswith("https://")
            browsing.echoes(webpage.picture(page))


def test_a_cloud_with_novnc_tls_everywhere_and_kerbside_on_one_host(lab):
    root, libvirt = pki.root(), pki.root("CN=libvirt CA")
    addresses = [network.internal(host) for host in (*hosts.CONTROLLERS, *hosts.HYPERVISORS, "vip")]
    api, qemu = root.leaf(network.PUBLIC_NAME, *addresses), libvirt.leaf(*addresses, key="rsa")
    files = {
        "kolla/certificates/ca/root.crt": root.pem,
        "kolla/certificates/haproxy.pem": api.pem + api.key_pem,
        "kolla/certificates/haproxy-internal.pem": api.pem + api.key_pem,
        "kolla/certificates/backend-cert.pem": api.pem,
        "kolla/certificates/backend-key.pem": api.key_pem,
        "certificates/libvirt/cacert.pem": libvirt.pem,
        "inventory/kerbside": "[kerbside]\ncontroller1\n[kerbside-hypervisors]\ncompute0\n",
        # The site's own rule, in an environment that comes after the mixin.
        "kolla/config/nova/policy.yaml": "os_compute_api:os-console-auth-tokens: role:admin\n",
    }
    for side in ("client", "server"):
        files |= {
            f"certificates/libvirt/{side}cert.pem": qemu.pem,
            f"certificates/libvirt/{side}key.pem": qemu.key_pem,
        }
    tls = {
        "kolla_enable_tls_backend": True,
        "kolla_copy_ca_into_containers": True,
        "nova_spice_require_secure": True,
    }
    # The lab's APIs, MariaDB and RabbitMQ speak no TLS of their own.
    tls |= {
        f"{api}_enable_tls_backend": False
        for api in ("keystone", "nova", "glance", "neutron", "placement", "database")
    }
    tls["database_enable_tls_internal"] = False

    lab.forget()
    try:
        with lab.scope() as adopted:
            for name, text in files.items():
                adopted.write(name, text)
            adopted.callback(lab.forget)  # It needs the CA.
            adopted.write(
                "kolla/globals.yml",
                (ENVIRONMENT / "kolla/globals.yml").read_text() + yaml.safe_dump(tls),
            )
            adopted.set(
                kerbside_keep_novnc="yes",
                kolla_enable_tls_internal=True,
                kolla_enable_tls_external=True,
                compute_libvirt_enable_tls=True,
            )
            run = lab.reconfigure(ALL_BUT_HORIZON)
            assert "Kerbside front door: OK   https://" in run.output
            assert "kerbside" not in lab.on("controller0", "docker ps --all; ls /etc/kolla")
            assert "spice" not in lab.on("compute1", "cat /etc/kolla/nova-compute/nova.conf")
            assert not lab.has_rules("compute1")
            assert "compute1: they have no SPICE" in run.output
            assert "noVNC goes round Kerbside" in run.output
            assert "can't migrate to compute1" in lab.cli("instances", ok=None).output

            assert user.picture(lab.console_url())
            found = lab.admin.compute.get(
                f"/os-console-auth-tokens/{lab.console_url().partition('=')[2]}",
                microversion="2.99",
            ).json()["console"]
            with lab.viewer(lab.console_url()):
                peers = lab.on(
                    "controller1", f"ss -Htn state established dst {network.internal('compute0')}"
                )
            assert f":{found['tls_port']}" in peers
            assert f":{found['port']}" not in peers
            hides_another_instance(lab, found["port"], found["tls_port"])

            shows_in_a_browser(lab)

            before = lab.started("controller1")
            adopted.override(api_token_duration=68)
            lab.playbook("deploy")
            assert lab.started("controller1") != before

            novnc = user.console_url(lab.admin, lab.guest.id, "vnc", "novnc")
            token = novnc.rpartition("%3D")[2]
            port = lab.admin.compute.validate_console_auth_token(token).port
            reached = [
                lab.reach(host, network.internal("compute0"), port)
                for host in ("controller0", "client")
            ]
            assert reached == ["open", "refused"]
        assert "this cloud runs VNC" in lab.playbook("precheck", ok=False).output
    finally:
        lab.forget()
        lab.reconfigure(ALL_BUT_HORIZON, "-e", "kerbside_keep_novnc=false")


def test_an_external_kerbside_runs_on_exactly_the_files_that_were_written_for_it(lab):
    [sql_url] = [
        line
        for line in bare.node_files()["kerbside.ini"].splitlines()
        if line.startswith("sql_url")
    ]
    lab.callback(lab.reconfigure, "nova-cell,loadbalancer,kerbside")  # ProxySQL loses our login.
    lab.set(
        kerbside_mode="external",
        kerbside_public_url=f"{bare.URL}/",
        kerbside_external_addresses=bare.ADDRESS,
        kerbside_validate_from="localhost",
    )
    lab.write("kolla/config/kerbside/kerbside.ini", f"[kerbside]\n{sql_url}\n")
    assert "FAIL door.port" in lab.reconfigure("nova-cell,kerbside", ok=False).output
    assert "kerbside" not in lab.on("controller1", "docker ps --all")
    with bare.kerbside(
        {path.name: path.read_text() for path in (KOLLA_CONFIG / "kerbside").iterdir()}
    ):
        report = lab.assert_healthy()
        assert set(statuses(report, "firewall.closed").values()) == {"pass"}
        assert statuses(report, "kerbside.guard") == {None: "warn"}
        assert user.picture(lab.console_url())
    assert lab.reach("controller1", network.internal("compute0"), 5900) == "refused"


def test_destroy_removes_what_we_made_and_a_deploy_takes_the_data_over_again(lab):
    def audited():
        return cloud.sql("SELECT COUNT(*) > 0 FROM kerbside.auditevents").strip()

    assert lab.fault() == ""
    passwords = lab.passwords()
    assert "compute0 keeps its rules" in lab.playbook("destroy").output
    assert lab.left_by_destroy() == []
    for host in hosts.OVERCLOUD:
        assert lab.has_rules(host) == (host == "compute0")
    assert (lab.passwords(), audited()) == (passwords, "1")

    # What the patched Kolla role leaves: secrets, certificates, a database and an administrator.
    identity = lab.admin.identity
    theirs = identity.create_user(
        name="kerbside", password=passwords["kerbside_keystone_password"], domain_id="default"
    )
    identity.assign_project_role_to_user(
        identity.find_project("service"), theirs, identity.find_role("admin")
    )
    certificate = (ENVIRONMENT / "kolla/certificates/kerbside-cert.pem").read_text()
    assert (
        "take the role admin from kerbside"
        in lab.reconfigure(ALL_BUT_HORIZON, *AS_GENERATED).output
    )
    assert (lab.passwords(), audited()) == (passwords, "1")
    assert lab.on("controller1", "cat /var/lib/kerbside/config/kerbside-cert.pem") == certificate

    lab.playbook("destroy", "-e", "kerbside_destroy_data=true kerbside_destroy_force=true")
    assert "kerbside" not in cloud.sql("SHOW DATABASES; SELECT user FROM mysql.user")
    assert "kerbside" not in str(lab.passwords().keys())
    assert not list((ENVIRONMENT / "kolla/certificates").glob("kerbside-*"))
    assert not lab.has_rules("compute0")
    lab.reconfigure(ALL_BUT_HORIZON, *AS_GENERATED)
