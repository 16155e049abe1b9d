"""The mixin joins a running cloud that has files of its own everywhere, and leaves it again."""

import json
import re
import subprocess
import sys
from functools import cache
from types import SimpleNamespace

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from harness.releases import NEWEST, OLDEST, RELEASES

from kayobe_kerbside.loadbalancer import config as balancer_config
from kayobe_kerbside.plan import horizon
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.site.store import SECRETS
from tests.render import readers, sites
from tests.support.render import ENVIRONMENT, ISOLATED, MIXIN, Site, cloud, contents, write
from tests.support.site import PlainSite

VAULT_PASSWORD = "open sesame"
# Each of these releases joins a site's files to ours in a way of its own.
OLDER = [pytest.param(name, marks=pytest.mark.slow) for name in ("2025.1", "2025.2")]
COMPARED = "2025.2"
NOVAS_HAPROXY = "ctl0/haproxy/services.d/nova-api.cfg"
HORIZONS = f"ctl0/horizon/{horizon.FILE}"


@pytest.fixture(scope="module")
def adopt(tmp_path_factory):
    @cache
    def on(release):
        root = tmp_path_factory.mktemp("lived-in")
        site = Site(root, RELEASES[release], sites.lived_in(), VAULT_PASSWORD)
        before = site.render() if release == COMPARED else None
        output = site.attach().play("precheck", "secrets", "certificates")
        return SimpleNamespace(site=site, before=before, output=output, render=site.render())

    return on


@pytest.fixture(scope="module", params=[NEWEST.name, *OLDER])
def adopted(request, adopt):
    return adopt(request.param)


@pytest.fixture
def render(adopted):
    return adopted.render


def passwords(render):
    vault = VaultLib([("default", VaultSecret(VAULT_PASSWORD.encode()))])
    return yaml.safe_load(vault.decrypt(render.config["passwords.yml"]))


def test_the_chosen_hypervisor_has_spice_beside_vnc(render, tmp_path):
    nova = readers.nova_conf(render, "spice0/nova-compute", tmp_path)
    url = "https://cloud.example.test:13443/nova-console.vv"
    assert nova["spice.spice_direct_proxy_base_url"] == url
    assert nova["spice.enabled"] == "true"
    assert nova["spice.server_listen"] == nova["spice.server_proxyclient_address"] == "192.0.2.11"
    assert nova["vnc.server_listen"] == "192.0.2.11"
    assert "vnc.enabled" not in nova
    assert nova["consoleauth.token_ttl"] == "60"
    assert ("spice.require_secure" in nova) == (render.release >= "2026.2")


def test_every_option_of_the_sites_own_survives(render, tmp_path):
    nova = readers.nova_conf(render, "spice0/nova-compute", tmp_path)
    places = ("global", "nova", "base", "environment", "host", "host_and_service")
    assert {nova[f"site.{place}"] for place in places} == {"yes"}
    assert nova["spice.streaming_mode"] == "all"


@pytest.mark.parametrize("path", ["vnc0/nova-compute", "ctl0/nova-compute-ironic", "ctl0/nova-api"])
def test_no_other_service_gets_an_option_of_ours(render, path, tmp_path):
    nova = readers.nova_conf(render, path, tmp_path)
    ours = [option for option in nova if option.startswith(("spice.", "consoleauth."))]
    assert ours == ["spice.streaming_mode"]


def test_a_rule_in_the_later_environment_is_extended(render):
    text = render.hosts["ctl0/nova-api/policy.yaml"]
    roles = {"old", "operator", "kerbside", "member", "base"}
    assert readers.allowed(text, sites.CONSOLE_TOKENS, roles) == {"operator", "kerbside"}
    assert readers.allowed(text, "site", roles) == {"base"}


def test_a_rule_in_the_base_config_is_extended(render):
    [text] = {t for p, t in render.hosts.items() if re.fullmatch("ctl0/keystone.*/policy.yaml", p)}
    roles = {"auditor", "kerbside", "member"}
    assert readers.allowed(text, "identity:list_groups", roles) == {"auditor", "kerbside"}
    assert readers.allowed(text, "identity:check_user_in_group", roles) == {"kerbside"}


