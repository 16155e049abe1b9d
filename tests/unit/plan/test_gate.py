import shlex
from dataclasses import asdict

import pytest

from kayobe_kerbside.plan import gate
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.site import commandline, limits
from kayobe_kerbside.site.kolla.model import Kolla
from tests.support.site import PlainSite

DEPLOY = "overcloud service deploy"
ALL = "checked config nova balancers may_prepare"
CONTROLLERS, HYPERVISORS = {"controller0", "controller1"}, {"compute0", "compute1"}


def command(line, shares_options=True):
    return commandline.parse(shlex.split(line), shares_options)


def due(hook, line, tags="all", skipped="", ours=False, shares_options=True):
    asked = command(line, shares_options)
    delivery = gate.decide(hook, asked, set(tags.split()), set(skipped.split()), ours)
    return " ".join(name for name, holds in asdict(delivery).items() if holds)


@pytest.mark.parametrize(
    ("tags", "skipped", "expected"),
    [
        ("all", "grafana kerbside", ALL),
        ("tagged", "", ALL),
        ("all", "nova-cell haproxy", "checked config may_prepare"),
        ("nova-cell-bootstrap", "", "checked config nova may_prepare"),
        ("nova-api-deploy keystone", "", "checked config may_prepare"),
        ("a-tag-of-next-year", "", "checked config may_prepare"),
        ("glance kayobe-generate-config", "", "may_prepare"),
        ("glance nova", "nova", "may_prepare"),
    ],
)
def test_what_ships_follows_the_tags_that_kolla_gets(tags, skipped, expected):
    assert due("deploy", DEPLOY, tags, skipped) == expected
    assert due("deploy", DEPLOY, tags, skipped, shares_options=False) == ALL
    kollas = f"{DEPLOY} -kt '{tags.replace(' ', ',')}' --kolla-skip '{skipped.replace(' ', ',')}'"
    assert due("deploy", kollas, shares_options=False) == expected


def test_an_unknown_tag_of_the_sites_own_playbook_may_reach_nova():
    assert "nova" in due("deploy", f"{DEPLOY} -kp ours.yml", "hypervisors")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("deploy", ALL),
        ("-l stop -e a=b --skip-hooks pull -ke c=d -vv upgrade", ALL),
        ("migrate-container-engine", ALL),
        ("genconfig", "checked config nova balancers"),
        ("prechecks", "checked"),
        ("'deploy --check'", "checked"),
        ("mariadb-recovery", ""),
        ("deploy --kolla-inventory-filename seed", ""),
    ],
)
def test_a_typed_command_of_kollas_is_checked_unless_it_is_known_to_ship_nothing(words, expected):
    assert due("kolla", f"kolla ansible run {words}", ours=True) == expected


def test_the_installed_kayobe_passes_its_options_on():
    assert commandline.current() == commandline.Command(shares_options=True)


@pytest.mark.parametrize(
    ("folder", "aside"), [("/tmp/a", True), ("/etc//kolla/", False), ("", False)]
)
def test_config_that_is_generated_aside_ships_nowhere(tmp_path, folder, aside):
    delivery = gate.decide("generate", commandline.Command(), {"all"}, set(), ours=True)
    assert gate.only_for_reading(delivery, folder, make(PlainSite(tmp_path))) == aside


def test_a_limit_must_not_hide_a_host_that_gets_the_config(tmp_path):
    plan, old = make(PlainSite(tmp_path)), command(DEPLOY, shares_options=False)
    [problem] = gate.hidden_hosts(
        plan, gate.KollaRunScope(config=True, nova=True), old, {"compute1"}
    )
    assert ("from compute1," in problem.what, "--kolla-limit" in problem.fix) == (True, True)
    assert not list(gate.hidden_hosts(plan, gate.KollaRunScope(config=True), old, {"compute1"}))


@pytest.mark.parametrize(("shares_options", "refusals"), [(False, 1), (True, 0)])
def test_always_cant_be_skipped_where_kolla_would_run_on(shares_options, refusals):
    asked = command(f"{DEPLOY} --skip-tags a,always", shares_options)
    assert len(list(gate.evasions(asked))) == refusals


@pytest.mark.parametrize(
    ("words", "builds", "push"),
    [
        ("", True, False),
        ("--push", True, True),
        ("--pu --no ^nova kerb", True, True),
        ("'^nova- glance' --push -l kerbside", False, True),
    ],
)
def test_the_image_is_built_and_pushed_as_kollas_are(words, builds, push):
    asked = command(f"overcloud container image build {words}")
    assert (asked.builds("kayobe-kerbside"), asked.push) == (builds, push)


@pytest.mark.parametrize(
    ("limit", "surely", "in_doubt"),
    [
        ("nova-conductor", CONTROLLERS, set()),
        ("compute0:loadbalancer", {"compute0", *CONTROLLERS}, set()),
        ("cell1", {"compute1"}, set()),
        ("all:!control", HYPERVISORS, set()),
        ("nova*", CONTROLLERS, set()),
        ("control:compute1:&compute", {"compute1"}, set()),
        ("~compute.,!compute[0]", {"compute1"}, set()),
        ("rack1,localhost", {"compute0"}, set()),
        ("compute:!rack1", {"compute1"}, {"compute0"}),
        ("ranged", HYPERVISORS, set()),
        ("all:!ranged", CONTROLLERS, set()),
        ("compute0,unheard-of", {"compute0"}, {"compute1", *CONTROLLERS}),
    ],
)
def test_a_limit_is_read_with_kollas_groups(tmp_path, limit, surely, in_doubt):
    own = {
        "kolla/inventory/cells": "[cell1:children]\nbig\n[big]\ncompute1 a=b\n[big:vars]\nc=d\n",
        "kolla/inventory/more": "[ranged]\ncompute[0:1]\n",
    }
    site = PlainSite(tmp_path, groups={"rack1": ["compute0"]}, files=own)
    kollas = Kolla(site, []).groups
    assert limits.meant(limit, kollas, site.groups, doubt=False) == surely
    assert limits.meant(limit, kollas, site.groups, doubt=True) == surely | in_doubt


def test_kollas_extra_variables_choose_the_image(tmp_path):
    site = PlainSite(tmp_path)
    site.kolla_extra_vars = lambda: {"openstack_tag": "old"}
    chosen = make(site).cloud
    assert chosen.libvirt_image == "quay.io/openstack.kolla/nova-libvirt:old"
