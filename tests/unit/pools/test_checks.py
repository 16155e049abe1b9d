from contextlib import contextmanager

import pytest
from openstack.connection import Connection

from kayobe_kerbside.plan import scheduler
from kayobe_kerbside.plan.make import checked, make
from kayobe_kerbside.pools import checks
from kayobe_kerbside.pools.read import DESCRIPTION
from kayobe_kerbside.report.model import Report
from tests.support.pools import HOSTS, NEEDS, TRAIT, aggregate, made, serving, settings
from tests.support.site import PlainSite, healthy_cloud

FLAVOR = {"name": "studio.large", "vcpus": 4, "ram": 8192, "disk": 40}
STUDIO = {"name": "studio", "hosts": ["compute1"], "projects": ["design"], "flavors": [FLAVOR]}
ON = {scheduler.CONFINE: "true", scheduler.ISOLATE: "True", scheduler.FILTERS: scheduler.FILTER}
OURS = made().aggregates[0]


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return checked(make(PlainSite(tmp_path_factory.mktemp("site"), kerbside_pools=[STUDIO])))


def seen(plan, generated=ON, running=ON):
    cloud = healthy_cloud(plan)
    layers = {"generated": generated, "running": running}
    cloud["controller0"]["survey"]["nova"]["nova-scheduler"] = layers
    return cloud


@contextmanager
def admin(aggregates=(OURS,), member_of="compute1", required="compute1", domain=""):
    """The keywords are Placement's hosts: in the aggregate, and with the trait."""

    def providers(query, _):
        host = member_of if "member_of" in query else required
        return {"resource_providers": [{"uuid": f"rp-{host}"}]}

    flavor = FLAVOR | {"id": "f", "description": f"{DESCRIPTION}studio", "extra_specs": NEEDS}
    nodes = [
        {"id": f"rp-{host}", "hypervisor_type": "QEMU", "service": {"host": host + domain}}
        for host in HOSTS
    ]
    routes = {
        "GET /keystone/v3/projects/design": {"project": {"id": "id-design"}},
        "GET /nova/v2.1/os-aggregates": {
            "aggregates": [
                vars(each) | {"hosts": [host + domain for host in each.hosts]}
                for each in aggregates
            ]
        },
        "GET /nova/v2.1/os-hypervisors/detail": {"hypervisors": nodes},
        "GET /nova/v2.1/flavors/detail": {
            "flavors": [flavor | {"os-flavor-access:is_public": False}] if aggregates else []
        },
        "GET /nova/v2.1/flavors/f/os-flavor-access": {
            "flavor_access": [{"tenant_id": "id-design"}]
        },
        "GET /placement/traits": {"traits": [TRAIT]},
        "GET /placement/resource_providers": providers,
    }
    with serving(routes) as (url, _):
        yield Connection(**settings(url))


def statuses(plan, cloud, **api):
    report = Report()
    with admin(**api) as connection:
        checks.check_pools(report, plan, cloud, connection)
    return " ".join(check.status for check in report.checks), report.checks


@pytest.mark.parametrize(
    ("api", "expected"),
    [
        ({}, "pass pass pass"),
        ({"member_of": "compute0"}, "pass fail skip"),
        ({"required": "compute0"}, "pass pass fail"),
        ({"aggregates": []}, "pass pass warn"),
    ],
)
def test_the_scheduler_placement_and_drift_are_checked(plan, api, expected):
    assert statuses(plan, seen(plan), **api)[0] == expected


@pytest.mark.parametrize("layers", [{"running": {}}, {"generated": {}}])
def test_a_scheduler_without_the_settings_fails_with_the_command(plan, layers):
    first, *_ = statuses(plan, seen(plan, **layers))[1]
    assert (first.status, first.host) == ("fail", "controller0")
    assert first.fix == "Run kayobe overcloud service reconfigure --tags nova"


def test_a_host_that_was_not_seen_goes_by_its_inventory_name(plan):
    cloud = {"compute0": seen(plan)["compute0"], "compute1": {"error": "timed out"}}
    assert statuses(plan, cloud, domain=".example.com")[0] == "skip pass pass"


def test_with_no_pool_only_one_that_is_left_behind_is_reported(tmp_path):
    plan = make(PlainSite(tmp_path))
    assert statuses(plan, seen(plan), aggregates=[])[0] == ""
    assert statuses(plan, seen(plan))[0] == "pass warn"


def test_keys_are_refused_only_while_they_are_asleep(plan):
    with admin([OURS, aggregate("gpu", metadata={"trait:CUSTOM_GPU": "required"})]) as connection:
        [problem] = checks.precheck(plan, seen(plan, {}, {}), connection)
        assert not checks.precheck(plan, seen(plan), connection)
    assert problem.where == "the aggregate gpu"


def test_a_pools_host_that_runs_without_spice_is_named(plan):
    cloud = seen(plan)
    for host in ("compute0", "compute1"):
        cloud[host]["survey"]["nova"]["nova-compute"]["running"] = {}
    assert [problem.where for problem in checks.without_spice(plan, cloud)] == ["compute1"]


def test_each_pool_within_reach_gets_a_canary(plan):
    assert checks.canary_groups(plan, {"compute0": "a", "compute1": "b"}) == [{"compute1": "b"}]
    assert checks.canary_groups(plan, {"compute0": "a"}) == []
