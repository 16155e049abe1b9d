import pytest

from kayobe_kerbside import destroy
from kayobe_kerbside.plan.make import make
from tests.support.site import PlainSite, bare_cloud, healthy_cloud


@pytest.mark.parametrize(
    ("cloud", "answers", "is_gone", "said"),
    [
        (bare_cloud, {"controller0": False}, True, "Kolla's containers are gone"),
        (healthy_cloud, {"controller0": False}, False, "again once it answers"),
        (bare_cloud, {}, False, "again once it answers"),
        (bare_cloud, {"controller0": True}, False, "run kerbside-pull.yml"),
    ],
)
def test_the_secrets_go_only_with_the_database(tmp_path, cloud, answers, is_gone, said):
    plan = make(PlainSite(tmp_path))
    left = destroy.leftover_database(plan, cloud(plan), answers)
    assert left.is_gone == is_gone
    assert said in str(left.problem)


def test_nothing_is_said_of_one_that_a_node_has_dropped(tmp_path):
    plan = make(PlainSite(tmp_path))
    answers = {"controller0": False, "controller1": True}
    assert destroy.leftover_database(plan, healthy_cloud(plan), answers) is None
