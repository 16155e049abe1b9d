import pytest

from kayobe_kerbside.nodes import checks
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.precheck import hosts
from kayobe_kerbside.report.model import Report
from tests.support.site import PlainSite, bare_cloud, healthy_cloud

TLS = "kolla_enable_tls_external: true\n"


@pytest.fixture
def plan(tmp_path):
    def beside_the_role(text):
        files = {"kolla/globals.yml": "enable_kerbside: true\n" + text}
        return make(PlainSite(tmp_path, files=files, kerbside_mode="kolla"))

    return beside_the_role


def front_door(plan):
    return {row.network: row.ports for row in plan.firewall if row.name == "front-door"}


def test_the_url_is_https_even_where_the_cloud_has_no_tls(plan):
    assert plan("").door.url == "https://cloud.example.com:13002/nova-console.vv"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("kerbside_external_fqdn: vdi.test", "cloud.example.com"),
        ("kerbside_spice_direct_proxy_base_url: https://vdi.test", "cloud.example.com"),
        ("keystone_external_fqdn: Identity.test", "identity.test"),
    ],
)
def test_the_certificate_is_for_the_name_in_the_console_file(plan, text, name):
    assert plan(text).certificate.public_host == name


def test_the_firewall_follows_the_roles_public_port(plan):
    made = plan("kerbside_api_public_port: 14443")
    assert made.errors == []
    assert front_door(made) == {
        "internal": ["5898", "5899", "13002"],
        "public": ["5898", "5899", "14443"],
    }


def test_the_firewall_leaves_the_single_front_end_alone(plan):
    made = plan(TLS + "haproxy_single_external_frontend: true")
    assert made.errors == []
    assert front_door(made)["public"] == ["5898", "5899"]


@pytest.mark.parametrize("variable", ["kerbside_vdi_secure_port", "kerbside_api_public_port"])
def test_a_port_that_is_taken_is_named_as_the_role_names_it(plan, variable):
    assert [problem.where for problem in plan(f"{variable}: 5000").errors] == [variable]


@pytest.mark.parametrize(("absent", "ok"), [("kerbside_api", True), ("kerbside_proxy", False)])
def test_the_roles_api_may_be_on_other_hosts(plan, absent, ok):
    made, report = plan(""), Report()
    cloud = healthy_cloud(made)
    del cloud["controller0"]["survey"]["containers"][absent]
    checks.check_nodes(report, made, cloud)
    assert report.ok == ok


def handing_over(folder, **layers):
    plan = make(PlainSite(folder))
    cloud = bare_cloud(plan)
    listener = {"address": "192.0.2.2", "port": 5898, "program": "haproxy"}
    cloud["controller0"]["survey"].update(listeners=[listener], **layers)
    return [problem.what for problem in hosts.problems(plan, cloud)]


def test_haproxy_may_still_run_on_the_roles_removed_files(tmp_path):
    assert handing_over(tmp_path, patched_haproxy={"generated": None, "running": {}}) == []


def test_the_roles_haproxy_files_have_to_go(tmp_path):
    there = {"generated": {}, "running": {}}
    [what] = handing_over(tmp_path, haproxy=there, patched_haproxy=there)
    assert "the patched role's HAProxy files" in what
