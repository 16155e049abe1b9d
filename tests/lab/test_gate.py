"""What comes before Kolla's run, and what is said when a hook fails after it."""

import pytest
from harness import cloud, hosts
from harness.paths import SITE

pytestmark = pytest.mark.slow
HOOKS = SITE / "environments/kerbside/hooks"
OLD_IMAGE = "client:5000/gate/nova-libvirt:2026.2-ubuntu-noble"
BUILD = ("overcloud", "container", "image", "build", "--tags", "kerbside")


@pytest.fixture
def registry(lab):
    """Gives a function that lists its repositories."""
    lab.callback(lab.on, "client", "rm -rf /var/lib/docker-registry/docker/*/*/repositories/gate")
    lab.serve_registry()
    return lambda: lab.on("controller0", "curl -fsS http://client:5000/v2/_catalog")


def images(lab, host):
    return lab.on(host, "docker images --format '{{.Repository}}:{{.Tag}}'")


def forget(lab, host):
    ours = "docker images --format '{{.Repository}}:{{.Tag}}' | grep /gate/"
    lab.on(host, f"{ours} | xargs --no-run-if-empty docker rmi")


@pytest.mark.usefixtures("registry")
def test_a_deploy_pulls_the_image_and_refuses_it_where_a_check_pulls_nothing(lab):
    lab.callback(forget, lab, "compute1")
    lab.on("compute1", f"docker import /opt/images/python.tar {OLD_IMAGE}; docker push {OLD_IMAGE}")
    forget(lab, "compute1")
    lab.set(kolla_extra_globals={"nova_libvirt_image_full": OLD_IMAGE})
    limit = ("--limit", "compute1")
    for hook, *options in ("prechecks",), ("deploy", "--check"):
        precheck = HOOKS / f"overcloud-service-{hook}/pre.d/50-kerbside-precheck.yml"
        run = lab.kayobe("playbook", "run", precheck, *limit, *options)
        assert f"compute1: it is unproved that the QEMU in {OLD_IMAGE}" in run.output
    assert OLD_IMAGE not in images(lab, "compute1")

    run = lab.reconfigure("nova-cell", "--skip-tags", "grafana,kerbside", *limit, ok=False)
    assert f"compute1: the QEMU in the Ubuntu image {OLD_IMAGE} has no SPICE" in run.output
    assert OLD_IMAGE in images(lab, "compute1")


def test_the_image_is_pushed_only_when_asked_and_pulled_with_kollas(lab, registry):
    for host in "controller0", "controller1":
        lab.callback(forget, lab, host)
    lab.set(kerbside_image_registry="client:5000/gate")
    lab.kayobe(*BUILD, "--push", "^nova")
    assert "/gate/" not in images(lab, "controller0")
    lab.kayobe(*BUILD)
    assert "/gate/" in images(lab, "controller0")
    assert "gate/openstack.kolla/kayobe-kerbside" not in registry()
    lab.kayobe(*BUILD, "--push", "kerbside")
    assert "gate/openstack.kolla/kayobe-kerbside" in registry()
    assert "/gate/" not in images(lab, "controller1")
    lab.kayobe("playbook", "run", *HOOKS.glob("overcloud-container-image-pull/post.d/*"))
    assert "/gate/" in images(lab, "controller1")


def test_a_hook_that_fails_after_kolla_says_where_the_cloud_stands(lab):
    """The site's own hook puts a file where ours, which comes next, needs a folder."""
    block = "mv /etc/kolla/kerbside /etc/kolla/kerbside.kept && touch /etc/kolla/kerbside"
    play = "[{hosts: controller1, gather_facts: false, become: true, tags: kerbside, tasks: [%s]}]"
    lab.write("hooks/overcloud-service-reconfigure/post.d/10-block.yml", play % f"raw: '{block}'")
    mend = "cd /etc/kolla; if [ -d kerbside.kept ]; then rm kerbside; mv kerbside.kept kerbside; fi"
    lab.callback(lab.on, "controller1", mend)
    run = lab.reconfigure("kerbside", ok=False)
    assert "Kerbside was left running on controller0, controller1, so" in run.output
    assert "kerbside-deploy.yml $KAYOBE_CONFIG_PATH" in run.output
    assert lab.fault() == ""


def test_an_image_that_cannot_take_over_the_database_is_refused_before_kolla(lab):
    running = lab.on("controller0", "docker inspect -f '{{.Config.Image}}' kerbside_api").strip()
    for node in hosts.CONTROLLERS:
        lab.callback(forget, lab, node)
        lab.on(node, f"printf 'FROM {running}\nLABEL a=b' | docker build -t localhost/gate/old -")
        lab.on(node, f"docker tag {cloud.BASE_IMAGE} localhost/gate/empty")
    lab.set(kerbside_image="localhost/gate/old:latest")
    lab.playbook("pull")

    version = "UPDATE kerbside.alembic_version SET version_num = '{}'"
    present = cloud.sql("SELECT * FROM kerbside.alembic_version").strip()
    lab.callback(cloud.sql, version.format(present))
    cloud.sql(version.format("later"))
    run = lab.reconfigure("kerbside", ok=False)
    assert "because the database's schema, later, is newer than" in run.output
    assert "Ensure Kolla Ansible is configured" not in run.output

    lab.set(kerbside_image="localhost/gate/empty:latest")
    assert "python3 has no Kerbside" in lab.playbook("pull", ok=False).output


def test_a_container_that_the_engine_refuses_stops_the_roll_with_a_verdict(lab):
    lab.on("controller1", "docker rm --force kerbside_api")
    untouched = lab.started("controller0")
    hook = HOOKS / "overcloud-service-deploy/post.d/92-kerbside-deploy.yml"
    run = lab.kayobe("playbook", "run", hook, "-e", "__kerbside_open_files=99999999", ok=False)
    assert "controller1: docker couldn't replace Kerbside's containers" in run.output
    assert "The work on Kerbside's nodes stopped at controller1" in run.output
    assert lab.started("controller0") == untouched
    lab.assert_healthy(after="deploy")
