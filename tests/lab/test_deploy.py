"""The deployed lab as the demo leaves it, and what a run does to a cloud that needs nothing."""

import json

import pytest
from harness import cloud, hosts, user
from harness.paths import ENVIRONMENT, KOLLA_CONFIG

from kayobe_kerbside.report.catalog import CATALOG
from tests.support.lab import AS_GENERATED, statuses

CHANGING = "precheck secrets certificates firewall image loadbalancer account groups deploy"


def snapshot(lab):
    look = (
        "set +e; find /etc/kolla /etc/firewalld /var/lib/kerbside/config -type f -exec md5sum {} +"
        " | sort;"
        # Docker lists what was made in the same second in any order.
        " nft list table inet kerbside; systemctl show --property=InvocationID kerbside-firewall;"
        " firewall-cmd --list-all-zones; (docker ps --all --quiet; docker images --quiet) | sort"
    )
    identity = lab.admin.identity
    return (
        [lab.on(host, look, check=False) for host in hosts.OVERCLOUD],
        {path: path.read_bytes() for path in ENVIRONMENT.rglob("*") if path.is_file()},
        [
            sorted(thing.name for thing in kind())
            for kind in (identity.users, identity.groups, identity.roles, identity.projects)
        ],
    )


def test_every_check_of_the_demo_passes(lab):
    report = lab.validate()
    assert (report["format"], report["ok"]) == (1, True)
    assert {check["status"] for check in report["checks"]} == {"pass"}
    assert {check["id"] for check in report["checks"]} <= CATALOG.keys()
    assert statuses(report, "kerbside.proxy") == dict.fromkeys(hosts.CONTROLLERS, "pass")
    assert statuses(report, "door.name") == {"client": "pass"}
    assert list(statuses(report, "door.picture").values()) == ["pass"]
    assert user.picture(lab.console_url()).startswith(b"\x89PNG")


def test_a_second_run_changes_nothing_and_shows_no_secret(lab):
    before = snapshot(lab)
    run = lab.playbook(f"{CHANGING} validate", "--diff", "-vvv")
    assert run.changed == 0
    assert run.output.count("TASK [Look at each host]") == 2  # The precheck's, and validation's.
    assert snapshot(lab) == before
    secrets = [value for name, value in lab.passwords().items() if name.startswith("kerbside_")]
    assert len(secrets) == 3
    for secret in (*map(str, secrets), "PRIVATE KEY", "?token=", "lab-password"):
        assert secret not in run.output
        assert json.dumps(secret)[1:-1] not in run.output
    listing = "find /etc/kolla/kerbside /var/lib/kerbside/config -type f -perm /077"
    assert lab.on("controller0", listing) == ""


@pytest.mark.slow
def test_a_lost_database_and_node_are_made_again_with_no_pipelining(lab, monkeypatch):
    """ProxySQL goes on admitting our login, as it does on a first deploy."""
    monkeypatch.setenv("ANSIBLE_PIPELINING", "false")
    password = lab.passwords()["kerbside_database_password"]
    for node in hosts.CONTROLLERS:
        lab.on(node, "docker rm --force kerbside_api kerbside_proxy")
    assert lab.query_as_kerbside(password) == "kerbside"
    cloud.sql("DROP DATABASE kerbside; DROP USER kerbside")
    assert lab.query_as_kerbside(password) == "kerbside"  # On a connection from the pool.
    cloud.sql("KILL USER kerbside")
    assert "(28000) at line 1: Access denied" in lab.query_as_kerbside(password)
    refusals = cloud.refused_logins()
    lab.assert_healthy(after=CHANGING)
    assert cloud.refused_logins() == refusals  # One can make ProxySQL shun MariaDB.
    assert lab.query_as_kerbside(password) == "kerbside"
    limits = lab.on("controller1", "docker exec kerbside_proxy sh -c 'ulimit -Sn; ulimit -Hn'")
    assert limits.split() == ["16384", "16384"]
    assert lab.on("controller1", "grep -rl PRIVATE /home/stack/.ansible || true") == ""


