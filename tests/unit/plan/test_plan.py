# ruff: noqa: E501
# A row of a table reads best on one line.

import shutil

import msgspec
import pytest

from kayobe_kerbside.plan import image, nova
from kayobe_kerbside.plan.make import checked, make
from kayobe_kerbside.plan.model import Plan, as_data
from kayobe_kerbside.problems import Refused
from tests.support.site import ENVIRONMENT, PlainSite

GLOBALS = "kolla/globals.yml"
SINGLE = {GLOBALS: "haproxy_single_external_frontend: true\nkolla_enable_tls_external: true\n"}
LOOPBACK = "[spice]\nserver_proxyclient_address = 127.0.0.1\n"
ALL_IN_ONE = {"compute": ["controller0"]}


@pytest.fixture
def plan_for(tmp_path):
    return lambda **site: make(PlainSite(tmp_path, **site))


def refusals(plan):
    return [*plan.errors, *plan.conflicts]


def test_a_bare_environment_needs_no_setting(plan_for):
    plan = plan_for()
    assert (refusals(plan), plan.warnings) == ([], [])
    assert plan.door.url == "http://cloud.example.com:13002/nova-console.vv"
    assert plan.door.api_url == "http://10.0.0.2:13002"
    assert plan.groups.nodes == ["controller0", "controller1"]
    assert msgspec.convert(as_data(plan), Plan) == plan


@pytest.mark.parametrize(
    ("site", "base", "port"),
    [
        ({"kolla_enable_tls_external": "yes"}, "https://cloud.example.com:13002", 13002),
        ({"files": {GLOBALS: "kolla_enable_tls_external: 'yes'"}}, "https://cloud.example.com:13002", 13002),
        (
            {"kolla_enable_tls_external": True, "files": {f"{ENVIRONMENT}/{GLOBALS}": "kolla_enable_tls_external: no"}},
            "http://cloud.example.com:13002", 13002,
        ),
        ({"kolla_external_fqdn": "2001:db8::2"}, "http://[2001:db8::2]:13002", 13002),
        ({"kerbside_public_url": "HTTP://Cloud.example.com:14000/"}, "http://cloud.example.com:14000", 14000),
        ({"kerbside_public_url": "http://192.0.2.2:14000"}, "http://192.0.2.2:14000", 14000),
        ({"kerbside_public_url": "https://vdi.example.com/nova-console.vv"}, "https://vdi.example.com", 13002),
        ({"kerbside_public_url": "https://vdi.example.com", "files": SINGLE}, "https://vdi.example.com", 443),
        ({"kerbside_public_url": "http://vdi.example.com/k/", "kerbside_mode": "external", "kerbside_external_addresses": "192.0.2.9"}, "http://vdi.example.com/k", 13002),
    ],
)  # fmt: skip
def test_the_url_follows_what_kolla_deploys(plan_for, site, base, port):
    plan = plan_for(**site)
    assert refusals(plan) == []
    assert (plan.door.url, plan.door.port) == (f"{base}/nova-console.vv", port)
    assert plan.nova.compute["spice"]["spice_direct_proxy_base_url"] == plan.door.url


@pytest.mark.parametrize(
    ("site", "words"),
    [
        ({"kerbside_public_url": "vdi.example.com:13002"}, "not the URL"),
        ({"kerbside_public_url": "http://ann:secret@vdi.example.com"}, "not the URL"),
        ({"kerbside_public_url": "http://vdi.example.com/?token="}, "not the URL"),
        ({"kerbside_public_url": "http://vdi.example.com:99999"}, "not the URL"),
        ({"kerbside_public_url": "http://vdi.example.com/$x"}, "not the URL"),
        ({"kerbside_public_url": "http://vdi.example.com/k"}, "remove /k"),
        ({"kerbside_public_url": "https://cloud.example.com:13002"}, "use http,"),
        ({"kerbside_public_url": "http://vdi.example.com:13002", "kolla_enable_tls_external": True}, "use https"),
        ({"kerbside_public_url": "https://cloud.example.com", "files": SINGLE}, "a name of its own"),
        ({"kerbside_public_url": "http://cloud.example.com"}, "also that of Horizon"),
        ({"kerbside_mode": "external", "kerbside_external_addresses": "192.0.2.9"}, "external mode needs it"),
    ],
)  # fmt: skip
def test_a_url_that_cannot_work_is_refused(plan_for, site, words):
    [problem] = refusals(plan_for(**site))
    assert problem.where == "kerbside_public_url"
    assert words in str(problem)
    assert "secret" not in str(problem)


