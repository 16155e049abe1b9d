import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kayobe_kerbside.agent import option
from kayobe_kerbside.problems import Refused
from kayobe_kerbside.trace.follow import HostConfig, follow
from kayobe_kerbside.trace.request import Request
from tests.support.site import ENVIRONMENT, PlainSite

SECRET = "hunter2-x"
CONFIG = f"{ENVIRONMENT}/kolla/config"
GLOBALS = f"{ENVIRONMENT}/kolla/globals.yml"
TEMPLATE = """\
[DEFAULT]
debug = {{ logging_debug }}
host = {{ ansible_facts.hostname }}
bus = {{ bus_url }}
{% if nova_console == 'novnc' %}
[vnc]
enabled = true
{% elif nova_console == 'spice' %}
[vnc]
enabled = false
[spice]
enabled = true
{% endif %}
{% include 'more.j2' %}
"""
KOLLA = {
    "roles/nova-cell/templates/nova.conf.j2": TEMPLATE,
    "roles/nova-cell/templates/more.j2": '[libvirt]\nuri = "tcp://{{ api_interface_address }}"\n',
    "roles/nova/templates/nova.conf.j2": "[DEFAULT]\ndebug = api\n",
    "roles/nova-cell/defaults/main.yml": (
        "{logging_debug: '{{ all_debug }}', bus_url: 'amqp://nova:{{ word }}@bus/'}"
    ),
    "group_vars/all.yml": "{all_debug: false, nova_console: novnc}",
}


@pytest.fixture
def site(tmp_path):
    ours = {"only_on": [], "without_vnc": [], "compute": {"consoleauth": {"token_ttl": "60"}}}
    site = PlainSite(
        tmp_path,
        kolla_ansible_venv=str(tmp_path / "venv"),
        kolla_config_path=str(tmp_path / "kolla"),
        kolla_node_custom_config_path=str(tmp_path / "kolla/config"),
        lookup=lambda _: {"nova": ours},
    )
    for name, text in KOLLA.items():
        site.write(tmp_path / "venv/share/kolla-ansible/ansible" / name, text)
    return site


@pytest.fixture
def trace(site, tmp_path):
    """The host's two files are read by the real job. Its container shares this process's root."""
    state = {"Running": True, "Pid": os.getpid()}
    containers = [
        {"Name": name, "State": state, "Config": {"Labels": {}}, "Image": ""}
        for name in ("nova_compute", "nova_api", "kerbside_api")
    ]
    engine = site.write(tmp_path / "engine", f"#!/bin/sh\necho '{json.dumps(containers)}'\n")
    engine.chmod(0o755)

    def run(name, generated="", running="same", has="nova-compute", ini=""):
        request = Request.parse(name, "compute0")
        places = request.places(str(tmp_path / "host"))
        places[has]["inside"] = str(tmp_path / "inside")
        running = generated if running == "same" else running
        for key, text in {"generated": generated, "inside": running}.items():
            path = site.write(places[has][key], text or "")
            if text is None:
                path.unlink()
        copies = option.read(str(engine), places, request.name, "salt")
        assert SECRET not in json.dumps(copies)
        found = follow(site, request, HostConfig("10.0.0.12", places, copies, "salt"), "RUN", ini)
        assert SECRET not in found.as_text()
        return found

    return run


def stops(trace):
    return [stop.id for stop in trace.stops]


def marked(trace, mark):
    return [row.where for row in trace.rows if row.mark == mark]


@pytest.mark.parametrize("typed", ["spice.enabled", "[spice]enabled", " [SPICE] enabled\r"])
def test_an_option_is_named_in_any_usual_way(typed):
    assert Request.parse(typed, "h") == Request("h", "", "spice", "enabled")


@pytest.mark.parametrize("typed", ["sql_url", "SQL_URL", "kerbside.sql_url"])
def test_a_key_of_kerbsides_needs_no_service(typed):
    assert Request.parse(typed, "h") == Request("h", "kerbside", "kerbside", "sql_url")


@pytest.mark.parametrize(
    ("words", "where"),
    [
        ((f"password={SECRET}", "a,b", "nova-compote"), ["OPTION", "--service", "--host"]),
        (("kerbside.sql_uri", "h"), ["OPTION"]),
        (("spice.sql_url", "h", "kerbside"), ["OPTION"]),
        (("debug", "{{ x }}"), ["--host"]),
    ],
)
def test_wrong_usage_is_refused_all_at_once(words, where):
    with pytest.raises(Refused) as refusal:
        Request.parse(*words)
    assert [problem.where for problem in refusal.value.problems] == where
    assert SECRET not in str(refusal.value)


