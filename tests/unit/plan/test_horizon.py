import re

import pytest

from kayobe_kerbside.plan import horizon, viewer
from kayobe_kerbside.plan.make import make
from tests.support.site import ENVIRONMENT, PlainSite

GLOBALS = f"{ENVIRONMENT}/kolla/globals.yml"


def plan(folder, files=None, **variables):
    made = make(PlainSite(folder, files=files, **{"kolla_enable_horizon": True} | variables))
    assert made.errors == []
    return made


def test_horizon_asks_the_internal_side_and_is_let_through_the_firewall(tmp_path):
    made = plan(tmp_path, kerbside_client_cidrs="192.0.2.0/24")
    assert made.button.hosts == ["controller0", "controller1"]
    assert made.button.door["inside"].startswith(made.door.api_url)
    assert made.button.door["public"] == made.door.url
    for row in (row for row in made.firewall if row.name == "front-door"):
        assert set(made.button.door["hosts"]) <= set(row.sources)


def test_with_one_vip_horizon_does_not_go_through_the_sites_gateway(tmp_path):
    one_vip = {GLOBALS: "kolla_external_vip_address: 10.0.0.2\nkolla_external_fqdn: 10.0.0.2"}
    made = plan(tmp_path, one_vip, kerbside_public_url="http://gateway.example.test")
    assert made.button.door["inside"] == "http://10.0.0.2:13002/nova-console.vv"


@pytest.mark.parametrize(
    "off", [{"kerbside_horizon_button": "no"}, {"kolla_enable_horizon": False}]
)
def test_there_is_no_button_where_it_or_horizon_is_off(tmp_path, off):
    assert plan(tmp_path, **off).button == horizon.Button()


@pytest.mark.parametrize(
    ("folder", "is_named"),
    [
        ("kolla/config/horizon", False),
        ("kolla/config/horizon/controller1", True),
        (f"{ENVIRONMENT}/kolla/config/horizon", True),
    ],
)
def test_a_sites_file_that_replaces_ours_is_named(tmp_path, folder, is_named):
    name = f"{folder}/{horizon.FILE}"
    assert (name in [each.where for each in plan(tmp_path, {name: ""}).warnings]) == is_named


@pytest.mark.parametrize("keeps_vnc", [False, True])
def test_skyline_is_told_that_it_needs_vnc(tmp_path, keeps_vnc):
    made = plan(tmp_path, {GLOBALS: "enable_skyline: yes"}, kerbside_keep_novnc=keeps_vnc)
    assert any("Skyline" in each.what for each in made.warnings) != keeps_vnc


def test_the_code_can_stand_in_a_raw_string_within_jinja():
    for text in horizon.sources().values():
        assert not re.search(r"'''|\{%[-+\s]*endraw", text)


def test_viewer_options_are_taken_as_operators_type_them():
    typed = {
        "FullScreen": "yes",
        "release_cursor": " ctrl+alt ",
        "disable-effects": ["all", "wallpaper"],
    }
    wanted = {"fullscreen": "1", "release-cursor": "ctrl+alt", "disable-effects": "all;wallpaper"}
    assert (viewer.options(typed), viewer.options(None)) == (wanted, {})


@pytest.mark.parametrize(
    ("key", "typed", "written"),
    [
        ("usb-filter", ["8,-1,-1,-1,0", "-1,-1,-1,-1,1"], "8,-1,-1,-1,0|-1,-1,-1,-1,1"),
        ("usb-filter", "0x08, -1, -1, -1, 0 | -1,-1,-1,-1,1", "0x08,-1,-1,-1,0|-1,-1,-1,-1,1"),
        ("release-cursor", ["ctrl", "alt"], "ctrl+alt"),
        ("toggle-fullscreen", "shift - f11", "shift+f11"),
        ("disable-effects", "wallpaper, animation", "wallpaper;animation"),
        ("tls-ciphers", ["HIGH", "!aNULL"], "HIGH:!aNULL"),
    ],
)
def test_each_viewer_option_is_written_as_the_viewer_reads_it(key, typed, written):
    assert viewer.options({key: typed}) == {key: written}


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"full-screen": True}, "such as fullscreen in place of 'full-screen'"),
        ({"host": "elsewhere"}, "in place of 'host'"),
        ({"fullscreen": "maybe"}, "fullscreen is true or false"),
        ({"proxy": "a\nhost=b"}, "proxy is text on one line"),
        ({"proxy": "a" * 2000}, "at most 1024"),
        ("fullscreen=1", "a mapping"),
        ({"proxy": "socks5://proxy:1080"}, "has no SOCKS"),
        ({"proxy": "http://me:a%40b@proxy:3128"}, "decodes nothing"),
        ({"usb-filter": [8, -1, -1, -1, 0]}, "rules of class,vendor"),
        ({"usb-filter": "no disks"}, "rules of class,vendor"),
        ({"disable-channels": "usbredir"}, "firewall_permitted_channels"),
        ({"color-depth": 24}, "16 or 32"),
    ],
)
def test_other_viewer_options_are_refused(tmp_path, typed, said):
    [problem] = make(PlainSite(tmp_path, kerbside_viewer_options=typed)).errors
    assert (problem.where, said in problem.fix) == ("kerbside_viewer_options", True)
