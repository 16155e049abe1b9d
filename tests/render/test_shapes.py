"""Each shape of site, rendered once, on one release or another."""

import pytest
from harness.releases import RELEASES

from kayobe_kerbside.agent.survey import NO_DATABASE
from tests.render import readers, sites
from tests.support.render import Site

pytestmark = pytest.mark.slow

URL, ADDRESS = "spice.spice_direct_proxy_base_url", "spice.server_proxyclient_address"


@pytest.fixture(scope="class")
def render(request, tmp_path_factory):
    shape, release = request.cls.site
    site = Site(tmp_path_factory.mktemp(shape.__name__), RELEASES[release], shape()).attach()
    site.play("precheck", "secrets", "certificates")
    return site.render()


def ours(render, host):
    return readers.sections(render.hosts[f"{host}/haproxy/services.d/kerbside.cfg"])


def servers(lines):
    return [line.split()[2] for line in lines if line.startswith("server ")]


def check_haproxy(render, host, folder):
    assert "kerbside" not in readers.haproxy(render, host, folder)
    # HAProxy accepts two front ends on one port, and then shares the connections between them.
    binds = [(name, bind.split()[0]) for name, bind in readers.binds(render, host)]
    for name, address in binds:
        assert "kerbside" not in name or [n for n, a in binds if a == address] == [name]


def check_keystone(render, host, folder):
    """The plan has Keystone and the database where Kolla tells Nova that they are."""
    nova, plan = readers.nova_conf(render, f"{host}/nova-api", folder), render.plan
    assert plan["cloud"]["keystone_internal"] == nova["keystone_authtoken.auth_url"] + "/v3"
    database = plan["database"]
    assert f"@{database['host']}:{database['port']}/" in nova["api_database.connection"]
    assert database["tls"] == ("ssl_ca" in nova["api_database.connection"])
    assert database["proxysql"] == any("/proxysql/users/" in name for name in render.hosts)


def check_html5_is_shut(render, host, folder):
    proxy = readers.nova_conf(render, f"{host}/nova-spicehtml5proxy", folder)
    conductor = readers.nova_conf(render, f"{host}/nova-conductor", folder)
    assert proxy["database.connection"] == NO_DATABASE != conductor["database.connection"]
    assert render.plan["groups"]["console_proxies"] == []


def sources(render, name):
    return [row["sources"] for row in render.plan["firewall"] if row["name"] == name]


class TestAllInOne:
    site = (sites.all_in_one, "2025.1")

    def test_nova_has_spice_alone(self, render, tmp_path):
        nova = readers.nova_conf(render, "aio/nova-compute", tmp_path)
        assert (nova["spice.enabled"], nova["vnc.enabled"]) == ("true", "false")
        assert nova[URL] == "http://192.0.2.2:13002/nova-console.vv"
        assert nova[ADDRESS] == "192.0.2.10"
        assert nova["oslo_policy.policy_file"] == "policy.yaml"

    def test_one_vip_has_only_the_public_side(self, render, tmp_path):
        check_haproxy(render, "aio", tmp_path)
        check_keystone(render, "aio", tmp_path)
        assert "kerbside_web_front" not in ours(render, "aio")

    def test_nova_gets_our_rule_in_the_sites_template_for_all_services(self, render):
        text = render.hosts["aio/haproxy/services.d/nova-api.cfg"]
        assert text.startswith("# haproxy_single_service_split.cfg.j2\n")
        assert sites.SILENCE in readers.sections(text)["nova_api_back"]

    def test_the_plan_follows_the_engine_the_registry_and_libvirt(self, render):
        assert render.plan["hosts"]["aio"]["engine"] == "podman"
        assert render.plan["image"]["name"].startswith("registry.example.test:4000/")
        assert not render.plan["cloud"]["libvirt_in_container"]
        assert "enable_nova_libvirt_container: false" in render.config["globals.yml"]

    def test_the_html5_proxy_that_this_release_always_deploys_is_shut(self, render, tmp_path):
        check_html5_is_shut(render, "aio", tmp_path)


class TestDefaults:
    site = (sites.defaults, "2026.1")

    def test_the_html5_proxy_is_shut(self, render, tmp_path):
        check_html5_is_shut(render, "ctl0", tmp_path)


class TestDefaultsOn20252(TestDefaults):
    site = (sites.defaults, "2025.2")


