import configparser
import json
import sqlite3
from contextlib import closing
from datetime import datetime, timezone
from urllib.parse import unquote, urlsplit

import pytest
import yaml

from kayobe_kerbside import certificates
from kayobe_kerbside.loadbalancer import config as balancer_config
from kayobe_kerbside.nodes import config
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.problems import Refused
from kayobe_kerbside.site.store import SECRETS, Store
from tests.support.site import ENVIRONMENT, PlainSite

INI, SOURCES = "kolla/config/kerbside/kerbside.ini", "kolla/config/kerbside/sources.yaml"
AWKWARD = ["0123456", "a%b@c#d:e/f", "'it's'", '"a\\b"', "{{ x }} {% y", "; #", "pässwörd🔑"]
OVIRT = {"source": "old", "type": "ovirt", "url": "u", "username": "n", "ca_cert": "c"}


def render(folder, node="controller0", password="secret", **site):
    site = PlainSite(folder, **site)
    secrets = dict.fromkeys(SECRETS, password)
    return config.render(site, make(site), Store(site), node, secrets, None)


def options(files):
    """As Kerbside reads them."""
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(files["kerbside.ini"])
    return dict(parser["kerbside"])


def sources(files):
    return yaml.safe_load(files["sources.yaml"])


def refusals(folder, **site):
    with pytest.raises(Refused) as refusal:
        render(folder, **site)
    return refusal.value.problems


@pytest.mark.parametrize("password", AWKWARD)
def test_a_password_reaches_kerbside_unchanged(tmp_path, password):
    files = render(tmp_path, password=password)
    assert options(files)["keystone_service_auth_password"] == password
    assert unquote(urlsplit(options(files)["sql_url"]).password) == password
    assert sources(files)[0]["password"] == password


def test_a_node_that_is_no_controller_gets_its_own_address_and_a_certificate(tmp_path):
    site = PlainSite(tmp_path, groups={"kerbside": ["vdi0"]})
    plan, now = make(site), datetime.now(timezone.utc)
    issued = certificates.reconcile({}, plan.certificate, now)
    identity = certificates.load(issued, plan.certificate, now)
    files = config.render(site, plan, Store(site), "vdi0", dict.fromkeys(SECRETS, "s"), identity)
    address = site.get("internal_ips")["vdi0"]
    assert (options(files)["node_name"], options(files)["vdi_address"]) == ("vdi0", address)
    assert json.loads(files["runtime.json"])["address"] == address
    assert options(files)["proxy_host_subject"] == "O=OpenStack,CN=Kerbside"
    assert issued[certificates.CA_KEY] not in files.values()


def test_an_external_kerbside_gets_two_files_and_may_change_any_key(tmp_path):
    external = {"kerbside_mode": "external", "kerbside_public_url": "https://vdi.example.com"}
    files = render(tmp_path, "kerbside", files={INI: "[kerbside]\nnode_name = k1"}, **external)
    assert set(files) == {"kerbside.ini", "sources.yaml"}
    assert (options(files)["node_name"], options(files)["public_fqdn"]) == ("k1", "vdi.example.com")


def test_the_sites_cas_are_trusted_and_get_plain_line_ends(tmp_path):
    own = {
        "kolla/globals.yml": "nova_spice_require_secure: true",
        f"{ENVIRONMENT}/kolla/certificates/ca/root.crt": "\ufeffROOT\r\nCA\r\n",
        f"{ENVIRONMENT}/certificates/libvirt/cacert.pem": "LIBVIRT\r\n",
    }
    files = render(tmp_path, files=own, kolla_enable_tls_internal=True)
    [source] = sources(files)
    assert (files["cloud-ca.pem"], source["ca_cert"]) == ("ROOT\nCA\n", "LIBVIRT\n")
    assert files["libvirt-ca.pem"] == "LIBVIRT\n"
    assert (
        source["verify"] == options(files)["keystone_auth_verify"] == "/etc/kerbside/cloud-ca.pem"
    )


