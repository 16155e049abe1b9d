import msgspec
import pytest

from kayobe_kerbside.plan import hosts, pools, settings
from kayobe_kerbside.plan.scheduler import FILTER, NOVAS_FILTERS
from kayobe_kerbside.site import overrides
from kayobe_kerbside.site.kolla.model import Kolla
from tests.support.site import ENVIRONMENT, PlainSite

FLAVOR = {"name": "studio.large", "vcpus": 4, "ram": 8192, "disk": 40}
STUDIO = {"name": "studio", "hosts": ["compute1"], "projects": ["design"], "flavors": [FLAVOR]}
BOTH_ON = {
    "limit_tenants_to_placement_aggregate": "true",
    "enable_isolated_aggregate_filtering": "true",
}
BASE, LATER = "kolla/config", f"{ENVIRONMENT}/kolla/config"


@pytest.fixture
def plan(tmp_path):
    def make(declared=STUDIO, **more):
        site, problems = PlainSite(tmp_path, kerbside_pools=declared, **more), []
        kolla = Kolla(site, problems)
        groups = hosts.groups(site, settings.read(site, problems), kolla)
        made = pools.plan(site, kolla, groups, overrides.for_nova(site), problems)
        return made, "\n".join(map(str, problems))

    return make


def filters(names):
    return f"[filter_scheduler]\nenabled_filters = {names}\n"


@pytest.mark.parametrize("nothing", [[], None, ""])
def test_with_no_pool_the_scheduler_is_left_alone(plan, nothing):
    files = {f"{LATER}/nova/nova-scheduler.conf": filters("Mine")}
    assert plan(nothing, files=files) == (pools.Pools([], {}), "")


def test_a_pool_sets_both_options_and_adds_the_filter(plan):
    made, problems = plan([STUDIO])
    flavor = pools.DeclaredFlavor("studio.large", 4, 8192, 40, {})
    assert made.declared == [pools.Pool("studio", ["compute1"], ["design"], [flavor])]
    wanted = {"enabled_filters": f"{NOVAS_FILTERS},{FILTER}"}
    assert (made.scheduler, problems) == ({"scheduler": BOTH_ON, "filter_scheduler": wanted}, "")
    assert msgspec.json.decode(msgspec.json.encode(made), type=pools.Pools) == made


def test_loose_input_gives_the_same_pool(plan):
    clean = FLAVOR | {"extra_specs": {"hw:boot_menu": "true", "hw:cpu_cores": "2"}}
    loose = FLAVOR | {"ram": " 8192", "extra_specs": {"hw:boot_menu": True, "hw:cpu_cores": 2}}
    typed = STUDIO | {"hosts": "desks, compute1", "projects": "design", "flavors": loose}
    assert plan(typed, groups={"desks": ["compute1"]}) == plan([STUDIO | {"flavors": [clean]}])


def test_a_pool_that_is_being_emptied_has_no_project(plan):
    made, problems = plan(STUDIO | {"projects": []})
    assert (made.declared[0].projects, problems) == ([], "")


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ("studio", "kerbside_pools[0]: it is 'studio'"),
        (STUDIO | {"name": "a b"}, "kerbside_pools[0].name: it is 'a b'"),
        (STUDIO | {"flavours": []}, "did you mean flavors?"),
        (STUDIO | {"hosts": []}, "one or more inventory hosts"),
        (STUDIO | {"hosts": ["compute11"]}, "did you mean compute1?"),
        (STUDIO | {"hosts": ["controllers"]}, "controller0, controller1 is not a hypervisor"),
        (STUDIO | {"projects": None}, "or to [] for a pool"),
        (STUDIO | {"flavors": []}, "one or more flavors"),
        (STUDIO | {"flavors": [FLAVOR | {"ram": "8G"}]}, "flavors[0].ram: it is '8G'"),
        (STUDIO | {"flavors": [FLAVOR | {"extra_specs": ["a"]}]}, "a mapping of names"),
        (STUDIO | {"flavors": [FLAVOR | {"extra_specs": {"a/b": 1}}]}, "names of letters"),
        (
            STUDIO | {"flavors": [FLAVOR | {"extra_specs": {"trait:CUSTOM_KERBSIDE_POOL_X": "a"}}]},
            "no pool's trait",
        ),
        ([STUDIO, STUDIO | {"name": "Studio"}], "studio and Studio would share a trait"),
        ([STUDIO, STUDIO | {"name": "lab"}], "compute1 is in the pools studio and lab"),
        (STUDIO | {"flavors": [FLAVOR, FLAVOR | {"name": "Studio.Large"}]}, "two flavors"),
    ],
)
def test_a_bad_declaration_is_named(plan, declared, words):
    assert words in plan(declared)[1]