def horizons_settings(render):
    """In a process of its own, since they add an importer."""
    show = "print(__import__('json').dumps([WEBROOT, MIDDLEWARE, kerbside_sources]))"
    given = "_, CACHES, MIDDLEWARE = str, {'default': {}}, ['theirs']"
    script = f"{given}\n{render.hosts[HORIZONS]}\n{show}"
    return json.loads(subprocess.check_output([sys.executable], input=script, text=True))


def test_horizon_gets_kollas_settings_and_then_our_code_as_it_was_written(render):
    ours = "kerbside_mixin.horizon.middleware.Desktops"
    assert horizons_settings(render) == ["/", ["theirs", ours], horizon.sources()]


@pytest.mark.slow
def test_a_sites_own_file_for_horizon_takes_the_place_of_kollas(tmp_path):
    own = "WEBROOT = '/{% raw %}{{ inventory_hostname }}{% endraw %}/'"
    files = cloud({"controllers": ["ctl0"], "compute": ["cmp0"]})
    site = Site(tmp_path, OLDEST, files | {f"kolla/config/horizon/{horizon.FILE}": own})
    webroot, _, sources = horizons_settings(site.attach().render())
    assert (webroot, sources) == ("/ctl0/", horizon.sources())


def test_haproxy_takes_our_file_after_the_sites_own_defaults(render, tmp_path):
    assert "kerbside" not in readers.haproxy(render, "ctl0", tmp_path)
    assert [bind for bind in readers.binds(render, "ctl0") if "kerbside" in bind[0]] == [
        ("kerbside_web_front", "192.0.2.2:13443"),
        (
            "kerbside_public_front",
            "203.0.113.2:13443 ssl crt /etc/haproxy/certificates/haproxy.pem",
        ),
        ("kerbside_spice_tls", "192.0.2.2:15898"),
        ("kerbside_spice_tls", "203.0.113.2:15898"),
        ("kerbside_spice_plaintext", "192.0.2.2:5899"),
        ("kerbside_spice_plaintext", "203.0.113.2:5899"),
    ]


def test_a_setting_wins_from_each_place_where_a_site_may_put_it(render):
    ours = render.hosts["ctl0/haproxy/services.d/kerbside.cfg"]
    assert [word for word in (":13443 ", ":15898\n", " gt 77 ") if word not in ours] == []
    assert "nova_console: spice" not in render.config["globals.yml"]


def test_novas_back_ends_alone_keep_tokens_out_of_the_log(render):
    silenced = {
        name
        for path, text in render.hosts.items()
        if path.startswith("ctl0/haproxy/services.d/")
        for name, lines in readers.sections(text).items()
        if sites.SILENCE in lines
    }
    assert silenced == {"nova_api_back", "nova_api_external_back"}


def test_secrets_stay_in_vault_beside_the_sites_own(adopted):
    held = passwords(adopted.render)
    assert held["site_password"] == "the site's"
    stored = contents(adopted.site.config / ENVIRONMENT)
    for name in ("kerbside-key.pem", "kerbside-ca-key.pem"):
        assert stored[f"kolla/certificates/{name}"].startswith("$ANSIBLE_VAULT")
    everything = "".join([adopted.output, *stored.values(), *adopted.render.config.values()])
    assert not [name for name in SECRETS if held[name] in everything]


def test_kollas_script_merges_proxysqls_files(adopted, tmp_path):
    prefix = "ctl0/proxysql/"
    hosts = adopted.render.hosts
    files = {name.removeprefix(prefix): hosts[name] for name in hosts if name.startswith(prefix)}
    ours = balancer_config.proxysql(make(PlainSite(tmp_path)), "a\"b\\c'd\\")
    files |= {name.removeprefix("/etc/kolla/proxysql/"): text for name, text in ours.items()}
    write(tmp_path / "etc/proxysql", files)
    [script] = NEWEST.kolla_venv().glob("lib/*/*/kolla/docker/proxysql/kolla_proxysql_config_sync")
    command = f"mount --bind {tmp_path}/etc /etc && {sys.executable} {script}"
    subprocess.run([*ISOLATED, "sh", "-c", command], check=True, capture_output=True)

    merged = (tmp_path / "etc/proxysql.cnf").read_text()
    logins = dict(re.findall(r'username = "(\w+)"\s+password = (.*)', merged))
    # ProxySQL's libconfig escapes quotes and backslashes as JSON does. Then it is read as SQL.
    assert json.loads(logins["kerbside"]) == "a\"b\\c''d\\"
    assert {"keystone", "nova_api", "root_shard_0"} < logins.keys()
    assert 'schemaname = "kerbside"' in merged


