from dataclasses import replace

import pytest

from kayobe_kerbside.agent import engine
from kayobe_kerbside.plan.gate import KollaRunScope
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.precheck import deployment
from kayobe_kerbside.run import failure_summary
from tests.support.site import PlainSite, bare_cloud, healthy_cloud

DEPLOY = KollaRunScope(True, True, True, True, True, True)
FROM_FACTS = {"kolla/globals.yml": "nova_tag: \"{{ '{{ ansible_facts.distribution }}' }}\""}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return make(PlainSite(tmp_path_factory.mktemp("site")))


def found(plan, cloud, delivery=DEPLOY, for_real=True):
    """The refusals and the warnings, each as text."""
    kinds = deployment.problems, deployment.warnings
    return tuple("\n".join(map(str, kind(plan, cloud, delivery, for_real))) for kind in kinds)


def unpulled(plan):
    cloud = healthy_cloud(plan)
    cloud["compute1"]["survey"].update(qemu=None, lacks_libvirt_image=True)
    return cloud


def test_a_healthy_cloud_has_nothing_ahead_of_it(plan):
    assert found(plan, healthy_cloud(plan), replace(DEPLOY, balancers=False)) == ("", "")


@pytest.mark.parametrize(("delivery", "for_real"), [(DEPLOY, False), (KollaRunScope(), True)])
def test_a_run_that_ships_nothing_says_that_the_image_is_unproved(plan, delivery, for_real):
    refused, warned = found(plan, unpulled(plan), delivery, for_real)
    assert refused == ""
    assert warned.startswith("compute1: it is unproved that the QEMU in quay.io/")


def test_each_hypervisor_is_asked_about_its_own_image(tmp_path):
    arm = {"kolla/inventory/host_vars/compute1": "openstack_tag_suffix: -aarch64"}
    plan = make(PlainSite(tmp_path, files=arm))
    usual, odd = (plan.cloud.on(f"compute{n}").libvirt_image for n in (0, 1))
    assert odd == f"{usual}-aarch64"
    warned = found(plan, unpulled(plan), for_real=False)[1]
    assert f"the QEMU in {odd} has SPICE, because the host hasn't pulled it" in warned


def test_a_deploy_refuses_an_image_that_it_cant_pull_unless_the_site_vouches(plan, tmp_path):
    cloud = unpulled(plan)
    cloud["compute1"]["pull_fault"] = "manifest unknown"
    assert "it can't be pulled (manifest unknown)" in found(plan, cloud)[0]
    assert found(make(PlainSite(tmp_path, kerbside_qemu_has_spice=True)), cloud) == ("", "")


def test_a_hypervisor_that_is_down_stops_nothing(plan):
    cloud = unpulled(plan) | {"compute0": {"error": "no route"}}
    cloud["compute1"]["survey"]["engine_fault"] = "refused"
    refused, warned = found(plan, cloud)
    assert (refused, warned.count("it is unproved")) == ("", 2)


def test_an_image_with_no_known_tag_stops_only_the_switch_to_spice(tmp_path):
    plan = make(PlainSite(tmp_path, files=FROM_FACTS))
    assert "only Kolla can work out" in found(plan, bare_cloud(plan))[0]
    refused, warned = found(plan, unpulled(plan))
    assert (refused, "only Kolla can work out" in warned) == ("", True)


def test_live_config_is_not_generated_while_the_ports_are_open(plan):
    cloud = healthy_cloud(plan)
    cloud["compute0"]["firewall"]["added"] = ["a rule"]
    assert found(plan, cloud)[0] == ""
    assert "kerbside-firewall.yml first" in found(plan, cloud, KollaRunScope(True, True, True))[0]


@pytest.mark.parametrize("installable", [False, True])
def test_a_host_whose_ports_cannot_be_closed_is_refused(plan, installable):
    cloud = healthy_cloud(plan)
    cloud["compute0"]["firewall"].update(
        fault="Operation not supported", lacks_nftables=installable
    )
    assert ("kerbside_firewall: site" in found(plan, cloud)[0]) != installable