@pytest.mark.parametrize(
    ("site", "where", "words"),
    [
        ({"kerbside_api_prot": 1}, "kerbside_api_prot", "did you mean kerbside_api_port"),
        ({"kerbside_keystone_password": "x"}, "kerbside_keystone_password", "kolla/passwords.yml"),
        ({"kerbside_api_port": 5000}, "kerbside_api_port", "that of Keystone"),
        ({"kerbside_metrics_port": 999}, "kerbside_metrics_port", "isn't root"),
        ({"kerbside_secure_port": 5901}, "kerbside_secure_port", "one of QEMU's"),
        ({"kerbside_insecure_port": 5898}, "kerbside_insecure_port", "kerbside_secure_port"),
        ({"files": {GLOBALS: "glance_api_port: '13002'"}}, "kerbside_api_port", "glance_api_port"),
        ({"kerbside_console_ports": "5900-7000"}, "kerbside_console_ports", "6640 of Openvswitch (ovsdb_port)"),
        ({"kerbside_console_ports": "5900-6200", "groups": ALL_IN_ONE}, "kerbside_console_ports", "6032 of Proxysql"),
        ({"kolla_enable_nova": "no"}, "kolla_enable_nova", "Nova is off"),
        ({"files": {GLOBALS: "enable_nova: false"}}, GLOBALS, "Nova is off"),
        ({"openstack_release": 2024.2}, "openstack_release", "upgrade to 2025.1"),
        ({"openstack_release": "Zed"}, "openstack_release", "upgrade to 2025.1"),
        ({"files": {GLOBALS: "openstack_release: '2024.1'"}}, GLOBALS, "upgrade to 2025.1"),
        ({"kerbside_mode": "kolla"}, "kerbside_mode", "enable_kerbside is off"),
        ({"files": {GLOBALS: "enable_kerbside: yes"}}, "kerbside_mode", "enable_kerbside is on"),
        ({"files": {GLOBALS: "nova_console: novnc"}}, GLOBALS, "set kerbside_keep_novnc: true"),
        ({"files": {GLOBALS: "nova_console: spice"}, "kerbside_keep_novnc": True}, GLOBALS, "needs 'novnc'"),
        ({"files": {GLOBALS: "nova_spice_require_secure: true"}}, GLOBALS, "without libvirt_tls"),
        (
            {"kolla_openstack_custom_config_environment_merging_enabled": "False"},
            "kolla_openstack_custom_config_environment_merging_enabled", "ignores a mixin's config",
        ),
        ({"kerbside_keystone_role": "Member"}, "kerbside_keystone_role", "everyone with the role"),
        ({"kerbside_keystone_role": "Admin"}, "kerbside_keystone_role", "write admin"),
        ({"kerbside_keystone_user": "Admin"}, "kerbside_keystone_user", "not Kerbside's"),
        ({"kerbside_keystone_user": "barbican"}, "kerbside_keystone_user", "not Kerbside's"),
        ({"kerbside_admin_group": "Kerbside"}, "kerbside_admin_group", "second group"),
        ({"kerbside_database_name": "nova_cell0"}, "kerbside_database_name", "not Kerbside's"),
        ({"kerbside_database_user": "root"}, "kerbside_database_user", "not Kerbside's"),
        ({"groups": {"kerbside-hypervisors": ["compute0"]}}, "group kerbside-hypervisors", "leaves out compute1"),
        ({"kerbside_validate_from": "nowhere"}, "kerbside_validate_from", "not in the inventory"),
    ],
)  # fmt: skip
def test_one_mistake_is_one_refusal(plan_for, site, where, words):
    [problem] = refusals(plan_for(**site))
    assert problem.where == where
    assert words in str(problem)


