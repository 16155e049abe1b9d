from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openstack.connection import Connection

from kayobe_kerbside.plan import scheduler
from kayobe_kerbside.pools import changes, consequences, model, refusals, wanted
from kayobe_kerbside.pools.write import Writer
from tests.support.pools import (
    HOSTS,
    LARGE,
    SMALL,
    TRAIT,
    aggregate,
    empty,
    instance,
    made,
    pool,
    serving,
    settings,
)

NAMES = {host: host for host in HOSTS}
IDS = {name: f"id-{name}" for name in ("design", "video")}


def resolve(state, *declared, names=NAMES):
    return wanted.resolve(list(declared), state, names, IDS)


def steps(state, *declared, **more):
    return [change.words for change in changes.decide(resolve(state, *declared, **more), state)]


def harms(state, instances, *declared):
    return list(refusals.harms(resolve(state, *declared), state, instances))


def follows(state, instances, *declared):
    return "\n".join(consequences.of(resolve(state, *declared)[0], state, instances))


def test_a_project_is_confined_only_once_it_has_hosts_and_flavors():
    assert steps(empty(), pool(projects=["design", "video"])) == [
        "create the aggregate",
        f"make the aggregate require {TRAIT}",
        f"create the trait {TRAIT}",
        "create the flavor studio.large",
        "give compute1 the trait",
        "add compute1 to the aggregate",
        "add compute1 to Placement's aggregate",
        "open studio.large to design",
        "open studio.large to video",
        "reserve the hosts for design, video",
    ]


def test_removal_lets_the_project_go_first_and_deletes_the_aggregate_last():
    assert steps(made()) == [
        "reserve the hosts for no project",
        "delete the flavor studio.large",
        "take the trait from compute1",
        "take compute1 out of the aggregate",
        "take compute1 out of Placement's aggregate",
        f"delete the trait {TRAIT}",
        "delete the aggregate",
    ]


some_hosts = st.sets(st.sampled_from(HOSTS), min_size=1)
some_projects = st.sets(st.sampled_from(sorted(IDS)))


@given(some_hosts, some_projects, some_hosts, some_projects)
def test_there_is_work_exactly_where_the_cloud_differs(hosts, projects, new_hosts, new_projects):
    state = made(hosts=hosts, projects=[IDS[name] for name in projects])
    work = steps(state, pool(hosts=new_hosts, projects=new_projects))
    assert bool(work) == ((hosts, projects) != (new_hosts, new_projects))
    assert all(host in hosts ^ new_hosts for host in HOSTS if host in " ".join(work))


def test_what_the_site_made_is_left_alone():
    theirs = aggregate("kerbside-pool-old", ["compute0"], {"filter_tenant_id": "id-video"})
    state = made(theirs)
    state.aggregates[0].metadata["ssd"] = "true"
    state.with_trait["CUSTOM_KERBSIDE_POOL_OLD"] = {"rp-compute0"}
    assert steps(state, pool()) == []


def test_each_project_has_a_key_and_no_other_key_stays():
    state = made(projects=["id-gone"])
    keys = changes.decide(resolve(state, pool()), state)[-1].make.keywords["metadata"]
    assert keys == {"filter_tenant_id_id-gone": None, "filter_tenant_id_id-design": "id-design"}


def test_a_run_that_was_cut_off_is_finished():
    blank = aggregate("kerbside-pool-studio")
    state = replace(empty(blank), members={blank.uuid: set()})
    assert steps(state, pool()) == steps(empty(), pool())[1:]
    assert steps(state) == ["delete the aggregate"]


def test_drift_in_placement_is_mended():
    state = made()
    state.members["uuid-kerbside-pool-studio"] = {"rp-compute0"}
    state.with_trait[TRAIT].add("stray")
    assert steps(state, pool()) == [
        "add compute1 to Placement's aggregate",
        "take the trait from the provider stray",
        "take compute0 out of Placement's aggregate",
    ]


def test_a_host_that_was_not_matched_stays_in_its_pool():
    state = made(hosts=["compute1", "compute2"])
    declared = pool(hosts=["desk"])
    work = steps(state, declared, names={"compute2": "compute2"})
    assert work
    assert all("compute2" in step for step in work)


def test_a_flavor_is_replaced_only_while_nothing_uses_it():
    bigger = pool(ram=16384)
    assert steps(made(), bigger) == [
        "delete the flavor studio.large, which differs",
        "create the flavor studio.large",
        "open studio.large to design",
    ]
    assert not harms(made(), [instance(flavor=SMALL)], bigger)
    [problem] = harms(made(), [instance()], bigger)
    assert "studio.large would change, unseen by vm-1" in problem.what


def test_removing_a_pool_is_refused_with_the_resize_for_each_instance():
    instances = [instance(), instance(id="vm-2", host=""), instance(id="vm-3", flavor=SMALL)]
    first, second = harms(made(), instances)
    assert "take id-design out of its projects" in first.fix
    assert first.fix.endswith("openstack server resize --flavor m1.big vm-1")
    assert second.fix.endswith("vm-2")