def test_kollas_default_is_shown_with_its_line_and_variable(trace):
    found = trace("debug", "debug = False")
    assert [(row.where, row.text, row.mark) for row in found.rows[:2]] == [
        (
            "Kolla's roles/nova-cell/templates/nova.conf.j2:2",
            "{{ logging_debug }} -> False",
            "wins",
        ),
        ("Kolla's roles/nova-cell/defaults/main.yml", "logging_debug: {{ all_debug }}", ""),
    ]
    assert (found.option, stops(found)) == ("[DEFAULT] debug", [])


def test_globals_win_through_a_chain_of_variables(site, trace):
    site.write("kolla/globals.yml", "all_debug: base")
    site.write(GLOBALS, "all_debug: true")
    found = trace("debug", "debug = True")
    assert (marked(found, "wins"), stops(found)) == ([GLOBALS], [])


def test_only_the_branch_that_kolla_takes_counts(trace):
    found = trace("vnc.enabled", "[vnc]\nenabled = false")
    assert marked(found, "wins") == ["Kolla's roles/nova-cell/templates/nova.conf.j2:10"]
    assert "true (not written" in found.rows[0].text
    assert "nova_console: spice" in found.as_text()


def test_an_included_template_is_followed(trace):
    found = trace("uri", "[libvirt]\nuri = tcp://10.0.0.12")
    assert marked(found, "wins") == ["Kolla's roles/nova-cell/templates/more.j2:2"]
    assert stops(found) == []


def test_overrides_come_in_kollas_order_with_their_environments(site, trace):
    order = {
        f"{CONFIG}/global.conf": "prod",
        "kolla/config/nova.conf": "base",
        "environments/kerbside/kolla/config/nova/nova-compute.conf": "kerbside",
        f"{CONFIG}/nova/compute0/nova.conf": "prod",
        "kolla/config/nova/compute0/nova-compute.conf": "base",
    }
    for name in [*order, f"{CONFIG}/nova/compute1/nova.conf", f"{CONFIG}/nova/nova-api.conf"]:
        if "kerbside" not in name:
            site.write(name, "\ufeff[consoleauth]\r\ntoken_ttl = 5\r\n")
    found = trace("token_ttl", "[consoleauth]\ntoken_ttl = 5")
    assert [(row.where, row.environment) for row in found.rows[:-2]] == list(order.items())
    assert (marked(found, "wins"), stops(found)) == (list(order)[-1:], [])


def test_files_of_one_name_keep_each_value(site, trace):
    site.write("kolla/config/nova.conf", "[pci]\nalias = a")
    site.write(f"{CONFIG}/nova.conf", "[pci]\nalias = b\n  c")
    assert stops(trace("alias", "[pci]\nalias = a\nalias = b\n        c")) == []
    assert stops(trace("alias", "[pci]\nalias = b\n        c")) == ["differs"]


@pytest.mark.parametrize(
    "name",
    [
        "config/nova/nova.conf",
        "config/nova-compute.conf",
        "config/nova/compute0.conf",
        "config/nova/compute/nova.conf",
        "config/nova_compute/nova.conf",
        "config/nova.conf.j2",
        "nova.conf",
    ],
)
def test_a_path_that_kolla_ignores(site, trace, name):
    site.write(f"kolla/{name}", "[DEFAULT]\ndebug = True")
    site.write("kolla/config/neutron.conf", "[DEFAULT]\ndebug = True")
    found = trace("debug", "debug = False")
    assert (stops(found), marked(found, "stopped here")) == (["ignored-path"], [f"kolla/{name}"])


def test_novas_api_has_no_file_for_one_host_and_service(site, trace):
    site.write("kolla/config/nova/compute0/nova-api.conf", "[DEFAULT]\ndebug = True")
    found = trace("debug", "debug = api", has="nova-api")
    assert (found.service, stops(found)) == ("nova-api", ["ignored-path"])