def test_every_mistake_is_listed_at_once(plan_for):
    override = "kolla/config/nova/compute1/nova.conf"
    plan = plan_for(
        openstack_release="2024.1",
        kolla_enable_nova=False,
        kerbside_restart="later",
        kerbside_api_port=5000,
        kerbside_admin=["ann"],
        files={override: LOOPBACK, GLOBALS: "kerbside_public_ui: true"},
    )
    errors = {"openstack_release", "kolla_enable_nova", "kerbside_restart", "kerbside_api_port"}
    assert {problem.where for problem in plan.conflicts} == {"kerbside_admin", override, GLOBALS}
    with pytest.raises(Refused) as refusal:
        checked(plan)
    assert {problem.where for problem in refusal.value.problems} == errors


def test_dedicated_hypervisors_may_have_a_range_past_the_controllers_ports(plan_for):
    assert refusals(plan_for(kerbside_console_ports="5900-6600")) == []


@pytest.mark.parametrize(
    ("release", "warns"), [("2025.1", False), ("2026.2", False), ("2027.1", True), ("master", True)]
)
def test_a_newer_release_only_warns(plan_for, release, warns):
    plan = plan_for(openstack_release=release)
    assert refusals(plan) == []
    assert [warning.where for warning in plan.warnings] == ["openstack_release"] * warns


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("inventory/group_vars/controllers/kerbside.yml", "kerbside_api_port: 14000\n"),
        ("inventory/host_vars/controller0", "kerbside_api_port: 14000\r\n"),
        ("inventory/hosts", "[all:vars]\nkerbside_api_port=14000\n"),
        (GLOBALS, "kerbside_api_port: 14000\n"),
    ],
)
def test_a_setting_that_would_be_ignored_is_told_where_to_go(plan_for, name, text):
    [problem] = refusals(plan_for(files={name: text}))
    assert problem.where == name
    assert f"{ENVIRONMENT}/kerbside.yml" in problem.fix


@pytest.mark.parametrize("layer", ["", f"{ENVIRONMENT}/"])
@pytest.mark.parametrize(
    "name", ["inventory/group_vars/all.yml", "inventory/group_vars/all/kerbside.yml"]
)
def test_a_setting_in_a_file_for_all_hosts_is_not_taken_for_misplaced(plan_for, layer, name):
    """That its value wins there is for the real Kayobe to show, in tests/render."""
    assert refusals(plan_for(files={layer + name: "kerbside_api_port: 14000\n"})) == []


def test_each_hypervisor_gets_its_own_address_with_the_html5_proxy_off(plan_for):
    plan = plan_for(files={GLOBALS: "nova_spice_html5: false"})
    address = plan.nova.compute["spice"]["server_proxyclient_address"]
    assert address == "{{ api_interface_address }}"


def test_spice_goes_beside_novnc_on_the_chosen_hosts_only(plan_for):
    plan = plan_for(kerbside_keep_novnc="yes", groups={"kerbside-hypervisors": ["compute1"]})
    assert (refusals(plan), plan.nova.only_on) == ([], ["compute1"])
    assert plan.nova.compute["spice"]["enabled"] == "true"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("nova/compute1/nova.conf", LOOPBACK, "server_proxyclient_address to '127.0.0.1' for compute1"),
        ("nova.conf", "\ufeff[spice]\r\nserver_proxyclient_address='0.0.0.0'\r\n", "dial itself"),
        ("global.conf", "[spice]\nenabled = False\n", "turns SPICE off"),
        ("nova/nova-compute.conf", "[spice]\nserver_listen = ::1\n", "can't reach QEMU"),
        ("nova.conf", "[spice]\nspice_direct_proxy_base_url = http://x\n", "but Kerbside is at"),
        ("nova.conf", "[vnc]\nenabled = false\n", "kerbside_keep_novnc is true"),
    ],
)  # fmt: skip
def test_a_conflicting_override_is_named(plan_for, name, text, words):
    plan = plan_for(files={f"kolla/config/{name}": text}, kerbside_keep_novnc=True)
    [problem] = plan.conflicts
    assert (plan.errors, problem.where) == ([], f"kolla/config/{name}")
    assert words in problem.what