def test_later_layers_and_a_nodes_own_file_win(tmp_path):
    own = {
        INI: "[kerbside]\napi_grpc_workers = 1\napi_token_duration = 1\nlog_verbose = yes",
        f"{ENVIRONMENT}/{INI}": "[kerbside]\napi_grpc_workers = 2\napi_token_duration = 2",
        "kolla/config/kerbside/controller0/kerbside.ini": "[kerbside]\napi_grpc_workers = 3",
    }
    keys = ("log_verbose", "api_token_duration", "api_grpc_workers", "public_fqdn")
    for node, workers in ("controller0", "3"), ("controller1", "2"):
        merged = options(render(tmp_path, node, files=own))
        assert [merged[key] for key in keys] == ["True", "2", workers, "cloud.example.com"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff[kerbside]\r\nPUBLIC_FQDN: vdi.example.com  \r\nkeystone_auth_verify=No\r\n",
        "[DEFAULT]\n; why\npublic_fqdn = \"vdi.example.com\"\nkeystone_auth_verify = 'off'",
    ],
)
def test_an_ini_file_is_read_as_people_save_it(tmp_path, text):
    merged = options(render(tmp_path, files={INI: text}))
    assert (merged["public_fqdn"], merged["keystone_auth_verify"]) == ("vdi.example.com", "false")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (INI, "[kerbside]\npublic_fdqn = x", "did you mean public_fqdn?"),
        (INI, "[kerbside]\nvdi_secure_port = 1", "set kerbside_secure_port"),
        (INI, "[kerbside]\nfirewall_permitted_channels = main, usb", "smartcard, usbredir"),
        (INI, "[kerbside]\nfirewall_permitted_channels = ,", "some of main, display"),
        (INI, "[kerbside]\nkeystone_access_group =", "the name of a group"),
        (INI, "[kerbside]\nfirewall_mode = hunter2", "enforce or warn"),
        (INI, "[kerbside]\npublic_fqdn = x\n  sql_url = hunter2", "remove the indent"),
        (INI, "[kerbsid]\npublic_fqdn = x", "ignores the section [kerbsid]"),
        (INI, "[kerbside]\npublic_fqdn = x  # Ours", "a line of its own"),
        (INI, "sql_url = hunter2", "not a valid INI file"),
        (SOURCES, "- pasword: hunter2", "did you mean password?"),
        (SOURCES, "- password: [hunter2]", "one piece of text"),
        (SOURCES, "- password: null", "lacks password"),
        (SOURCES, "- password: 'hunter2", "not valid YAML"),
        (SOURCES, "- hunter2", "not a list of sources"),
        (SOURCES, "- verify: nope", "true, false or the full path"),
        (SOURCES, "- interface: private", "public, internal, admin"),
        (SOURCES, "- {source: b, type: vmware}", "use one of openstack"),
        (SOURCES, "- {source: b, type: static}", "lacks consoles"),
    ],
)
def test_a_bad_override_is_refused_without_showing_a_secret(tmp_path, name, text, words):
    [problem] = refusals(tmp_path, files={name: text})
    assert problem.where == name
    assert words in str(problem)
    assert "hunter2" not in str(problem)


def test_the_problems_of_every_file_are_listed_at_once(tmp_path):
    own = {INI: "[kerbside]\na = 1\nb = 2", SOURCES: "- {c: 3}"}
    found = refusals(tmp_path, files=own, kerbside_extra_sources=[OVIRT | {"password": 1.10}])
    assert [problem.where for problem in found] == [INI, INI, SOURCES, "kerbside_extra_sources"]


def test_this_cloud_comes_first_whatever_the_sites_order(tmp_path):
    text = """
- {source: desks, type: static, consoles: [{insecure_port: 5910, secure_port: null}]}
- {verify: no, interface: public, ca_cert: null}
"""
    files = render(tmp_path, files={SOURCES: text}, kerbside_extra_sources=OVIRT | {"password": 12})
    ours, static, extra = sources(files)
    assert (ours["source"], ours["verify"], ours["interface"]) == ("kolla", False, "public")
    assert "ca_cert" not in ours
    assert static["consoles"] == [{"insecure_port": 5910, "secure_port": None}]
    assert extra == OVIRT | {"password": "12"}


@pytest.mark.parametrize("typed", ["0123", "123", "1_000", "1.10", "no", "12:30", "2026-01-02"])
def test_an_unquoted_password_stays_as_it_was_typed(tmp_path, typed):
    [source] = sources(render(tmp_path, files={SOURCES: f"password: {typed}"}))
    assert source["password"] == typed


def test_an_extra_source_cannot_replace_this_cloud(tmp_path):
    extra = OVIRT | {"source": "kolla", "password": "p"}
    [problem] = refusals(tmp_path, kerbside_extra_sources=[extra])
    assert problem.what == "two sources are named 'kolla'"


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    own = {"kolla/globals.yml": "mariadb_default_database_shard_id: 1"}
    return make(PlainSite(tmp_path_factory.mktemp("site"), files=own))


@pytest.mark.parametrize("password", AWKWARD)
def test_proxysql_gets_the_password_and_routes_to_kollas_shard(sharded, password):
    files = balancer_config.proxysql(sharded, password)
    [user] = yaml.safe_load(files["/etc/kolla/proxysql/users/kerbside.yaml"])["mysql_users"]
    [rule] = yaml.safe_load(files["/etc/kolla/proxysql/rules/kerbside.yaml"])["mysql_query_rules"]
    # Kolla only adds the quotes, and ProxySQL's escapes are those of JSON. It then asks SQLite.
    read = json.loads('"' + user["password"] + '"')
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(f"SELECT '{read}'").fetchall() == [(password,)]
    assert (user["username"], user["default_hostgroup"]) == ("kerbside", 10)
    assert (rule["schemaname"], rule["destination_hostgroup"]) == ("kerbside", 10)


def test_a_running_proxysql_is_left_a_changed_file_so_that_kolla_restarts_it(sharded):
    users, rules = balancer_config.leaving_proxysql(sharded, has_our_user=True).values()
    assert (yaml.safe_load(users), rules) == ({"mysql_users": []}, None)
    assert set(balancer_config.leaving_proxysql(sharded, has_our_user=False).values()) == {None}


def test_with_no_password_both_of_proxysqls_files_go(sharded):
    assert balancer_config.proxysql(sharded, None) == dict.fromkeys(
        balancer_config.proxysql(sharded, "p")
    )


def test_the_front_ends_map_gains_one_entry_and_loses_it_again():
    kollas = "# BEGIN horizon\nexample.com horizon_external_back\n# END horizon\n"
    renamed = balancer_config.frontend_map(balancer_config.frontend_map(kollas, "old"), "vdi")
    entries = [line for line in renamed.splitlines() if not line.startswith("#")]
    assert entries == ["vdi kerbside_public_back", "example.com horizon_external_back"]
    assert balancer_config.frontend_map(renamed, "") == kollas
