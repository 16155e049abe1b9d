"""The model of Kolla, on the real Kolla-Ansible's defaults and the real Kayobe's templates."""

import shutil

import pytest
from harness.releases import NEWEST

from kayobe_kerbside.plan.make import make
from kayobe_kerbside.problems import Refused
from kayobe_kerbside.site.kolla.model import Kolla
from tests.support.site import ENVIRONMENT, PlainSite

GLOBALS, INVENTORY = "kolla/globals.yml", "kolla/inventory"
NAME = "kolla_external_fqdn"


def raw(expression, name=NAME):
    return f'{name}: "{{% raw %}}{expression}{{% endraw %}}"\n'


@pytest.fixture
def ask(tmp_path):
    def ask(files, name=NAME, **site):
        problems = []
        kolla = Kolla(PlainSite(tmp_path, files=files, **site), problems)
        return kolla.text(name), kolla.where(name), problems

    return ask


# From the weakest to the strongest. Kolla's own group_vars/all comes after the third.
PLACES = [
    (f"{INVENTORY}/a", "[all:vars]\n{}={}\n"),
    (f"{INVENTORY}/b", "[control:vars]\n{0}={1}\n[network:vars]\n{0}={1}\n"),
    (f"{INVENTORY}/group_vars/all.yml", "{}: {}\n"),
    (f"{INVENTORY}/group_vars/control/x.yml", "{}: {}\n"),
    (f"{ENVIRONMENT}/{INVENTORY}/group_vars/overcloud", "{}: {}\n"),
    (f"{INVENTORY}/host_vars/controller0", "{}: {}\n"),
    (GLOBALS, "{}: {}\n"),
    (f"{ENVIRONMENT}/{GLOBALS}", "{}: {}\n"),
]


@pytest.mark.parametrize("count", range(1, len(PLACES) + 1))
def test_each_place_beats_those_before_it(ask, count):
    def files(name):
        return {path: text.format(name, f"v{n}") for n, (path, text) in enumerate(PLACES[:count])}

    won = (f"v{count - 1}", PLACES[count - 1][0], [])
    assert ask(files("own"), "own", controllers=1) == won
    kollas = ("admin", "Kolla's group_vars/all/keystone.yml", [])
    name = "keystone_admin_user"
    assert ask(files(name), name, controllers=1) == (won if count > 3 else kollas)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("{{ site_name | default('old.test') }}", "new.test"),
        ("{{ no_name.at.all | default('old.test') }}", "old.test"),
        ("{{ 'a.test' if no_name is defined else 'b.test' }}", "b.test"),
        ("{{ site_name | regex_replace('^new', 'vdi') }}", "vdi.test"),
        ("{{ (site_name is match('new')) | ternary('a.test', ansible_facts.fqdn) }}", "a.test"),
        ("{{ 'a.test' if enable_nova | bool else ansible_facts.fqdn }}", "a.test"),
        ("{{ groups['compute'] | map('upper') | last }}.test", "COMPUTE1.test"),
        ("{{ '2001:db8::1' | put_address_in_context('url') }}", "[2001:db8::1]"),
        ("{% if site_name %}c.test{% endif %}", "c.test"),
    ],
)
def test_jinja_that_is_left_for_kolla_is_worked_out_as_kolla_would(ask, expression, value):
    files = {GLOBALS: raw(expression), f"{INVENTORY}/group_vars/all": "site_name: new.test"}
    assert ask(files) == (value, GLOBALS, [])


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (
            raw("{{ ansible_facts.fqdn | default('old.test') }}"),
            "only Kolla's run has ansible_facts",
        ),
        (raw("{{ 'a' if ansible_fqdn is defined else 'b' }}"), "only Kolla's run has ansible_fqdn"),
        (raw("{{ hostvars.x.y | default('old.test') }}"), "only Kolla's run has hostvars"),
        (raw("{{ database_password | default('old.test') }}"), "it is a password"),
        (raw("{{ api_interface_address | default('old.test') }}"), "only in Kolla's run"),
        (raw("{{ 'a' if no_flag | bool else 'b' }}"), "nothing defines no_flag"),
        (raw("{{ ['a', 'b'] | random }}"), "only in Kolla's run"),
        (raw("{{ kolla_external_fqdn }}"), "defined by itself"),
        (raw("{{ inventory_hostname }}"), "differs between controller0 and controller1"),
        (f"{NAME}: {{{{ ansible_facts.fqdn | default('old.test') }}}}", "fact of the control host"),
    ],
)
def test_a_value_that_only_kollas_run_has_is_an_error_that_names_it(ask, text, why):
    value, _, [problem] = ask({GLOBALS: text})
    assert (value, problem.where) == ("", GLOBALS)
    assert NAME in problem.what
    assert why in problem.what


def test_an_undefined_switch_is_never_taken_for_off(tmp_path):
    files = {GLOBALS: raw("{{ our_tls }}", "kolla_enable_tls_external")}
    [problem] = make(PlainSite(tmp_path, files=files)).errors
    assert "kolla_enable_tls_external" in problem.what
    assert "nothing defines our_tls" in problem.what


def test_a_mixins_inventory_and_a_template_never_reach_kolla(ask):
    files = {
        f"environments/kerbside/{INVENTORY}/group_vars/overcloud": "database_user: mixin",
        f"{INVENTORY}/hosts.j2": "[control]\nstranger\n[overcloud:vars]\ndatabase_user={{ x }}",
    }
    assert ask(files, "database_user")[::2] == ("root", [])


def test_a_missing_kolla_ansible_names_the_path_and_the_command(tmp_path):
    with pytest.raises(Refused) as refusal:
        make(PlainSite(tmp_path, kolla_ansible_venv="/nowhere", kerbside_restart="later"))
    missing, other = refusal.value.problems
    assert missing.where.startswith("/nowhere/")
    assert "kayobe control host bootstrap" in missing.fix
    assert other.where == "kerbside_restart"


def test_a_new_release_needs_no_table_of_ours(tmp_path):
    real, venv = NEWEST.kolla_venv(), tmp_path / "venv"
    for name in ("etc_examples", "ansible/group_vars", "ansible/roles/nova-cell/defaults"):
        shutil.copytree(real / "share/kolla-ansible" / name, venv / "share/kolla-ansible" / name)
    (venv / "lib").symlink_to(real / "lib")
    new = "database_port: 3307\nenable_quux: true\nquux_api_port: 13002\n"
    (venv / "share/kolla-ansible/ansible/group_vars/all/quux.yml").write_text(new)
    plan = make(PlainSite(tmp_path, kolla_ansible_venv=str(venv)))
    assert plan.database.port == 3307
    assert [problem.what for problem in plan.errors] == [
        "port 13002 is also that of Quux (quux_api_port)"
    ]