@pytest.mark.parametrize(
    "files",
    [
        {"nova/nova-api.conf": LOOPBACK},
        {"nova/retired0/nova.conf": LOOPBACK},
        {"nova.conf": "[spice]\nserver_listen = 0.0.0.0\n#enabled = false\n"},
        {"nova.conf": "[spice]\nenabled = false\n", "nova/nova-compute.conf": "[spice]\nenabled = true\n"},
    ],
)  # fmt: skip
def test_an_override_that_does_no_harm_is_accepted(plan_for, files):
    plan = plan_for(files={f"kolla/config/{name}": text for name, text in files.items()})
    assert refusals(plan) == []


def test_an_address_that_the_site_sets_is_not_written_twice(plan_for):
    plan = plan_for(files={"kolla/config/nova.conf": "[spice]\nserver_proxyclient_address=$my_ip"})
    assert "server_proxyclient_address" not in plan.nova.compute["spice"]


def test_a_hosts_own_override_wins_over_one_for_all(plan_for):
    own, common = "kolla/config/nova/compute1/nova.conf", "kolla/config/nova/nova-compute.conf"
    plan = plan_for(files={own: LOOPBACK, common: LOOPBACK})
    assert plan.nova.override_of(nova.ADDRESS, "compute1").where == own
    assert plan.nova.override_of(nova.ADDRESS, "compute0").where == common


def test_tokens_last_a_minute_by_default(plan_for):
    assert plan_for().nova.compute["consoleauth"] == {"token_ttl": "60"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("nova.conf", "[consoleauth]\ntoken_ttl = 900\n"),
        ("global.conf", "[DEFAULT]\nconsole_token_ttl = 900\n"),
        ("nova/nova-novncproxy.conf", "[consoleauth]\nenforce_session_timeout = true\n"),
    ],
)
def test_the_sites_token_lifetime_is_left_alone(plan_for, name, text):
    assert "consoleauth" not in plan_for(files={f"kolla/config/{name}": text}).nova.compute


@pytest.mark.parametrize(
    ("text", "user", "root_user", "hostgroup"),
    [
        ("mariadb_default_database_shard_id: 2", "kerbside", "root_shard_2", 20),
        ("enable_proxysql: no", "kerbside", "root", 0),
        ("use_preconfigured_databases: yes", "kerbside", "", 0),
        ("{use_preconfigured_databases: yes, use_common_mariadb_user: yes, database_user: os}", "os", "", 0),
    ],
)  # fmt: skip
def test_the_database_is_reached_as_kolla_reaches_it(plan_for, text, user, root_user, hostgroup):
    db = plan_for(files={GLOBALS: text}).database
    assert (db.user, db.root_user, db.hostgroup) == (user, root_user, hostgroup)


def test_the_image_comes_from_the_nodes_a_registry_or_the_site(plan_for):
    built, pushed = plan_for().image, plan_for(kolla_docker_registry="pulp.example.com/").image
    tag = built.name.removeprefix("localhost/kayobe-kerbside:")
    assert pushed.name == f"pulp.example.com/openstack.kolla/kayobe-kerbside:{tag}"
    assert (built.source, pushed.source) == ("nodes", "registry")
    assert plan_for(kerbside_image="own:1").image == image.Image("own:1", "site", {}, "")


def test_the_tag_changes_with_whatever_goes_into_the_image(plan_for, tmp_path):
    ovirt = dict.fromkeys(("source", "type", "url", "username", "password", "ca_cert"), "ovirt")
    plans = [plan_for(), plan_for(kerbside_base_image="b"), plan_for(kerbside_extra_sources=ovirt)]
    mixin = PlainSite(tmp_path).mixin
    original = (mixin / image.CONTEXT).resolve()
    (mixin / "ansible").unlink()
    shutil.copytree(original, mixin / image.CONTEXT)
    (mixin / image.CONTEXT / "Containerfile").write_text("FROM scratch\n")
    assert len({plan.image.name for plan in [*plans, plan_for()]}) == 4


def test_spice_over_tls_is_accepted_once_kayobe_gives_libvirt_tls(tmp_path):
    """Kayobe passes that switch on in its playbook, and not in its role."""
    files = {GLOBALS: "nova_spice_require_secure: true"}
    plan = make(PlainSite(tmp_path, files=files, compute_libvirt_enable_tls="yes"))
    assert (plan.errors + plan.conflicts, plan.cloud.spice_tls) == ([], True)
