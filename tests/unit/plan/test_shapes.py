"""Sites of every shape: balancers elsewhere, a second region, one VIP, clashes and slips."""

import hashlib
from pathlib import Path

import pytest
import yaml
from harness.paths import ROOT

from kayobe_kerbside.nodes import config
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.site.store import SECRETS, Store
from tests.support import pki
from tests.support.site import ENVIRONMENT, PlainSite

GLOBALS, INVENTORY = "kolla/globals.yml", "kolla/inventory"
FIREWALL = "kolla/config/kerbside/firewalld.yml"
SINGLE = "haproxy_single_external_frontend: true\nkolla_enable_tls_external: true\n"
EDGE = {"groups": {"monitoring": ["edge0"]}}
ONE_VIP = {"kolla_external_vip_address": None, "kolla_external_fqdn": None}


@pytest.fixture
def plan(tmp_path):
    return lambda files=None, **site: make(PlainSite(tmp_path, files=files, **site))


def refusals(plan):
    return [str(problem) for problem in (*plan.errors, *plan.conflicts)]


def files_of(site, node="controller0"):
    return config.render(site, make(site), Store(site), node, dict.fromkeys(SECRETS, "x"), None)


def test_the_load_balancers_and_console_proxies_are_kollas_own_groups(plan):
    top = "[compute]\ncompute0\n[loadbalancer]\nedge0\n[nova-novncproxy]\nedge0\n"
    made = plan(kolla_overcloud_inventory_custom=top, kerbside_keep_novnc=True, **EDGE)
    assert made.groups.balancers == made.groups.console_proxies == ["edge0"]
    assert made.groups.hypervisors == ["compute0"]
    assert {row.name: row.hosts for row in made.firewall}["front-door"] == ["edge0"]


def test_kollas_inventory_can_add_a_load_balancer_and_one_unknown_to_kayobe_is_named(plan):
    made = plan({f"{INVENTORY}/edge": "[loadbalancer]\nedge[0:1]\n"}, **EDGE)
    assert sorted(made.groups.balancers) == ["controller0", "controller1", "edge0"]
    [warning] = made.warnings
    assert "leave out edge1" in warning.what


def test_apis_on_another_interface_have_that_networks_addresses(plan):
    ips = {
        f"{kind}{n}": f"10.9.0.{n + len(kind)}"
        for kind in ("controller", "compute")
        for n in (0, 1)
    }
    networks = {"network_interfaces": ["internal", "api"], "api_interface": "eth7", "api_ips": ips}
    made = plan({GLOBALS: "api_interface: eth7"}, **networks)
    assert {name: host.address for name, host in made.hosts.items()} == ips


@pytest.mark.parametrize("host", ["controller0", "compute1", "edge0"])
@pytest.mark.parametrize("interface", ["bond0.10", "'{{ ansible_facts.interfaces[0] }}'"])
def test_an_api_interface_on_none_of_kayobes_networks_is_refused(plan, host, interface):
    own = f"{INVENTORY}/host_vars/{host}"
    files = {own: f"api_interface: {interface}", f"{INVENTORY}/edge": "[loadbalancer]\nedge0\n"}
    [refusal] = refusals(plan(files, **EDGE))
    assert refusal.startswith(f"{own}: the mixin can't tell the address of {host}")


def test_a_port_that_kolla_has_no_variable_for_is_taken_too(plan):
    [refusal] = refusals(plan(kerbside_metrics_port=6643, kolla_enable_ovn=True))
    assert "OVN" in refusal


def test_the_patched_roles_overrides_are_left_to_it(plan):
    files = {GLOBALS: "enable_kerbside: true", "kolla/config/kerbside.conf": ""}
    assert refusals(plan(files, kerbside_mode="kolla")) == []


SECOND_REGION = """\
openstack_region_name: Region Two
enable_keystone: no
{% raw %}
fqdn_r1: 10.10.10.254
keystone_internal_url: "{{ internal_protocol }}://{{ fqdn_r1 }}:{{ keystone_public_port }}"
{% endraw %}
"""