@pytest.mark.parametrize("playbooks", ["loadbalancer", "precheck loadbalancer"])
def test_proxysqls_file_is_mended_with_or_without_a_precheck(lab, playbooks):
    path = "/etc/kolla/proxysql/users/kerbside.yaml"
    before = lab.on("controller0", f"md5sum {path}")
    lab.edit("controller0", path, "active: 1", "active: 0")
    assert lab.playbook(playbooks).changed == 1
    assert lab.on("controller0", f"md5sum {path}") == before


@pytest.mark.slow
def test_check_mode_changes_nothing_although_everything_is_due(lab):
    lab.user("carol")
    lab.set(
        kerbside_client_cidrs="192.0.2.0/24",
        kerbside_keystone_user="other",
        kerbside_admins="carol",
        kerbside_admin_group="others",
    )
    lab.write("kolla/config/kerbside/certificates.yml", "extra_names: [desktop.example.test]\n")
    before = snapshot(lab)
    run = lab.playbook(f"{CHANGING} validate", "--check", "--diff")
    for due in ("would create the user other", "would write", "would restart controller0"):
        assert due in run.output
    assert snapshot(lab) == before


def test_the_precheck_lists_every_problem_and_stops_the_deploy(lab):
    lab.set(kerbside_api_prot=1, kerbside_secure_port=6080, kolla_base_distro="rocky")
    lab.write("kolla/config/nova/compute1/nova.conf", "[spice]\nenabled = false\n")
    lab.write("kolla/config/kerbside/kerbside.ini", "[kerbside]\nlog_verbos = true\n")
    lab.serve("compute0", "squatter", "python3 -m http.server 5950")
    before = snapshot(lab)
    run = lab.kayobe("overcloud", "service", "deploy", ok=False)
    for said in (
        "kerbside_api_port?",
        "nova_novncproxy_port",
        "kerbside_qemu_source: almalinux",
        "compute1/nova.conf",
        "log_verbose?",
        "listens on 5950",
    ):
        assert said in run.output
    assert "Ensure Kolla Ansible is configured" not in run.output
    assert snapshot(lab) == before


@pytest.mark.slow
def test_a_fresh_clone_without_the_secrets_invents_none(lab):
    kept = {k: v for k, v in lab.passwords().items() if not k.startswith("kerbside_")}
    lab.write("kolla/passwords.yml", json.dumps(kept))
    for path in (ENVIRONMENT / "kolla/certificates").glob("kerbside-*"):
        lab.keep(path)
        path.unlink()
    for name in ("secrets", "certificates"):
        assert "commit them" in lab.playbook(name, ok=False).output
    assert lab.passwords() == kept
    assert not list((ENVIRONMENT / "kolla/certificates").glob("kerbside-*"))


@pytest.mark.slow
def test_under_a_limit_the_canary_runs_there_and_other_hosts_are_left_alone(lab):
    report = lab.assert_healthy("--limit", "compute1", after="precheck account")
    assert {check["host"] for check in report["checks"]} == {None, "compute1", "client"}


@pytest.mark.slow
def test_stop_needs_its_confirmation_and_its_tag_and_a_deploy_starts_it_again(lab):
    stop = ("overcloud", "service", "stop", *AS_GENERATED)
    before = lab.started("controller1")
    lab.kayobe(*stop, ok=False)
    lab.kayobe(*stop, "--yes-i-really-really-mean-it", "--tags", "glance")
    assert lab.on("controller1", "docker ps --format '{{.Names}}'").count("kerbside") == 2
    lab.kayobe(
        *stop, "--yes-i-really-really-mean-it", "--tags", "kerbside", "--limit", "controller1"
    )
    assert "kerbside" not in lab.on("controller1", "docker ps --format '{{.Names}}'")
    assert lab.fault() == ""
    lab.assert_healthy(after="deploy")
    assert lab.started("controller1") != before
    assert (
        KOLLA_CONFIG / "kerbside/openrc.sh"
    ).read_text() == "export KERBSIDE_API_URL=http://198.51.100.2:13002\n"
