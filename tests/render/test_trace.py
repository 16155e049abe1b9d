"""``kayobe-kerbside trace`` with the real Kayobe, on files that the real Kolla generated."""

import json
import subprocess
from pathlib import Path

import pytest
from harness.releases import NEWEST

from kayobe_kerbside.agent import option
from kayobe_kerbside.trace import definitions, sources
from kayobe_kerbside.trace.lines import Lines
from kayobe_kerbside.trace.wanted import Configured
from tests.support import render
from tests.support.site import PlainSite

pytestmark = pytest.mark.slow

GROUPS = {"controllers": ["ctl0"], "network": ["ctl0"], "compute": ["cmp0"]}
OVERRIDE = f"{render.ENVIRONMENT}/kolla/config/nova/cmp0/nova.conf"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("trace")
    site = render.Site(root, NEWEST, render.cloud(GROUPS), vault_password="open").attach()
    site.render()
    # The hosts are this machine, and have no container engine.
    local = {"ansible_connection": "local", "ansible_become": False, "container_engine": "false"}
    there = {"node_config_directory": str(root / "hosts/cmp0")}
    render.write(site.config, {"local.yml": local, "kolla/globals.yml": there})
    return site


def trace(site, *words):
    command = [*render.ISOLATED, "kayobe-kerbside", "trace", *words]
    return subprocess.run(command, env=site.env, capture_output=True, text=True)


def test_a_new_override_wins_and_has_not_reached_the_host(site):
    render.write(site.config, {OVERRIDE: "[consoleauth]\ntoken_ttl = 30\n"})
    done = trace(site, "token_ttl", "--host", "cmp0", "--json")
    assert done.returncode == 1, done.stderr
    found = json.loads(done.stdout)
    assert [(row["environment"], row["text"], row["mark"]) for row in found["rows"][:2]] == [
        ("cloud", "30", "wins"),
        ("", "60", "stopped here"),
    ]
    assert [stop["id"] for stop in found["stops"]] == ["reconfigure-not-run", "not-running"]


def test_a_password_in_vault_is_compared_and_not_shown(site):
    generated = (site.root / "hosts/cmp0/nova-compute/nova.conf").read_text().splitlines()
    [password] = [
        a.value for a in option.assignments(generated) if a[1:3] == ("placement", "password")
    ]
    done = trace(site, "[placement]password", "--host", "cmp0")
    assert "placement_keystone_password: ***" in done.stdout, done.stderr
    assert done.stdout.count("STOPPED") == done.stdout.count("STOPPED not-running") == 1
    assert password not in done.stdout + done.stderr


def test_an_unknown_host_is_wrong_input(site):
    done = trace(site, "debug", "--host", "nowhere")
    assert (done.returncode, "the overcloud has no host nowhere" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("host", "address", "service"),
    [("cmp0", "192.0.2.11", "nova-compute"), ("ctl0", "192.0.2.10", "nova-api")],
)
def test_whatever_it_works_out_is_what_kolla_wrote(site, tmp_path, host, address, service):
    plain = PlainSite(
        tmp_path,
        groups=GROUPS,
        kolla_ansible_venv=site.env["KOLLA_VENV_PATH"],
        kolla_config_path=str(site.kolla_config),
        kolla_node_custom_config_path=str(site.kolla_config / "config"),
    )
    layers = definitions.below_globals(plain, service, host, address)
    variables = Lines([*layers, definitions.last_generated_globals(plain)])
    files = sources.last_generated(plain, service, host)
    written = {(line.section, line.key): [] for file in files for line in file.settings}
    generated = Path(site.root, "hosts", host, service, "nova.conf").read_text()
    for _, section, key, value in option.assignments(generated.splitlines()):
        written.setdefault((section, key), []).append(value)

    worked_out = {name: Configured.of(*name, files, variables).values for name in written}
    known = {name: values for name, values in worked_out.items() if values is not None}
    assert known == {name: written[name] for name in known}
    assert len(known) > len(written) * 0.7