class TestSpreadOut:
    site = (sites.spread_out, "2026.1")

    def test_nova_has_its_address_without_the_html5_proxy(self, render, tmp_path):
        nova = readers.nova_conf(render, "cmp0/nova-compute", tmp_path)
        assert "spice.html5proxy_base_url" not in nova
        assert nova[ADDRESS] == "192.0.2.15"
        assert nova[URL] == "https://console.example.test/nova-console.vv"

    def test_ironic_gets_no_option_of_ours(self, render, tmp_path):
        nova = readers.nova_conf(render, "ctl0/nova-compute-ironic", tmp_path)
        assert not {URL, ADDRESS, "consoleauth.token_ttl"} & nova.keys()

    def test_haproxy_shares_the_external_front_end(self, render, tmp_path):
        check_haproxy(render, "lb0", tmp_path)
        check_keystone(render, "ctl0", tmp_path)
        assert "kerbside_public_front" not in ours(render, "lb0")

    def test_the_sites_own_template_for_nova_is_left_as_it_is(self, render):
        text = render.hosts["lb0/haproxy/services.d/nova-api.cfg"]
        assert text.startswith("# nova-api.cfg\n")
        assert sites.SILENCE not in readers.sections(text)["nova_api_back"]

    def test_the_back_ends_are_kerbsides_hosts_over_verified_tls(self, render):
        for name in ("kerbside_web_back", "kerbside_public_back"):
            lines = ours(render, "lb0")[name]
            assert servers(lines) == ["192.0.2.16:13002", "192.0.2.17:13002"]
            assert sum("ssl verify required" in line for line in lines) == 2

    def test_the_firewall_follows_the_hosts(self, render):
        balancers, nodes = ["192.0.2.13", "192.0.2.14"], ["192.0.2.16", "192.0.2.17"]
        assert sources(render, "consoles") == [nodes]
        assert sources(render, "nodes") == [balancers + nodes]

    def test_fluentd_tails_our_logs(self, render):
        assert "@type tail" in render.config["config/fluentd/input/kerbside-mixin.conf"]


class TestCellsOnIpv6:
    site = (sites.cells_on_ipv6, "2026.2")

    @pytest.mark.parametrize(("host", "address"), [("cmp1", "b"), ("cmp2", "c")])
    def test_each_cell_has_spice(self, render, host, address, tmp_path):
        nova = readers.nova_conf(render, f"{host}/nova-compute", tmp_path)
        assert nova[URL] == "http://[2001:db8:2::2]:13002/nova-console.vv"
        assert nova[ADDRESS] == nova["spice.server_listen"] == f"2001:db8:1::{address}"
        assert nova["spice.image_compression"] == "auto_glz"

    def test_haproxy_takes_the_addresses(self, render, tmp_path):
        check_haproxy(render, "ctl0", tmp_path)
        lines = ours(render, "ctl0")["kerbside_spice_tls_back"]
        assert servers(lines) == ["2001:db8:1::a:5898"] * 2

    def test_the_database_is_the_sites_own(self, render, tmp_path):
        check_keystone(render, "ctl0", tmp_path)
        assert render.plan["database"]["host"] == "db.example.test"
        assert not render.plan["database"]["root_user"]

    def test_each_cells_novnc_gets_through(self, render):
        assert sources(render, "consoles") == [[f"2001:db8:1::{n}" for n in "ade"]]


class TestNoHaproxy:
    site = (sites.no_haproxy, "2025.2")

    def test_nova_points_at_the_sites_own_balancer(self, render, tmp_path):
        nova = readers.nova_conf(render, "cmp0/nova-compute", tmp_path)
        assert nova[URL] == "https://console.example.test/nova-console.vv"
        assert nova["consoleauth.token_ttl"] == "300"
        check_keystone(render, "ctl0", tmp_path)

    def test_nothing_of_ours_is_written_for_haproxy(self, render):
        names = {**render.config, **render.hosts}
        assert not [name for name in names if name.endswith(("kerbside.cfg", "nova-api.cfg"))]

    def test_an_administrator_needs_no_rule(self, render):
        assert render.hosts["ctl0/nova-api/policy.yaml"].strip() == "site: role:base"


class TestOneVipOn443:
    site = (sites.one_vip_on_443, "2026.2")

    def test_it_has_the_certificate_of_kollas_own_apis(self, render, tmp_path):
        check_haproxy(render, "ctl0", tmp_path)
        binds = dict(readers.binds(render, "ctl0"))
        kollas = binds["keystone_internal_front"].split()[1:4]
        assert binds["kerbside_public_front"].split() == ["192.0.2.2:443", *kollas]
        assert kollas[-1].endswith("haproxy-internal.pem")

    def test_the_html5_proxy_is_shut(self, render, tmp_path):
        check_html5_is_shut(render, "ctl0", tmp_path)

    def test_the_node_has_a_high_port(self, render, tmp_path):
        assert servers(ours(render, "ctl0")["kerbside_public_back"]) == ["192.0.2.10:13443"]
        nova = readers.nova_conf(render, "cmp0/nova-compute", tmp_path)
        assert nova[URL] == "https://192.0.2.2:443/nova-console.vv"
