"""Habits of real sites that the plan has to follow, each on a site that needs no Ansible."""

import pytest
from harness.releases import RELEASES

from kayobe_kerbside.plan.make import make
from tests.render.sites import CONSOLE_TOKENS
from tests.support.site import PlainSite

GLOBALS, POLICY = "kolla/globals.yml", "kolla/config/nova/policy.yaml"
PATCHED = "enable_kerbside: 'yes'\n"


@pytest.fixture
def plan(tmp_path):
    return lambda files, **variables: make(PlainSite(tmp_path, files=files, **variables))


def places(problems):
    return [problem.where for problem in problems]


def test_a_fact_in_globals_costs_only_its_own_key(plan):
    made = plan({
        GLOBALS: "{% set on = 'yes' %}\n"
        "cpus: {{ ansible_facts.processor_vcpus }}\n"
        "{% for name in a_roles_list %}\n{{ name }}_tag: 1\n{% endfor %}\n"
        "kolla_enable_tls_external: {{ on }}\n"
    })  # fmt: skip
    assert not made.errors
    assert made.door.url.startswith("https://")


@pytest.mark.parametrize(
    "text",
    [
        "kolla_external_fqdn: {{ ansible_facts.fqdn }}\n",
        "{% if a_roles_flag %}\nkolla_external_fqdn: a.test\n{% endif %}\n",
        "kolla_external_fqdn: '{% raw %}{{ ansible_facts.fqdn }}{% endraw %}'\n",
    ],
)
def test_a_fact_in_a_key_that_the_plan_needs_is_refused_by_name(plan, text):
    [problem, *_] = plan({GLOBALS: text}).errors
    assert problem.where == GLOBALS
    assert "kolla_external_fqdn" in problem.what


def test_broken_jinja_in_globals_is_refused(plan):
    assert places(plan({GLOBALS: "{% if x %}\na: 1\n"}).errors) == [GLOBALS]


@pytest.mark.parametrize(("rule", "refused"), [("other:rule", []), (CONSOLE_TOKENS, [POLICY])])
def test_a_role_variable_in_a_policy_matters_only_in_our_rule(plan, rule, refused):
    assert places(plan({POLICY: f'"{rule}": "role:{{{{ a_roles_name }}}}"\n'}).errors) == refused


def test_kollas_inventory_counts_where_it_beats_kollas_own(plan):
    text = "database_port: 13306\nnova_libvirt_tag: ours\n"
    made = plan({"kolla/inventory/group_vars/all.yml": text})
    assert made.database.port == 3306
    assert made.cloud.libvirt_image.endswith(":ours")
    assert plan({"kolla/inventory/group_vars/overcloud": text}).database.port == 13306


def test_a_cells_own_console_is_not_overruled_in_silence(plan):
    files = {"kolla/inventory/group_vars/cell1/nova.yml": "nova_console: 'novnc'\n"}
    assert places(plan(files).conflicts) == list(files)
    assert not plan(files, kerbside_keep_novnc=True).conflicts


@pytest.mark.parametrize(
    "setting",
    [
        {"kolla_openstack_custom_config_merge_yaml_enabled": "no"},
        {
            "kolla_openstack_custom_config_rules_extra": [
                {"glob": "**/policy.yaml", "strategy": "template", "priority": 100}
            ]
        },
    ],
)
def test_a_policy_that_kayobe_would_not_merge_is_refused(plan, setting):
    assert not plan({}, **setting).conflicts
    assert places(plan({POLICY: "site: role:a\n"}, **setting).conflicts) == [POLICY]


def test_merge_configs_cannot_limit_spice_to_some_hypervisors(plan):
    name = "kolla_openstack_custom_config_ini_merge_strategy_default"
    some = {"groups": {"kerbside-hypervisors": ["compute0"]}, "kerbside_keep_novnc": True}
    assert places(plan({}, **some, **{name: "merge_configs"}).errors) == [name]


def test_an_older_kolla_ignores_a_newer_variable(plan):
    files = {GLOBALS: "nova_spice_require_secure: true\n"}
    older = str(RELEASES["2026.1"].kolla_venv())
    made = plan(files, kolla_ansible_venv=older, kerbside_keep_novnc=True)
    assert not made.cloud.spice_tls
    assert "require_secure" not in made.nova.compute["spice"]
    assert places(made.warnings) == [GLOBALS]


@pytest.mark.parametrize(
    ("text", "base"),
    [
        ("", "https://cloud.example.com:13002"),
        ("kerbside_port: 14002\nkerbside_external_fqdn: vdi.test", "https://vdi.test:14002"),
        (
            "haproxy_single_external_frontend: true\nkolla_enable_tls_external: true",
            "https://cloud.example.com",
        ),
        ("kerbside_spice_direct_proxy_base_url: http://a.test/nova-console.vv", "http://a.test"),
    ],
)
def test_the_patched_role_says_where_kerbside_is(plan, text, base):
    made = plan({GLOBALS: PATCHED + text}, kerbside_mode="kolla")
    assert made.door.url == f"{base}/nova-console.vv"
    assert made.errors == made.conflicts == []
    assert not made.door.balanced
    assert made.policy == {"nova": {}, "keystone": {}}
    assert [warning.fix for warning in made.warnings] == ["install the patched Kolla-Ansible"]


def test_a_setting_that_the_patched_role_does_not_read_is_refused(plan):
    made = plan({GLOBALS: PATCHED}, kerbside_mode="kolla", kerbside_secure_port=15898)
    assert places(made.errors) == ["kerbside_secure_port"]
    assert "kerbside_vdi_secure_port" in made.errors[0].fix