def test_a_second_region_has_its_own_account_groups_and_nova(tmp_path):
    site = PlainSite(tmp_path, files={GLOBALS: SECOND_REGION}, kerbside_admin_group="ours")
    made = make(site)
    assert refusals(made) == []
    assert made.cloud.keystone_internal == "http://10.10.10.254:5000/v3"
    assert made.settings.keystone_user == made.settings.access_group == "kerbside-region-two"
    assert made.settings.admin_group == "ours"
    [source] = yaml.safe_load(files_of(site)["sources.yaml"])
    assert (source["username"], source["region_name"]) == ("kerbside-region-two", "Region Two")


@pytest.mark.parametrize("text", ["openstack_region_name: Two", "enable_keystone: no"])
def test_a_region_that_may_be_the_only_one_keeps_the_usual_names(plan, text):
    assert plan({GLOBALS: text}).settings.keystone_user == "kerbside"


@pytest.mark.parametrize(
    ("internal", "external", "scheme", "side"),
    [(True, True, "https", "internal"), (True, False, "https", "internal"),
     (False, True, "https", "external"), (False, False, "http", "external")],
)  # fmt: skip
def test_one_vip_has_the_certificate_of_kollas_own_apis(plan, internal, external, scheme, side):
    door = plan(
        kolla_enable_tls_internal=internal, kolla_enable_tls_external=external, **ONE_VIP
    ).door
    assert (door.url, door.side) == (f"{scheme}://10.0.0.2:13002/nova-console.vv", side)


def test_a_private_ca_joins_the_systems_for_the_database_and_for_an_external_kerbside(tmp_path):
    ca = pki.root().pem
    site = {
        "files": {f"{ENVIRONMENT}/kolla/certificates/ca/own.crt": ca},
        "kolla_enable_tls_internal": True,
    }
    assert "ssl_capath=/etc/ssl/certs\n" in files_of(PlainSite(tmp_path, **site))["kerbside.ini"]
    external = PlainSite(
        tmp_path, kerbside_mode="external", kerbside_public_url="http://k.test", **site
    )
    bundle = files_of(external, "kerbside")["cloud-ca.pem"]
    assert ca.strip() in bundle
    assert bundle.count("BEGIN CERTIFICATE") > 100


@pytest.mark.parametrize(
    ("port", "switch", "owner"),
    [(9998, "skyline", "Skyline"), (8786, "manila", "Manila"), (9115, "prometheus", "blackbox"),
     (443, "horizon", "Horizon")],
)  # fmt: skip
def test_a_port_is_refused_just_while_its_service_is_enabled(plan, port, switch, owner):
    assert refusals(plan({GLOBALS: f"enable_{switch}: no"}, kerbside_api_port=port)) == []
    [refusal] = refusals(plan({GLOBALS: f"enable_{switch}: yes"}, kerbside_api_port=port))
    assert owner in refusal


def test_a_low_port_is_on_the_vip_and_a_high_one_on_the_nodes(tmp_path):
    site = PlainSite(tmp_path, files={GLOBALS: "enable_horizon: no"}, kerbside_secure_port=443)
    made, ini = make(site), files_of(site)["kerbside.ini"]
    assert "public_secure_port = 443\n" in ini
    assert "vdi_secure_port = 13443\n" in ini
    ports = {row.name: {"443", "13443"} & {*row.ports} for row in made.firewall}
    assert (ports["front-door"], ports["nodes"]) == ({"443"}, {"13443"})


def test_a_low_port_with_no_haproxy_or_a_high_twin_that_is_taken_is_refused(plan):
    files = {GLOBALS: "enable_horizon: no"}
    [refusal] = refusals(plan(files, kerbside_api_port=443, kolla_enable_haproxy=False))
    assert "isn't root" in refusal
    [refusal] = refusals(plan(files, kerbside_api_port=443, kerbside_metrics_port=13443))
    assert "port 13443 is also that of" in refusal