def test_every_problem_is_listed_at_once(plan):
    problems = plan([{"hosts": "nowhere", "flavors": [{"name": "f"}]}, 7])[1]
    assert len(problems.splitlines()) == 7


def test_a_pools_host_must_have_spice(plan):
    assert "compute1 has no SPICE" in plan(groups={"kerbside-hypervisors": ["compute0"]})[1]


@pytest.mark.parametrize(
    ("files", "written"),
    [
        ({"kolla/globals.yml": "enable_blazar: yes"}, f"{NOVAS_FILTERS},BlazarFilter,{FILTER}"),
        ({f"{LATER}/nova.conf": filters("A, B").replace("\n", "\r\n")}, f"A,B,{FILTER}"),
        ({f"{BASE}/nova.conf": filters("A"), f"{LATER}/nova.conf": filters("B")}, f"B,{FILTER}"),
        (
            {f"{BASE}/nova/nova-scheduler.conf": filters("A"), f"{LATER}/nova.conf": filters("B")},
            f"A,{FILTER}",
        ),
        ({f"{LATER}/nova/nova-api.conf": filters("A")}, f"{NOVAS_FILTERS},{FILTER}"),
        ({f"{LATER}/nova/controller0/nova.conf": filters(FILTER)}, f"{NOVAS_FILTERS},{FILTER}"),
        ({f"{LATER}/nova/nova-scheduler.conf": filters(f"A,{FILTER}")}, None),
        ({f"{LATER}/nova.conf": filters(f"{{{{ '{{{{ mine }}}}' }}}},{FILTER}")}, None),
    ],
)
def test_the_filter_joins_those_that_the_site_really_has(plan, files, written):
    made, problems = plan(files=files)
    assert made.scheduler.get("filter_scheduler", {}).get("enabled_filters") == written
    assert not problems


@pytest.mark.parametrize("typed", ["A,\n    B", "A\r\n\t,B", "\n  A,\n  B,", '"A, B"'])
def test_a_list_of_filters_is_kept_whole_however_it_is_laid_out(plan, typed):
    made, _ = plan(files={f"{BASE}/nova.conf": filters(typed)})
    wanted = "A,B,AggregateMultiTenancyIsolation"
    assert made.scheduler["filter_scheduler"] == {"enabled_filters": wanted}


def test_an_option_that_the_site_has_on_is_not_written_again(plan):
    text = "[scheduler]\nlimit_tenants_to_placement_aggregate = True\n"
    made, _ = plan(files={f"{BASE}/nova.conf": text})
    assert list(made.scheduler["scheduler"]) == ["enable_isolated_aggregate_filtering"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("nova/nova-scheduler.conf", filters("A"), "this file beats the mixin's"),
        ("nova/controller1/nova.conf", filters("A"), "this file beats the mixin's"),
        ("nova.conf", filters("{{ '{{ mine }}' }}"), "only Kolla can work it out"),
        ("nova.conf", "[filter_scheduler]\navailable_filters = my.Filter", "could not load"),
        ("nova.conf", "[scheduler]\nenable_isolated_aggregate_filtering = no", "pools need it"),
        ("nova.conf", "[scheduler]\nplacement_aggregate_required_for_tenants = on", "would wake"),
    ],
)
def test_a_file_that_stands_against_pools_is_named(plan, name, text, words):
    [problem] = plan(files={f"{LATER}/{name}": text})[1].splitlines()
    assert problem.startswith(f"{LATER}/{name}: ")
    assert words in problem
