from contextlib import nullcontext
from dataclasses import replace

import pytest

from kayobe_kerbside.common.declaration import digests
from kayobe_kerbside.nodes import rollout
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.problems import Refused
from tests.support.site import PlainSite, healthy_cloud

A, B, C = NODES = ["controller0", "controller1", "controller2"]
CURRENT = {
    "running": True,
    "healthy": True,
    "pending_restart": [],
    "new_identity": [],
    "other_schema": False,
    "drained": False,
    "new_options": [],
}
CHANGED = CURRENT | {"pending_restart": ["kerbside.ini"]}
BROKEN = CURRENT | {"healthy": False}
NEW = BROKEN | {"running": False}
DOWN = {"error": "no route"}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return make(PlainSite(tmp_path_factory.mktemp("site"), controllers=3))


def on(plan, *nodes, restart=True):
    groups = replace(plan.groups, nodes=list(nodes))
    return replace(plan, groups=groups, settings=replace(plan.settings, restart=restart))


def turns(decided):
    return [(turn.node, turn.drain, turn.settle) for turn in decided.turns]


def test_an_unchanged_cloud_is_left_alone(plan):
    staged = dict.fromkeys(NODES, CURRENT)
    assert rollout.decide(plan, healthy_cloud(plan), staged) == rollout.Rollout()


def test_a_first_deploy_makes_the_database_once_and_waits_for_nothing(plan):
    decided = rollout.decide(plan, healthy_cloud(plan), dict.fromkeys(NODES, NEW))
    assert turns(decided) == [(node, False, False) for node in NODES]
    assert decided.database_from == [A]


@pytest.mark.parametrize(("restart", "migrates"), [(True, [A]), (False, [])])
def test_a_schema_that_is_behind_is_migrated_with_no_restart(plan, restart, migrates):
    staged = dict.fromkeys(NODES, CURRENT | {"other_schema": True})
    decided = rollout.decide(on(plan, *NODES, restart=restart), healthy_cloud(plan), staged)
    assert decided == rollout.Rollout(database_from=migrates)


def test_a_broken_node_goes_first_and_each_is_back_before_the_next_drains(plan):
    decided = rollout.decide(plan, healthy_cloud(plan), {A: CHANGED, B: CHANGED, C: BROKEN})
    assert turns(decided) == [(C, False, True), (A, True, True), (B, True, False)]


def test_a_node_that_is_down_is_reported_and_cannot_take_anothers_users(plan):
    forced = replace(plan, settings=replace(plan.settings, restart_force=True))
    decided = rollout.decide(forced, healthy_cloud(plan) | {B: DOWN, C: DOWN}, {A: CHANGED})
    assert (turns(decided), decided.retire) == ([(A, False, False)], [])
    assert f"{B}, {C} is left as it is" in decided.warnings[0]


def test_a_node_outside_the_limit_counts_only_if_it_was_seen_to_serve(plan):
    cloud = {A: healthy_cloud(plan)[A]}
    assert turns(rollout.decide(plan, cloud, {A: CHANGED}, [C])) == [(A, True, False)]
    with pytest.raises(Refused, match=f"{A} needs a restart.*down or drained on {B}, {C}"):
        rollout.decide(plan, cloud, {A: CHANGED})


def test_a_stopped_engine_is_named_before_any_node_changes(plan):
    cloud = healthy_cloud(plan)
    cloud[B]["survey"]["engine_fault"] = "no socket"
    with pytest.raises(Refused, match=f"{B}: .*docker fails"):
        rollout.decide(plan, cloud, {A: CHANGED, B: NEW})


def test_a_site_with_one_node_can_roll(plan):
    decided = rollout.decide(on(plan, A), {A: healthy_cloud(plan)[A]}, {A: CHANGED})
    assert turns(decided) == [(A, False, False)]