@pytest.mark.parametrize(
    ("text", "owner"),
    [
        ("horizon_external_fqdn: VDI.example.org", "Horizon"),
        ("nova_novncproxy_fqdn: vdi.example.org", "nova_novncproxy_fqdn"),
        ("glance_external_fqdn: images.vdi.example.org", "Glance"),
        ("horizon_external_fqdn: vdi.example.org\nenable_horizon: no", None),
        ("horizon_external_fqdn: my-vdi.example.org", None),
    ],
)
def test_a_name_on_the_single_front_end_is_never_taken_from_a_service(plan, text, owner):
    found = refusals(plan({GLOBALS: SINGLE + text}, kerbside_public_url="https://vdi.example.org"))
    assert [owner in refusal for refusal in found] == [True] * bool(owner)


@pytest.mark.parametrize(
    ("host", "refused", "warned"),
    [("10.0.0.2", 1, 0), ("192.0.2.2", 1, 0), ("10.0.0.10", 1, 1), ("gateway.test", 0, 1)],
)
def test_https_with_no_tls_is_refused_where_the_address_is_ours(plan, host, refused, warned):
    made = plan(kerbside_public_url=f"https://{host}:13002")
    assert (len(refusals(made)), len(made.warnings)) == (refused, warned)


def test_the_internal_vip_with_internal_tls_may_be_the_url(plan):
    made = plan(kerbside_public_url="https://10.0.0.2:13002", kolla_enable_tls_internal=True)
    assert (refusals(made), made.warnings) == ([], [])


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("kerbside_url", "kerbside_"),
        ("kerbside_firewall_enabled", "kerbside_"),
        ("kerbisde_api_port", "kerbside_api_port"),
        ("Kerbside_Mode", "kerbside_mode"),
        ("kerberos_users", None),
        ("kernel_mode", None),
        ("my_kerbside_mode", None),
        ("kerbside_own_name", None),
    ],
)
def test_an_unknown_setting_of_ours_is_named_and_anothers_is_left_alone(plan, name, meant):
    found = refusals(plan({"site.yml": "x: '{{ kerbside_own_name }}'"}, **{name: 1}))
    assert [f"did you mean {meant}" in refusal for refusal in found] == [True] * bool(meant)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("config/kerbside.conf", "kerbside/kerbside.ini"),
        ("config/kerbside/sources.yml", "kerbside/sources.yaml"),
        ("config/kerbside/controler0/kerbside.ini", "kerbside/controller0/kerbside.ini"),
        ("config/kerbside/controller0/sources.yaml", "kerbside/sources.yaml"),
        ("config/kerbsde/firewalld.yml", "kerbside/firewalld.yml"),
        ("kerbside/kerbside.ini", "kerbside/kerbside.ini"),
        ("config/kerbside/README.md", None),
        ("config/kerberos/krb5.conf", None),
    ],
)
def test_an_override_at_a_path_that_is_not_read_is_named(plan, name, meant):
    found = refusals(plan({f"kolla/{name}": "{}"}))
    assert [f"mean kolla/config/{meant}?" in refusal for refusal in found] == [True] * bool(meant)


@pytest.mark.parametrize(("text", "refused"), [("consoles:\n", True), ("consoles: open\n", False)])
def test_dropping_the_lock_on_the_consoles_has_to_be_said_in_a_word(plan, text, refused):
    made = plan({FIREWALL: text})
    assert "consoles" not in [row.name for row in made.firewall]
    assert [FIREWALL in each for each in refusals(made)] == [True] * refused


@pytest.mark.parametrize(
    ("files", "seconds"),
    [
        ({}, 60),
        ({"nova.conf": "[consoleauth]\ntoken_ttl = 30"}, 30),
        ({"nova.conf": "[consoleauth]\nenforce_session_timeout = true"}, 600),
        ({"nova/compute0/nova.conf": "[consoleauth]\ntoken_ttl = 30"}, 600),
        ({"nova/compute0/nova.conf": "[DEFAULT]\nconsole_token_ttl = 900"}, 900),
    ],
)
def test_the_nodes_are_told_the_longest_life_of_a_url(plan, files, seconds):
    made = plan({f"kolla/config/{name}": text for name, text in files.items()})
    assert made.nova.token_seconds == seconds


