"""The life of a cloud that Kolla itself builds. Each test starts where the one before it ended."""

import json
import shutil

import pytest
import yaml
from harness import cloud, demo, hosts, network, staff, user, viewer
from harness import lab as the_lab
from harness.benchmarks.hooks import redeploy
from harness.kolla import cloud as kolla
from harness.paths import ENVIRONMENT, KOLLA_CONFIG, SITE
from harness.shell import wait_until

from tests.support import (
    browsing,
    clicking,
    failover,
    leaving,
    spiceless,
    staying,
    ways_round,
    wheel,
)
from tests.support.lab import AS_GENERATED, EVERYTHING, Lab, statuses
from tests.support.session import session

CONFIRMED = "--yes-i-really-really-mean-it"
NEW_PASSWORD = "a%40b@c#d:e/f'g\"h\\i"


@pytest.fixture(scope="module")
def deployed():
    wheel.install_on_laptop()
    spiceless.prepare()
    with session(by_kolla=True) as shared:
        yield shared


@pytest.fixture
def lab(deployed):
    with Lab(deployed) as lab:
        yield lab


@pytest.fixture
def hurried(lab):
    """The two deploys have Ansible's defaults. What comes after them has Mitogen, to save time."""
    kolla.allow_mitogen()
    lab.hurried = True


def starts(lab):
    """When each container on each host last started."""
    ask = "docker inspect --format '{{.Name}} {{.State.StartedAt}}' $(docker ps --quiet)"
    return {
        (host, name.lstrip("/")): time
        for host in hosts.OVERCLOUD
        for name, time in map(str.split, lab.on(host, ask, check=False).splitlines())
    }


def restarted(before, after):
    return {name for (host, name), time in after.items() if before.get((host, name)) != time}


def test_the_first_deploy_of_an_empty_cloud_ends_with_a_console(lab):
    report = json.loads((demo.OUTPUT / "report.json").read_text())
    assert {check["status"] for check in report["checks"]} == {"pass"}
    assert statuses(report, "balancer.proxysql") == dict.fromkeys(hosts.CONTROLLERS, "pass")
    assert list(statuses(report, "door.picture").values()) == ["pass"]
    assert (demo.OUTPUT / "console.png").read_bytes().startswith(b"\x89PNG")
    assert "Running MariaDB bootstrap container" in (demo.OUTPUT / "deploy.log").read_text()
    assert network.internal("vip") in lab.on(network.vip_holder(), "docker logs keepalived 2>&1")
    assert failover.cluster_size() == 3


def test_one_click_in_kollas_own_horizon_opens_the_guest(lab):
    clicking.opens_the_guest(lab)


def test_the_front_door_is_the_only_way_to_a_screen(lab):
    ways_round.ports_are_closed(lab)
    health = "docker inspect --format '{{.State.Health.Status}}' nova_spicehtml5proxy"
    assert lab.on("controller0", health).strip() == "healthy"
    assert not ways_round.html5_answers(lab, "vip")


def test_a_leaver_loses_their_desktop(lab):
    leaving.ends_desktops(lab, lab.enter_context(staff.member("desk")))


def test_a_viewer_follows_its_guest_to_another_hypervisor_and_back(lab):
    staying.through_migrations(lab, lab.boot(lab.admin, host="compute0"))


def test_a_planned_move_of_the_vip_keeps_every_window_open(lab):
    failover.planned_move(lab)


@pytest.mark.parametrize("fault", failover.FAULTS)
def test_after_a_failover_desktops_are_back_and_close_and_revocation_work(lab, fault):
    failover.is_outlived(lab, fault)


def test_a_viewer_outlasts_a_roll(lab):
    lab.override(api_token_duration=61)
    lab.keep_changes()
    staying.through_a_roll(lab, lab.guest)


def test_a_desktop_in_kollas_own_horizon_outlasts_a_migration_and_a_roll(lab):
    lab.override(api_token_duration=62)
    lab.keep_changes()
    browsing.stays_through_a_migration_and_a_roll(lab, lab.enter_context(staff.member("desk")))