def test_the_way_out_is_open():
    """While its project is confined, an instance can't be resized to a public flavor."""
    assert not harms(made(), [instance()], pool(projects=[]))
    [problem] = harms(made(projects=[]), [instance()])
    assert "out of its projects" not in problem.fix


def test_an_instance_is_sent_to_its_projects_other_pool():
    other = pool("lab", hosts=["compute2"], flavor="lab large")
    [problem] = harms(made(), [instance()], other)
    assert problem.fix.endswith("--flavor 'lab large' vm-1")


@pytest.mark.parametrize(
    ("kept", "host", "refused"),
    [(HOSTS[:1], "compute0", True), (HOSTS[:1], "compute1", False), (HOSTS[:2], "compute0", False)],
)
def test_removing_a_host_must_leave_each_instance_somewhere_to_go(kept, host, refused):
    assert bool(harms(made(hosts=HOSTS), [instance(host=host)], pool(hosts=kept))) == refused


def test_nothing_changes_while_a_cell_is_down():
    [problem] = harms(empty(), [instance(flavor=None)], pool())
    assert "a cell doesn't answer" in problem.what


@pytest.mark.parametrize(
    ("state", "declared", "words"),
    [
        (empty(), pool(flavor="M1.small"), "a flavor m1.small that the mixin didn't make"),
        (empty(), pool(hosts=["new"]), "Nova has no hypervisor for new"),
        (empty(aggregate("kerbside-pool-studio", ["compute0"])), pool(), "didn't make it"),
        (
            made(aggregate(hosts=["compute1"], metadata={"filter_tenant_id": "id-design, x"})),
            pool(),
            "it would let x onto compute1",
        ),
    ],
)
def test_what_is_in_a_pools_way_is_named(state, declared, words):
    [problem] = refusals.in_the_way(resolve(state, declared)[0], state)
    assert words in problem.what


@pytest.mark.parametrize(
    ("metadata", "woken_by"),
    [
        ({"filter_tenant_id2": "x"}, [scheduler.CONFINE, scheduler.FILTERS]),
        ({"trait:CUSTOM_GPU": "required"}, [scheduler.ISOLATE]),
        ({"trait:CUSTOM_GPU": "forbidden"}, []),
        ({"ssd": "true"}, []),
    ],
)
def test_only_the_sites_keys_that_would_wake_are_named(metadata, woken_by):
    aggregates = made(aggregate(metadata=metadata)).aggregates
    for option in scheduler.OPTIONS:
        named = [
            next(iter(metadata)) in p.what for p in refusals.dormant_keys(aggregates, [option])
        ]
        assert named == [True] * (option in woken_by)


def test_what_follows_from_a_new_pool_is_shown():
    instances = [
        instance("id-other", "compute1", SMALL, id="lodger"),
        instance("id-design", "compute0", SMALL, id="away"),
        instance("id-other", "compute0", SMALL, id="bystander"),
    ]
    lodger, away, flavors = follows(empty(), instances, pool()).splitlines()
    assert lodger.startswith("Other projects' instances stay")
    assert "lodger" in lodger
    assert "elsewhere can't migrate until resized to its flavors: away" in away
    assert "For design, flavors that are not a pool's, such as m1.small, m1.big, will" in flavors
    assert follows(made(), [instance()], pool()) == ""


@pytest.mark.parametrize(
    ("state", "declared", "words"),
    [
        (made(), pool(projects=[]), "not in the pool can't migrate until resized: vm-1"),
        (made(), pool(hosts=["compute2"]), "stay on other hosts until they are migrated: vm-1"),
        (made(), pool(flavor="studio.v2"), "a flavor that is deleted: vm-1"),
        (
            made(aggregate(hosts=["compute1"], metadata={"trait:CUSTOM_GPU": "required"})),
            pool(),
            "studio.large will not schedule on compute1",
        ),
        (made(aggregate(metadata={"filter_tenant_id": "id-design"})), pool(), "can still use"),
    ],
)
def test_what_follows_from_an_edit_is_shown(state, declared, words):
    assert words in follows(state, [instance()], declared)


def test_the_sites_flavors_that_need_a_removed_pool_are_named():
    state = made()
    state.flavors.append(model.Flavor("g", replace(LARGE, name="gpu"), False, "", set()))
    assert follows(state, []).endswith("will stop scheduling: gpu")


def test_a_trait_that_arrives_during_our_write_is_kept():
    provider = {"traits": ["HW_OLD"], "resource_provider_generation": 1}

    def put(_, body):
        if provider["resource_provider_generation"] == 1:
            provider.update(traits=["HW_NEW", "HW_OLD"], resource_provider_generation=2)
        if body["resource_provider_generation"] != provider["resource_provider_generation"]:
            return 409, {}
        provider.update(body)
        return provider

    path = "/placement/resource_providers/rp/traits"
    with serving({f"GET {path}": provider, f"PUT {path}": put}) as (url, _):
        Writer(Connection(**settings(url)), empty()).set_provider_trait("studio", "rp", True)
    assert provider["traits"] == [TRAIT, "HW_NEW", "HW_OLD"]