@pytest.mark.parametrize(("firewall", "refused"), [("mixin", True), ("site", False)])
def test_an_external_kerbside_that_the_rules_would_shut_out_is_refused(plan, firewall, refused):
    site = {"kerbside_mode": "external", "kerbside_public_url": "http://vdi.example.com"}
    made = plan({}, kerbside_firewall=firewall, **site)
    assert ["kerbside_external_addresses" in each for each in refusals(made)] == [True] * refused


@pytest.mark.parametrize(
    ("row", "cut"),
    [
        ("{to: hypervisors, ports: 22, from: overcloud, close: true}", "SSH"),
        ("{to: controllers, ports: 3000-4000, from: nodes, close: true}", "3306 of Mariadb"),
        ("{to: front-door, ports: 5000, from: 203.0.113.0/24, close: true}", "Keystone"),
        ("{to: controllers, ports: 3306, from: 10.0.0.0/24, close: true}", None),
        ("{to: hypervisors, ports: 3306, from: nodes, close: true}", None),
        ("{to: controllers, ports: 22, from: nodes}", None),
    ],
)
def test_a_row_that_would_cut_the_cloud_off_is_refused(plan, row, cut):
    found = refusals(plan({FIREWALL: f"own: {row}"}))
    assert [cut in refusal for refusal in found] == [True] * bool(cut)


@pytest.mark.parametrize("name", ["config/nova.conf", "config/nova/policy.yaml", "globals.yml"])
def test_a_huge_file_is_refused_unread_and_hides_no_other_problem(tmp_path, name):
    site = PlainSite(tmp_path, kerbside_restart="later")
    with site.write(f"kolla/{name}", "").open("w") as file:
        file.truncate(100 * 2**20)
    assert {problem.where for problem in make(site).errors} == {f"kolla/{name}", "kerbside_restart"}


def test_kayobes_own_variable_for_nova_conf_is_an_override_too(plan):
    [refusal] = refusals(plan(kolla_extra_nova="[spice]\nenabled = false\n"))
    assert refusal.startswith("kolla_extra_nova: it sets [spice] enabled")


@pytest.mark.parametrize(
    ("sessions", "whole", "limit", "warns"),
    [(200, 40_000, 0, False), (500, 40_000, 18_000, False), (500, 22_000, 11_000, True)],
)
def test_haproxys_limit_follows_the_nodes_and_leaves_half_to_the_apis(
    plan, sessions, whole, limit, warns
):
    files = {"kolla/globals.yml": f"haproxy_max_connections: {whole}"}
    made = plan(files, controllers=3, kerbside_max_sessions=sessions)
    assert made.spice_connections == limit
    assert [each.where for each in made.warnings] == ["haproxy_max_connections"] * warns


def test_haproxys_templates_change_only_with_a_thought_for_the_stamp():
    """On a change, see whether HAPROXY_REVISION has to change too, and then put the digest here."""
    paths = sorted((ROOT / "environments/kerbside").glob("kolla/config/haproxy*/**/*.cfg"))
    assert hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12] == "4687825a8500"


@pytest.mark.parametrize(
    "files",
    [
        {"kolla/globals.yml": "nova_spice_image_compression: off"},
        {"kolla/globals.yml": "nova_spice_image_compression: 'off'"},
        {"kolla/config/nova.conf": "[spice]\nimage_compression = off"},
    ],
)
def test_pictures_without_compression_are_refused(plan, files):
    assert ["compression off" in each for each in refusals(plan(files))] == [True]


def test_an_external_database_gets_tls_whenever_kollas_services_use_it(plan):
    files = {"kolla/globals.yml": "enable_mariadb: false\ndatabase_enable_tls_internal: true"}
    database = plan(files).database
    assert (database.tls, database.proxysql) == (True, False)
