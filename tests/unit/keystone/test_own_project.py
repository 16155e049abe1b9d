"""Which project the nodes log in to, and when the old ones may be left."""

import json

import pytest
import yaml

from kayobe_kerbside.keystone.checks import mistaken_group
from kayobe_kerbside.nodes import config, old_projects
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.site.store import SECRETS, Store
from tests.support.site import PlainSite

INI, SOURCES = "kolla/config/kerbside/kerbside.ini", "kolla/config/kerbside/sources.yaml"
OWN = "kayobe-kerbside"
OTHER_CLOUD = (
    "{source: far, type: openstack, url: u, username: kerbside, project_name: service,"
    " user_domain_id: default, project_domain_id: default, password: %s}"
)


def ini(*lines):
    return {INI: "\n".join(["[kerbside]", *(f"keystone_{line}" for line in lines)])}


@pytest.mark.parametrize(
    ("files", "account", "source", "login", "needs"),
    [
        ({}, OWN, OWN, OWN, []),
        (ini("service_auth_project = service"), "service", OWN, OWN, ["service"]),
        ({SOURCES: "- project_name: Service"}, OWN, "Service", OWN, ["service"]),
        (ini("service_auth_user = theirs"), "service", OWN, OWN, []),
        (ini("service_auth_user = theirs", "service_auth_project = p"), "p", OWN, OWN, []),
        ({SOURCES: "- username: theirs"}, OWN, "service", OWN, []),
        ({SOURCES: "- {username: theirs, project_name: p}"}, OWN, "p", OWN, []),
        ({SOURCES: OTHER_CLOUD % "another"}, OWN, OWN, OWN, []),
        ({SOURCES: OTHER_CLOUD % "secret"}, OWN, OWN, OWN, ["service"]),
        (ini("access_group = theirs"), OWN, OWN, "", ["admin"]),
        (ini("auth_url = http://same"), OWN, OWN, OWN, []),
        (ini("auth_url = http://far", "service_auth_password = x"), "service", OWN, "", ["admin"]),
    ],
)
def test_a_sites_override_keeps_the_project_that_it_relies_on(
    tmp_path, files, account, source, login, needs
):
    site, secrets = PlainSite(tmp_path, files=files), dict.fromkeys(SECRETS, "secret")
    made = config.render(site, make(site), Store(site), "controller0", secrets, None)
    assert f"\nkeystone_service_auth_project = {account}\n" in made["kerbside.ini"]
    assert yaml.safe_load(made["sources.yaml"])[0]["project_name"] == source
    assert json.loads(made["runtime.json"])["login_project"] == login
    assert old_projects.named_in(made, "kerbside", "secret") == needs


@pytest.mark.parametrize(
    ("found", "left_out", "why"),
    [
        ({}, "", ""),
        ({"compute0": None, "controller0": ["admin"]}, "", ""),
        ({"controller1": ["service"]}, "", "Kerbside on controller1 has a restart pending"),
        ({"compute1": ["service"]}, "", "Kerbside on compute1 has a restart pending"),
        ({"controller1": None}, "", "controller1 is unreachable"),
        ({}, "controller1", "the run leaves out controller1"),
        ({}, "compute0", "the run leaves out compute0"),
    ],
)
def test_an_old_grant_stays_while_any_host_may_need_it(tmp_path, found, left_out, why):
    plan = make(PlainSite(tmp_path))
    needs = {host: [] for host in plan.hosts if host != left_out} | found
    assert old_projects.why_kept(plan, needs, "service").partition(",")[0] == why


@pytest.mark.parametrize(
    ("domains", "more", "said"),
    [
        (["default"], {"truncated": True}, None),
        (["theirs", "default"], {}, None),
        ([], {}, None),
        (["default", "theirs"], {}, "takes the group kerbside of the domain theirs"),
        ([], {"truncated": True}, "list_limit hides the group kerbside"),
    ],
)
def test_the_group_that_an_unwrapped_kerbside_takes_is_named(domains, more, said):
    groups = [{"name": "kerbside", "domain_id": domain} for domain in domains]
    verdict = mistaken_group({"groups": groups, "links": {}} | more, ["kerbside"])
    assert said in verdict.summary if said else verdict is None
