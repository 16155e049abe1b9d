import pytest

from kayobe_kerbside.plan import policy
from kayobe_kerbside.plan.make import make
from tests.support.site import ENVIRONMENT, PlainSite

LOOKUP = "os_compute_api:os-console-auth-tokens"
NOVA = "kolla/config/nova/policy.yaml"


def rules(folder, files):
    problems = []
    return policy.plan(PlainSite(folder, files=files), "kerbside", problems), problems


def test_the_role_is_added_to_three_rules(tmp_path):
    planned, problems = rules(tmp_path, {})
    assert problems == []
    assert planned["nova"] == {LOOKUP: "(rule:context_is_admin) or role:kerbside"}
    assert set(planned["keystone"]) == {"identity:list_groups", "identity:check_user_in_group"}


def test_a_rule_that_the_site_changed_is_extended(tmp_path):
    planned, _ = rules(tmp_path, {NOVA: f'\ufeff"{LOOKUP}": role:a and role:b\r\nother: "!"\r\n'})
    assert planned["nova"] == {LOOKUP: "(role:a and role:b) or role:kerbside"}


def test_a_later_environments_rule_is_extended_under_a_key_that_outlives_it(tmp_path):
    files = {NOVA: f"{LOOKUP}: role:a", f"{ENVIRONMENT}/{NOVA}": f"{LOOKUP}: role:b"}
    planned, _ = rules(tmp_path, files)
    assert planned["nova"] == {'{{ "' + LOOKUP + '" }}': "(role:b) or role:kerbside"}


def test_a_rule_that_lets_everyone_in_stays(tmp_path):
    planned, problems = rules(tmp_path, {NOVA: f"{LOOKUP}: ''"})
    assert (planned["nova"], problems) == ({}, [])


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("kolla/config/keystone/policy.json", "{}", "oslopolicy-convert-json-to-yaml"),
        (NOVA, "a: b\n  c: [", "not valid YAML near line 2"),
        (NOVA, "- a list", "not a YAML mapping"),
        (NOVA, f"{LOOKUP}: [[role:a]]", "one string"),
    ],
)
def test_a_policy_that_cannot_be_extended_is_refused(tmp_path, name, text, words):
    _, [problem] = rules(tmp_path, {name: text})
    assert problem.where == name
    assert words in str(problem)


def test_the_role_admin_needs_no_rule_and_leaves_only_the_desktop_roles(tmp_path):
    plan = make(PlainSite(tmp_path, kerbside_keystone_role="admin"))
    rule = "(role:kerbside-desktop and role:reader and project_id:%(project_id)s)"
    nova = {"os_compute_api:os-remote-consoles": f"(rule:project_member_or_admin) or {rule}"}
    assert (plan.errors, plan.policy) == ([], {"nova": nova, "keystone": {}})


@pytest.mark.parametrize("theirs", [{}, {LOOKUP: "(role:a) or role:b"}])
def test_taking_the_role_out_gives_the_sites_policy_back(tmp_path, theirs):
    planned, _ = rules(tmp_path, {NOVA: str(theirs)})
    unrelated = {"other": "(role:a) or role:kerbside"}
    deployed = unrelated | planned["nova"] | planned["keystone"]
    assert policy.without(deployed, "kerbside") == unrelated | theirs
    assert policy.without(deployed, "kerb") == deployed