def test_a_nodes_engine_must_answer_where_kerbside_is_to_be_deployed(plan):
    cloud = healthy_cloud(plan)
    cloud["controller1"]["survey"]["engine_fault"] = engine.fault("/no/such/docker")
    assert found(plan, cloud)[0].startswith("controller1: Kerbside can't run there, since docker")
    assert found(plan, cloud, replace(DEPLOY, kerbside=False))[0] == ""


def test_proxysql_must_learn_the_login_in_the_same_run(plan):
    cloud = healthy_cloud(plan)
    cloud["controller0"]["survey"]["proxysql"]["running"] = None
    cloud["controller1"]["proxysql_due"] = ["users/kerbside.yaml"]
    assert found(plan, cloud)[0] == ""
    refused, _ = found(plan, cloud, replace(DEPLOY, balancers=False))
    assert refused.startswith("controller0, controller1: ProxySQL doesn't have")


def test_what_validation_will_fail_on_is_said_first(plan):
    cloud = healthy_cloud(plan)
    cloud["controller1"]["skew"] = 45
    cloud["compute0"]["survey"]["spice_ports"] = [7000]
    clocks, ports = found(plan, cloud)[1].splitlines()
    assert ("45 s apart" in clocks, ports.startswith("compute0: a guest's")) == (True, True)


def test_nova_without_kerbside_is_named(plan):
    _, warned = found(plan, bare_cloud(plan), replace(DEPLOY, kerbside=False), for_real=False)
    assert "points Nova at it without deploying it" in warned


@pytest.mark.parametrize(("name", "refusals"), [("new/a", 0), ("file", 0), ("file/a", 1), (".", 1)])
def test_a_report_that_cant_be_written_is_found_first(tmp_path, name, refusals):
    (tmp_path / "file").touch()
    assert len(list(deployment.unwritable(tmp_path / name, "it", tmp_path / "kolla"))) == refusals


def test_a_failed_first_deploy_says_who_has_lost_a_console(plan):
    cloud = bare_cloud(plan)
    cloud["compute0"]["survey"]["nova"]["nova-compute"]["generated"] = {}
    said = failure_summary.describe(
        "groups", plan, failure_summary.before(plan, cloud, ships_nova=True)
    )
    assert "nobody has a native one. Nova has gone from VNC to SPICE on compute0," in said
    assert ("kerbside-groups.yml $" in said, "kerbside-account.yml" in said) == (True, False)
    assert "To undo, set kerbside_keep_novnc: true" in said
    said = failure_summary.describe(
        "groups", plan, failure_summary.before(plan, cloud, ships_nova=False)
    )
    assert ("noVNC is still on" in said, "To undo, run" in said) == (True, True)


@pytest.mark.parametrize(
    ("roll", "left"),
    [
        ([], "controller0, controller1"),
        (["controller0"], "controller1"),
        (["controller1", "controller0"], "controller1"),
    ],
)
def test_a_failed_redeploy_names_the_nodes_that_were_left_running(plan, roll, left):
    was = failure_summary.before(plan, healthy_cloud(plan), ships_nova=True)
    said = failure_summary.describe("deploy", plan, was, roll)
    assert f"left running on {left}, so" in said
    assert "kerbside-destroy.yml" not in said


def test_what_was_not_seen_is_not_claimed(plan):
    assert "unknown" in failure_summary.describe("account", plan, None)
    was = failure_summary.before(plan, {"controller0": {"error": "no route"}}, ships_nova=True)
    assert "which wasn't seen" in failure_summary.describe("account", plan, was)


@pytest.mark.parametrize(("balancers", "said"), [(True, True), (False, False)])
def test_open_consoles_are_counted_before_a_run_that_may_restart_haproxy(plan, balancers, said):
    cloud = healthy_cloud(plan)
    for node, count in zip(plan.our_nodes, (3, 4), strict=True):
        cloud[node]["sessions"] = count
    warned = found(plan, cloud, replace(DEPLOY, balancers=balancers))[1]
    assert ("7 consoles are open" in warned) == said