def test_without_restart_nothing_that_runs_is_touched(plan):
    staged = {A: CHANGED, B: NEW}
    decided = rollout.decide(on(plan, A, B, restart=False), healthy_cloud(plan), staged)
    assert (turns(decided), decided.database_from, decided.retire) == ([(B, False, False)], [], [])
    assert decided.warnings == [
        f"A restart is pending on {A}, for kerbside.ini",
        f"Kerbside stays on {C} for now, because kerbside_restart is false",
    ]


def test_a_former_node_is_retired_once_its_successor_serves(plan):
    decided = rollout.decide(on(plan, A), healthy_cloud(plan), {A: NEW})
    assert (turns(decided), decided.retire) == ([(A, False, True)], [B, C])
    assert decided.sources_to == [B, C]


def test_the_last_nodes_stay_while_their_successor_is_down(plan):
    with pytest.raises(Refused, match=f"{A}: no node could be reached"):
        rollout.decide(on(plan, A), healthy_cloud(plan) | {A: DOWN}, {})


@pytest.mark.parametrize("mode", ["managed", "external", "kolla"])
def test_a_limit_of_hosts_that_are_all_down_is_no_success(plan, mode):
    plan = replace(plan, settings=replace(plan.settings, mode=mode))
    with pytest.raises(Refused, match="compute0: no node could be reached"):
        rollout.decide(plan, {"compute0": DOWN}, {})


def test_someone_elses_kerbside_is_not_retired(plan):
    cloud = healthy_cloud(plan)
    cloud[C]["survey"]["staged"] = False
    for container in cloud[C]["survey"]["containers"].values():
        container["ours"] = False
    assert rollout.decide(on(plan, A), cloud, {A: CURRENT}).retire == [B]


def test_a_new_ca_across_nodes_is_announced(plan):
    staged = {A: CHANGED | {"new_identity": ["CA", "seed"]}}
    [warning] = rollout.decide(plan, healthy_cloud(plan), staged, [B]).warnings
    assert warning.startswith("The CA of Kerbside's certificate changes")
    assert rollout.decide(on(plan, A), healthy_cloud(plan), staged).warnings == []


def test_a_drained_node_is_updated_and_takes_nobodys_users(plan):
    cloud, drained = healthy_cloud(plan), CHANGED | {"drained": True}
    decided = rollout.decide(plan, cloud, {A: drained, B: CHANGED, C: CURRENT})
    assert turns(decided) == [(A, False, True), (B, True, False)]
    with pytest.raises(Refused, match=f"{B} needs a restart"):
        rollout.decide(plan, cloud, {A: drained, B: CHANGED, C: drained})


@pytest.mark.parametrize(
    ("host", "port", "reachable", "is_refused"),
    [
        ("typo", 5898, ["door"], True),
        ("door", 1, ["door"], True),
        ("other", 5898, ["door", "other"], False),
        ("other", 5898, [], False),
        ("door", 5898, ["door"], False),
    ],
)
def test_a_way_in_that_leads_nowhere_is_refused_by_one_who_reaches_the_usual(
    plan, host, port, reachable, is_refused
):
    def reach(targets):
        return ["open" if name in reachable and port > 1 else "refused" for name, port in targets]

    plan = replace(plan, door=replace(plan.door, host="door"))
    options = dict(zip(rollout.WAY_IN, (host, str(port), "5899"), strict=True))
    with pytest.raises(Refused, match=f"port {port} of {host}") if is_refused else nullcontext():
        rollout.refuse_dead_end(plan, A, options, reach)


@pytest.mark.parametrize(
    ("said", "migrating", "declarer"),
    [
        (["same", None], ["b"], []),
        (["same", "older"], [], ["b"]),
        (["older", None], ["b"], ["b"]),
        ([None, None], ["a"], ["a"]),
        ([None, None], [], []),
    ],
)
def test_profiles_are_stored_when_they_differ_and_only_where_the_schema_has_room(
    said, migrating, declarer
):
    wanted = {"profile": {"*": "{}"}}
    known = {"same": digests(wanted), "older": digests({}), None: {}}
    staged = {name: {"declared": known[each]} for name, each in zip("ab", said, strict=True)}
    assert rollout.declarer(rollout.Rollout(database_from=migrating), staged, wanted) == declarer
