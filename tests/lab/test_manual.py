"""The manual's commands, from a package that is installed as a site installs it."""

import json
import shutil

import pytest
from harness import cloud, hosts, site, user
from harness.paths import ENVIRONMENT, ROOT, SITE
from harness.releases import NEWEST, OLDEST
from harness.shell import run, wait_until

from tests.support import upgrading, wheel
from tests.support.lab import AS_GENERATED, EVERYTHING, installs, statuses

slow = pytest.mark.slow
MIXIN = SITE / "environments/kerbside"


@pytest.fixture
def install(lab, monkeypatch):
    """Switches to a clean Kayobe with our wheel, and from the site's link to a copy."""

    def install(release, venv=None):
        monkeypatch.setenv("LAB_RELEASE", release.name)
        monkeypatch.setenv("LAB_KAYOBE_VENV", str(venv or wheel.venv(release)))
        if MIXIN.is_symlink():
            lab.keep(ENVIRONMENT / ".kayobe-environment")
            MIXIN.unlink()
            lab.callback(MIXIN.symlink_to, ROOT / "environments/kerbside")
            lab.callback(shutil.rmtree, MIXIN, ignore_errors=True)
        lab.cli("attach")

    return install


def states(lab, guest):
    listed = json.loads(lab.cli("instances", "--json", ok=None).stdout)["instances"]
    return next(row["states"] for row in listed if row["id"] == guest.id)


@slow
@installs(wheel.install, NEWEST)
def test_backing_out_and_adopting_again_in_batches(lab, install):
    lab.forget()
    lab.callback(lab.reconfigure, EVERYTHING, "-e", "kerbside_keep_novnc=false")
    install(NEWEST)

    assert "still deployed" in lab.cli("detach", "--dry-run").output
    lab.playbook("destroy")
    assert "still deployed" not in lab.cli("detach").output
    lab.reconfigure(EVERYTHING)
    for host in (*hosts.CONTROLLERS, *hosts.HYPERVISORS):
        assert lab.on(host, "grep -rlE 'kerbside|nova-console' /etc/kolla || true") == ""
    guest = lab.boot(lab.admin, host="compute0")
    assert user.console_url(lab.admin, guest.id, "vnc", "novnc")

    lab.cli("attach")
    assert lab.playbook("secrets certificates").changed == 0
    assert "this cloud runs VNC" in lab.playbook("precheck", ok=False).output
    lab.set(kerbside_keep_novnc=True)
    lab.write("inventory/kerbside", "[kerbside-hypervisors]\ncompute0\n")
    first = lab.reconfigure(EVERYTHING, "--limit", "controllers:network:compute0")
    assert "Kerbside front door: OK" in first.output
    assert "spice" not in lab.on("compute1", "cat /etc/kolla/nova-compute/nova.conf")

    lab.write("inventory/kerbside", "[kerbside-hypervisors]\ncompute0\ncompute1\n")
    second = lab.reconfigure("kerbside,nova", "--limit", "compute1")
    assert "Kerbside front door: OK" in second.output

    assert states(lab, guest) == ["needs-hard-reboot"]
    lab.admin.compute.reboot_server(guest, "HARD")
    wait_until(lambda: guest.fetch(lab.admin.compute).status == "ACTIVE", "the reboot")
    show = "--os-compute-api-version 2.99 console url show --spice-direct -f value -c url"
    command, env = site.openstack([*show.split(), guest.id])
    assert user.picture(run(*command, env=env).strip())
    lab.write("inventory/kerbside", "")
    lab.assert_healthy()
    assert states(lab, guest) == ["ready"]


@slow
@installs(wheel.install, NEWEST)
@installs(wheel.install_last_release)
def test_an_upgrade_from_the_last_release_and_the_way_back_lose_nothing(lab, install):
    def deploy(venv=None, *options):
        install(NEWEST, venv)
        for host in hosts.HYPERVISORS if venv else ():  # Its precheck knows only its own listener.
            wait_until(lambda host=host: ":6031" not in lab.on(host, "ss -Hlnt"), "it to end")
        output = lab.reconfigure(EVERYTHING, *options).output
        assert "Kerbside front door: OK" in output
        return output

    def stored():
        certificates = (ENVIRONMENT / "kolla/certificates").glob("kerbside-*")
        return lab.passwords(), {path: path.read_bytes() for path in certificates}

    lab.callback(lab.reconfigure, EVERYTHING)
    lab.playbook("destroy", "-e", "kerbside_destroy_force=true")
    ours = "history", "events", "urls", "chores", "declared", "nodes", "version"
    cloud.sql(f"USE kerbside; DROP TABLE {', '.join(f'mixin_{name}' for name in ours)}")
    deploy(wheel.LAST)
    before = stored()
    upgrading.keeps_a_desktop_and_the_history(
        lab, lambda: deploy(None, "--skip-tags", "loadbalancer")
    )
    later = lab.reconfigure("loadbalancer,kerbside", *AS_GENERATED)
    assert "WARN" not in later.output.rpartition("PLAY RECAP")[2]

    history = upgrading.ended_sessions()
    deploy(wheel.LAST)
    assert user.picture(lab.console_url())
    assert (stored(), history <= upgrading.ended_sessions()) == (before, True)


@slow
def test_the_image_is_built_from_a_folder_of_wheels_with_no_index(lab):
    assert not any(lab.on(host, "ip route show default") for host in hosts.ALL)
    for node in hosts.CONTROLLERS:  # Another base gives another tag, which has to be built.
        lab.on(node, f"docker tag {cloud.BASE_IMAGE} localhost/carried:1")
    lab.callback(lab.playbook, "deploy")
    folder = {"PIP_FIND_LINKS": "http://client:8080/all/", "PIP_TRUSTED_HOST": "client"}
    lab.set(
        kerbside_base_image="localhost/carried:1",
        kerbside_image_build_args=folder | {"PIP_NO_INDEX": "1"},
    )
    image = "docker inspect --format '{{.Image}}' kerbside_api"
    before = lab.on("controller1", image)
    assert statuses(lab.assert_healthy(after="pull deploy"), "door.browser") == {"client": "warn"}
    assert lab.on("controller1", image) != before


@slow
@pytest.mark.last
@installs(wheel.install, OLDEST)
@installs(OLDEST.kolla_venv)
def test_the_oldest_release_deploys_a_node_with_podman_and_destroys_both(lab, install):
    """Kolla's part is left out, since the lab's cloud is the newest."""
    if lab.stays_up:
        lab.callback(lab.reconfigure, EVERYTHING, *AS_GENERATED)
    install(OLDEST)
    lab.on("controller1", "docker rm --force kerbside_api kerbside_proxy")
    lab.on("controller1", f"podman import /opt/images/python.tar {cloud.BASE_IMAGE}")
    lab.write("inventory/host_vars/controller1.yml", "container_engine: podman\n")
    lab.drop_rule("compute0", "trusted")
    hooks = MIXIN / "hooks/overcloud-service-deploy"
    before, after = (
        lab.kayobe("playbook", "run", *sorted(hooks.glob(f"{when}.d/*")))
        for when in ("pre", "post")
    )
    assert before.changed
    assert after.changed
    assert "Kerbside front door: OK" in after.output
    assert lab.on("controller1", "podman ps --format '{{.Names}}'").count("kerbside") == 2

    lab.playbook("destroy")
    assert lab.left_by_destroy() == []