def test_a_second_deploy_passes_kollas_prechecks_and_restarts_nothing(lab):
    before = starts(lab)
    with lab.viewer(lab.console_url()):
        output, speed = redeploy()
        print(speed)
        (demo.OUTPUT / "redeploy.log").write_text(output)
        assert viewer.channels() >= 4
    assert "Checking free port for HAProxy" in output
    assert "Kerbside front door: OK" in output
    assert starts(lab) == before


@pytest.mark.usefixtures("hurried")
def test_kollas_own_backup_brings_back_what_was_lost(lab):
    def stored():
        """Each past session, and each event of an instance that has gone."""
        past = "SELECT * FROM kerbside.mixin_history WHERE ended"
        events = f"SELECT * FROM kerbside.auditevents WHERE uuid = '{gone.id}'"
        return [set(cloud.sql(rows).splitlines()) for rows in (past, events)]

    def why_it_ended():
        return cloud.sql(f"SELECT reason FROM kerbside.mixin_history WHERE id = '{id}'").strip()

    with lab.scope() as earlier:
        gone = earlier.boot(lab.admin)
        assert user.picture(lab.console_url(gone))
    with lab.viewer(lab.console_url()):
        id = lab.open_session("id")
        before = stored()
        lab.kayobe("overcloud", "database", "backup", *AS_GENERATED)
    cloud.sql("DROP DATABASE kerbside")

    kolla.restore_database()
    recover = "overcloud", "database", "recover", "--force-recovery-host", "controller0"
    lab.kayobe(*recover, *AS_GENERATED)
    wait_until(lambda: cloud.sql("SELECT 1", check=False), "MariaDB")
    assert all(set() < old <= new for old, new in zip(before, stored(), strict=True))
    wait_until(why_it_ended, "the session that was open to end", 120)
    assert why_it_ended() == "node-lost"
    wait_until(kolla.revive_apis, "OpenStack's APIs", 300)
    lab.assert_healthy(after="deploy")


@pytest.mark.usefixtures("hurried")
def test_a_new_database_password_needs_proxysql_to_have_it_and_then_works(lab):
    old, before = lab.passwords(), starts(lab)
    new = old | {"kerbside_database_password": NEW_PASSWORD}
    (ENVIRONMENT / "kolla/passwords.yml").write_text(yaml.safe_dump(new))

    assert "loadbalancer" in lab.playbook("deploy", ok=False).output
    assert lab.query_as_kerbside(old["kerbside_database_password"]) == "kerbside"
    assert lab.fault() == ""

    assert "Kerbside front door: OK" in lab.reconfigure("loadbalancer,kerbside").output
    assert lab.query_as_kerbside(NEW_PASSWORD) == "kerbside"
    assert "Access denied" in lab.query_as_kerbside(old["kerbside_database_password"])
    assert restarted(before, starts(lab)) == {"proxysql", "kerbside_api", "kerbside_proxy"}


def test_consoles_come_back_by_themselves_after_the_controller_loses_power(lab):
    def opens():
        try:
            return lab.fault(lab.console_url(guest)) == ""
        except Exception:  # Each API is away for a time.
            return False

    def schedules():
        probe = ["docker", "exec", "nova_scheduler", "healthcheck_port", "nova-scheduler", "5672"]
        return hosts.works("controller0", *probe)

    guest = lab.guest
    hosts.power_off("controller0")
    network.drop_vips()
    hosts.boot("controller0")
    wait_until(lambda: lab.query_as_kerbside(NEW_PASSWORD) == "kerbside", "the database", 300)
    wait_until(failover.is_whole, "the cluster", 300)
    wait_until(kolla.revive_apis, "OpenStack's APIs", 300)
    wait_until(opens, "a console", 600)
    lab.await_nodes()
    wait_until(schedules, "Nova's scheduler", 300)
    lab.assert_healthy()


