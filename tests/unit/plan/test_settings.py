from dataclasses import fields

import pytest

from kayobe_kerbside.plan import settings
from kayobe_kerbside.problems import Problem, Refused
from tests.support.site import DEFAULTS, PlainSite

# These hold structures, which the modules that use them read.
STRUCTURED = {
    "kerbside_extra_sources",
    "kerbside_image_build_args",
    "kerbside_pools",
    "kerbside_profiles",
}
NAMES = [field.name for field in fields(settings.Settings)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")

    def read(**typed):
        site = PlainSite(folder, **{f"kerbside_{name}": value for name, value in typed.items()})
        problems = []
        return settings.read(site, problems), problems

    return read


def test_every_default_has_a_field_and_every_field_a_default():
    assert {settings.PREFIX + name for name in NAMES} == DEFAULTS.keys() - STRUCTURED


def test_the_defaults_are_the_documented_ones(read):
    chosen, problems = read()
    assert problems == []
    assert (chosen.mode, chosen.keep_novnc, chosen.restart) == ("managed", None, True)
    assert (chosen.api_port, chosen.secure_port, chosen.insecure_port) == (13002, 5898, 5899)
    assert (chosen.access_group, chosen.admin_group) == ("kerbside", "kerbside-admins")
    assert (chosen.console_ports, chosen.client_cidrs) == ((5900, 6031), ["0.0.0.0/0", "::/0"])


@pytest.mark.parametrize(
    ("name", "meant", "spellings"),
    [
        ("mode", "external", ["External", " external\n"]),
        ("api_port", 14000, [14000, "14000", " 14000 "]),
        ("keep_novnc", True, [True, "yes", "True", "ON", 1, "1"]),
        ("keep_novnc", False, [False, "no", "False", "off", 0]),
        ("keep_novnc", None, [None, ""]),
        ("restart", False, ["no", "false\n"]),
        ("drain_seconds", 0, [0, "0"]),
        ("console_ports", (5900, 6000), ["5900-6000", "5900:6000", "5900 - 6000", [5900, "6000"]]),
        ("console_ports", (5900, 5900), [5900]),
        ("users", ["ann"], ["ann", ["ann"], ["ann", "ann"], ["ann", None], "ann,"]),
        ("users", ["ann lee", "1234"], ["ann lee, 1234", ["ann lee", 1234]]),
        ("admins", [], [None, "", []]),
        ("client_cidrs", ["192.0.2.0/24"], ["192.0.2.0/24", "192.0.2.0/255.255.255.0"]),
        ("external_addresses", ["192.0.2.7"], ["192.0.2.7", ["192.0.2.7/32", " 192.0.2.7"]]),
        ("external_addresses", ["2001:db8::7"], ["2001:DB8:0::0007", "2001:db8::7/128"]),
        ("image", "[2001:db8::1]:4000/k@sha256:0a", ["[2001:db8::1]:4000/k@sha256:0a"]),
        ("public_url", "", [None]),
    ],
)
def test_each_way_of_typing_a_value_means_the_same(read, name, meant, spellings):
    for typed in spellings:
        chosen, problems = read(**{name: typed})
        assert (getattr(chosen, name), problems) == (meant, []), typed


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("mode", "manged", "managed, external or kolla"),
        ("api_port", 70000, "a whole number from 1 to 65535"),
        ("api_port", None, "a whole number from 1 to 65535"),
        ("api_port", True, "a whole number from 1 to 65535"),
        ("keep_novnc", "maybe", "true or false"),
        ("console_ports", "6031-5900", "a range of ports, such as 5900-6031"),
        ("console_ports", [5900, 5950, 6000], "a range of ports, such as 5900-6031"),
        ("client_cidrs", "example.com", "an IP address or a network, such as 192.0.2.0/24"),
        ("client_cidrs", "fe80::1%eth0", "an IP address or a network, such as 192.0.2.0/24"),
        ("external_addresses", "10.0.0.7/8", "either the one address 10.0.0.7 or the whole of"),
        ("keystone_role", "a or role:b", "a name of letters, digits"),
        ("database_name", "kerb-side", "up to 32 letters, digits and '_'"),
        ("access_group", "two\nlines", "text on one line"),
        ("base_image", "", "an image's name"),
        ("image_registry", "https://registry.example.com", "an image or registry, with no scheme"),
        ("report_path", "/tmp/", "the path of a file"),
    ],
)
def test_a_bad_value_is_named_with_what_is_expected(read, name, typed, expected):
    _, [problem] = read(**{name: typed})
    assert problem.where == f"kerbside_{name}"
    assert problem.fix.startswith(f"set it to {expected}")


def test_every_setting_can_be_bad_at_once_and_falls_back(read):
    chosen, problems = read(**{name: {"a": "mapping"} for name in NAMES})
    assert [problem.where for problem in problems] == [f"kerbside_{name}" for name in NAMES]
    assert (chosen.api_port, chosen.image_registry) == (13002, "")


def test_a_password_in_a_bad_value_is_not_repeated(read):
    _, [problem] = read(image_registry="https://ann:hunter2@registry.example.com")
    assert "hunter2" not in str(problem)


def test_a_setting_that_ansible_cannot_work_out_does_not_hide_the_others(tmp_path):
    class Undefined(PlainSite):
        def get(self, name, host="localhost"):
            if name == "kerbside_mode":
                raise Refused(Problem("it can't be worked out", name, "correct it"))
            return super().get(name, host)

    problems = []
    settings.read(Undefined(tmp_path, kerbside_restart="later"), problems)
    assert [problem.where for problem in problems] == ["kerbside_mode", "kerbside_restart"]