@pytest.mark.slow
def test_the_difference_is_our_additions_alone(adopt):
    story = adopt(COMPARED)
    before, after = story.before.hosts, story.render.hosts
    assert before.keys() <= after.keys()
    changed = {name for name in after if before.get(name) != after[name]}
    assert {name for name in changed if not name.endswith("/policy.yaml")} == {
        "spice0/nova-compute/nova.conf",
        "ctl0/haproxy/services.d/kerbside.cfg",
        NOVAS_HAPROXY,
        HORIZONS,
    }
    assert after[HORIZONS].startswith(before[HORIZONS])
    assert after[NOVAS_HAPROXY].replace(f"    {sites.SILENCE}\n", "") == before[NOVAS_HAPROXY]


@pytest.mark.slow
def test_after_detach_the_config_is_as_before(adopt, tmp_path):
    story = adopt(COMPARED)
    after = story.site.detach().render(kolla=False)
    story.site.attach()
    ours = re.compile(r"passwords.yml|certificates/kerbside-[\w-]+\.pem")
    before, left = (
        {name: text for name, text in render.config.items() if not ours.fullmatch(name)}
        for render in (story.before, after)
    )
    assert left == before
    kept = {name: value for name, value in passwords(after).items() if name not in SECRETS}
    assert kept == passwords(story.before)


FIND_HOOKS = """
import sys
from types import SimpleNamespace
from kayobe.cli.commands import HookDispatcher
import logging

config, name, target, skip = sys.argv[1:]
command = SimpleNamespace(
    app=SimpleNamespace(LOG=logging.getLogger()),
    cmd_name=name,
    run_kayobe_playbooks=lambda _, hooks: print(*hooks, sep="\\n"),
)
arguments = SimpleNamespace(config_path=config, environment="cloud", skip_hooks=skip)
HookDispatcher(command=command).run_hooks(arguments, target)
"""


def hooks(site, verb, target, skip=""):
    python = site.release.kayobe_venv() / "bin/python"
    arguments = (site.config, f"overcloud service {verb}", target, skip)
    return subprocess.check_output([python, "-c", FIND_HOOKS, *arguments], text=True).split()


def names(paths):
    return [re.sub(r".*/(\d+-)?(kerbside-)?|\.yml", "", path) for path in paths]


def test_hooks_run_in_order_and_validation_after_the_sites_own(adopted):
    before = ["precheck", "secrets", "certificates", "firewall", "image", "loadbalancer"]
    assert names(hooks(adopted.site, "deploy", "pre")) == ["site", *before]
    after = names(hooks(adopted.site, "deploy", "post"))
    assert after[:3] == ["account", "groups", "deploy"]
    assert after[-2:] == ["unnumbered", "validate"]
    assert names(hooks(adopted.site, "upgrade", "pre")) == before


def test_skip_hooks_kerbside_leaves_the_sites_own(adopted):
    assert names(hooks(adopted.site, "deploy", "post", skip="kerbside")) == ["unnumbered"]


def test_kollas_tags_select_only_the_hooks_that_decide_for_themselves(adopted):
    tags, ours = "glance", {"kerbside-precheck", "kerbside-firewall"}
    every = sorted((adopted.site.config / MIXIN).glob("hooks/overcloud-service-deploy/*/*.yml"))
    listing = adopted.site.kayobe("playbook", "run", "--list-tasks", "--tags", tags, *every)
    parts = re.split(r"^playbook: .*/\d+-([\w-]+)\.yml$", listing, flags=re.MULTILINE)
    assert len(parts) == 1 + 2 * len(every)
    listed = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert {name for name, text in listed.items() if re.search(r"\n {6}\S", text)} == ours


def test_every_playbook_passes_the_syntax_check(adopted):
    mixin = adopted.site.config / MIXIN
    every = [*mixin.glob("ansible/*.yml"), *mixin.glob("hooks/*/*/*.yml")]
    listing = adopted.site.kayobe("playbook", "run", "--list-tasks", *every)
    assert listing.count("\nplaybook: ") == len(every)