@pytest.mark.parametrize(
    ("last_run", "generated", "running", "expected"),
    [
        ("new", "new", "new", []),
        ("old", "old", "old", ["reconfigure-not-run"]),
        ("new", "edited", "new", ["hand-edit"]),
        ("new", "new", "old", ["not-restarted"]),
        ("new", "old", "old", ["differs"]),
        (None, "old", "old", ["differs"]),
        ("new", "new", None, ["not-running"]),
        ("new", None, None, ["not-deployed"]),
    ],
)
def test_where_it_stopped(site, trace, tmp_path, last_run, generated, running, expected):
    site.write(f"{CONFIG}/nova.conf", "debug = new")
    if last_run:
        site.write(tmp_path / "kolla/globals.yml", "{}")
        site.write(tmp_path / "kolla/config/nova.conf", f"debug = {last_run}")
    found = trace("debug", *(value and f"debug = {value}" for value in (generated, running)))
    assert stops(found) == expected
    assert len(marked(found, "stopped here")) == len(expected)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config/nova.conf", "debug = {{ ansible_facts.x }}"),
        ("config/nova.conf", "debug = {{ set_later | default('a') }}"),
        ("config/nova.conf", "{% if set_later is defined %}\ndebug = a\n{% endif %}"),
        ("config/nova.conf", "{% for name in names %}\n{{ name }} = a\n{% endfor %}"),
        ("config/nova.conf", "debug = a\n{% endif %}"),
    ],
)
def test_what_only_kolla_can_tell_is_not_guessed(site, trace, name, text):
    site.write(f"kolla/{name}", f"{{% raw %}}{text}\n{{% endraw %}}")
    found = trace("debug", "debug = other")
    assert (stops(found), "only Kolla can tell" in found.conclusion) == ([], True)


def test_a_variable_of_kollas_inventory_is_followed_to_its_file(site, trace):
    site.write("kolla/inventory/group_vars/control", "all_debug: not this host's")
    site.write("kolla/inventory/host_vars/compute0", "all_debug: a")
    found = trace("debug", "debug = a")
    assert stops(found) == []
    assert [row.where for row in found.rows if row.mark] == ["kolla/inventory/host_vars/compute0"]


def test_a_bare_name_in_several_sections_is_refused(trace):
    with pytest.raises(Refused, match=r"choose one of spice\.enabled, vnc\.enabled"):
        trace("enabled")


def test_an_option_that_nothing_sets(trace):
    assert trace("no_such").conclusion.startswith("No layer sets it")


@pytest.mark.parametrize("where", [GLOBALS, f"{ENVIRONMENT}/kolla/passwords.yml"])
def test_a_secret_in_a_url_is_compared_and_not_shown(site, trace, where):
    site.write(where, f"word: {SECRET}")
    found = trace("bus", f"bus = amqp://nova:{SECRET}@bus/")
    assert (found.rows[-1].text, stops(found)) == ("amqp://nova:***@bus/", [])
    assert stops(trace("bus", f"bus = amqp://nova:{SECRET}2@bus/")) == ["differs"]


def test_kerbsides_own_layers(site, trace):
    site.write(f"{CONFIG}/kerbside/compute0/kerbside.ini", f"[kerbside]\nauth_secret_seed={SECRET}")
    new, old = (f"[kerbside]\nauth_secret_seed = {seed}" for seed in (SECRET, "old"))

    def ask(generated, running):
        return trace("auth_secret_seed", generated, running, has="kerbside", ini=new)

    assert [row.environment for row in ask(new, new).rows] == ["kerbside", "prod", "", ""]
    assert stops(ask(old, old)) == ["reconfigure-not-run"]
    assert stops(ask(old, new)) == ["hand-edit"]
    assert stops(ask(new, old)) == ["not-restarted"]
    site.write("kolla/config/kerbside.ini", new)
    assert stops(ask(new, new)) == ["ignored-path"]


@given(st.text("a@:/, \"'%#\n", max_size=6))
def test_no_password_in_a_url_shows(noise):
    url = f"rabbit://u:{SECRET}{noise}{SECRET}@a:1,u:{SECRET}@b:1//"
    assert option.masked("transport_url", url) == "rabbit://u:***@b:1//"


@pytest.mark.parametrize("name", ["password", "memcache_secret_key", "fixed_key", "root_token_id"])
def test_a_secret_is_known_by_its_name(name):
    assert option.masked(name, SECRET) == "***"
    assert option.masked("token_ttl", "60") == "60"