@pytest.mark.usefixtures("hurried")
def test_an_image_with_no_spice_is_refused_and_one_setting_gives_it_a_desktop(lab):
    def qemus():
        return lab.on("compute0", "pgrep --full '^/usr/bin/qemu-system.*-uuid'")

    assert lab.guest.status == "ACTIVE"
    before, running = starts(lab), qemus()
    spiceless.deploy_from_now_on(lab)
    assert "kerbside_qemu_source: distribution" in lab.reconfigure("nova", ok=False).output
    lab.write("qemu.yml", "kerbside_qemu_source: distribution\n")
    assert "Temporary failure resolving" in lab.reconfigure("nova", ok=False).output
    assert starts(lab) == before

    spiceless.serve_mirror(lab)
    lab.keep_changes()
    output = lab.reconfigure("nova-cell,kerbside").output
    assert "Libvirt version check successful" in output
    assert "Kerbside front door: OK" in output
    assert restarted(before, after := starts(lab)) == {"nova_libvirt"}
    assert spiceless.running_image(lab, "compute0").startswith("localhost/kerbside/")
    assert (qemus(), bool(user.picture(lab.console_url()))) == (running, True)
    assert user.picture(lab.console_url(lab.boot(lab.admin, host="compute0")))

    lab.reconfigure("nova-cell", *AS_GENERATED)
    assert starts(lab) == after


@pytest.mark.usefixtures("hurried")
def test_backing_out_leaves_a_cloud_with_vnc_and_nothing_of_ours(lab):
    lab.forget()
    lab.playbook("destroy")
    lab.cli("detach")
    lab.reconfigure(EVERYTHING)
    for host in hosts.OVERCLOUD:
        assert "kerbside" not in lab.on(host, "docker ps --all")
        assert lab.on(host, "grep -rlE 'kerbside|nova-console' /etc/kolla || true") == ""
    assert spiceless.running_image(lab, "compute0") == spiceless.IMAGE
    assert "ProxySQL Error: Access denied" in lab.query_as_kerbside(NEW_PASSWORD)
    assert lab.reach("client", network.public("vip"), 5898) != "open"
    assert cloud.sql("SELECT COUNT(*) > 0 FROM kerbside.auditevents").strip() == "1"
    assert user.console_url(lab.admin, lab.guest.id, "vnc", "novnc")


@pytest.mark.usefixtures("hurried")
def test_adoption_keeps_a_running_guest_and_its_vnc_console(lab):
    qemu = lab.on("compute0", "pgrep --full '^/usr/bin/qemu-system.*-uuid'")
    shutil.rmtree(SITE / "environments/kerbside", ignore_errors=True)
    lab.cli("attach")
    assert "this cloud runs VNC" in lab.reconfigure(EVERYTHING, ok=False).output

    lab.set(kerbside_keep_novnc=True)
    lab.keep_changes()
    assert "Kerbside front door: OK" in lab.reconfigure(EVERYTHING).output
    assert lab.on("compute0", "pgrep --full '^/usr/bin/qemu-system.*-uuid'") == qemu
    assert user.console_url(lab.admin, lab.guest.id, "vnc", "novnc")

    lab.admin.compute.reboot_server(lab.guest, "HARD")
    wait_until(lambda: lab.guest.fetch(lab.admin.compute).status == "ACTIVE", "the reboot")
    assert user.picture(lab.console_url())
    assert "usb-tablet" in lab.on("compute0", "pgrep --list-full --full '^/usr/bin/qemu-system'")


@pytest.mark.usefixtures("hurried")
def test_stop_stops_our_containers_with_kollas(lab):
    lab.forget()
    run = lab.kayobe("overcloud", "service", "stop", CONFIRMED, ok=None)
    # Kayobe 21.0.0 fails after Kolla has finished, since its role manage-containers can't stop.
    assert run.returncode == 0 or "share/kayobe/ansible/stop.yml" in run.output
    # Kolla stops only what is enabled, and keeping noVNC has disabled its other console proxy.
    assert {name for _, name in starts(lab)} <= {"nova_spicehtml5proxy"}


@pytest.mark.usefixtures("hurried")
def test_destroy_finishes_although_kolla_has_already_destroyed_the_cloud(lab):
    lab.callback(the_lab.down)  # No cloud is left to keep.
    lab.kayobe("overcloud", "service", "destroy", CONFIRMED)
    lab.playbook("destroy", "-e", "kerbside_destroy_data=true")
    for host in hosts.OVERCLOUD:
        left = lab.on(host, "docker ps --all; ls /etc/kolla /var/lib", check=False)
        assert ("kerbside" in left, lab.has_rules(host)) == (False, False)
    assert not list(KOLLA_CONFIG.glob("kerbside/*"))
    assert not [name for name in lab.passwords() if name.startswith("kerbside")]
