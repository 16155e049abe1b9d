import re

import pytest

from kayobe_kerbside.common.profile import Profile
from kayobe_kerbside.plan.make import make
from tests.support.site import PlainSite

POOL = {"name": "a", "hosts": "compute0", "flavors": {"name": "f", "vcpus": 1, "ram": 1, "disk": 1}}


@pytest.fixture
def plan_for(tmp_path):
    return lambda **site: make(PlainSite(tmp_path, **site))


def test_a_profile_as_it_is_typed_means_what_a_clean_one_does(plan_for):
    clean = [
        {"name": "p", "projects": ["a", "b"], "usb": False, "owner_only": True, "max_hours": 8}
    ]
    typed = {"name": " p", "projects": "a, b", "usb": "No", "owner_only": "yes", "max_hours": "8"}
    [found] = plan_for(kerbside_profiles=typed).profiles
    assert [found] == plan_for(kerbside_profiles=clean).profiles
    assert found.profile == Profile("p", usb=False, owner_only=True, max_hours=8)


@pytest.mark.parametrize(
    ("profiles", "said"),
    [
        (
            [{"name": "p", "clipbaord_out": False}],
            r"clipbaord_out: there is no such key.*clipboard_out",
        ),
        ([{"name": "p", "files": None}], r"\[0\].files: it is None"),
        ([{"name": "p", "files": "never"}], "true or false"),
        ([{"name": "p", "idle_minutes": "30m"}], "idle_minutes: it is '30m'"),
        ([{"name": "p", "projects": []}], "leave it out to make this the default"),
        ([{"projects": "a"}], "name: it is missing"),
        (["sensitive"], "make it a mapping"),
        ([{"name": "p"}, {"name": "q"}], "p and q have no projects"),
        (
            [{"name": "p", "projects": "a"}, {"name": "P", "projects": "b"}],
            "two profiles are called p",
        ),
        (
            [{"name": "p", "projects": "a"}, {"name": "q", "projects": "A"}],
            "project a is in the profiles p and q",
        ),
        ([{"name": f"p{n}", "projects": n} for n in range(33)], "at most 32"),
    ],
)
def test_a_bad_profile_is_refused_by_name(tmp_path, profiles, said):
    [problem] = make(PlainSite(tmp_path, kerbside_profiles=profiles)).errors
    assert re.search(said, str(problem))


@pytest.mark.parametrize(
    ("variables", "kollas", "rules", "said"),
    [
        ({}, "nova_spice_html5: true", {"usb": False}, "SPICE proxy for browsers"),
        ({}, "nova_spice_html5: true", {}, None),
        ({}, "enable_nova_serialconsole_proxy: true", {"idle_minutes": 9}, "serial proxy"),
        (
            {"kerbside_mode": "external", "kerbside_public_url": "https://k.test"},
            "",
            {},
            "nothing enforces",
        ),
    ],
)
def test_a_way_round_a_profile_is_refused(tmp_path, variables, kollas, rules, said):
    files, profiles = {"kolla/globals.yml": kollas}, [{"name": "p", **rules}]
    errors = make(PlainSite(tmp_path, files=files, kerbside_profiles=profiles, **variables)).errors
    assert [said in problem.what for problem in errors] == [True] * bool(said)


@pytest.mark.parametrize(
    ("novnc", "profiles", "hosts"),
    [
        (True, [{"name": "p", "projects": "Genomics", "usb": False}], ["compute0"]),
        (True, [{"name": "p", "usb": False}], ["compute0"]),
        (True, [{"name": "p", "usb": False}, {"name": "open", "projects": "genomics"}], []),
        (True, [{"name": "p", "projects": "other", "usb": False}], []),
        (False, [{"name": "p", "usb": False}], []),
    ],
)
def test_a_pool_that_holds_a_restricted_project_has_no_vnc(plan_for, novnc, profiles, hosts):
    pools = [POOL | {"projects": "genomics"}]
    plan = plan_for(kerbside_keep_novnc=novnc, kerbside_pools=pools, kerbside_profiles=profiles)
    assert plan.nova.without_vnc == hosts
