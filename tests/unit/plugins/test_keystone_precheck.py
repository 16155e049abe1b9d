"""The early look, with a Keystone that doesn't answer. tests/lab has it with one that does."""

import os
import subprocess
import sys

import pytest
import yaml

from kayobe_kerbside.plan.make import make
from kayobe_kerbside.plugins import keystone_precheck
from kayobe_kerbside.site.store import SECRETS, Store
from tests.support.site import ENVIRONMENT, PlainSite, bare_cloud, healthy_cloud
from tests.unit import loopback

HELD = dict.fromkeys((*SECRETS, keystone_precheck.ADMIN_PASSWORD), "letters")
DIGITS = {"kolla/config/keystone.conf": "[security_compliance]\npassword_regex = .*[0-9]\n"}
DOWN = b"HTTP/1.0 503 Service Unavailable\r\n\r\n"


class Precheck:
    """What the task hands over, on a site whose Keystone is at that port."""

    host = "controller0"

    def __init__(self, folder, port, cloud=healthy_cloud, held=HELD, files=None, **variables):
        given = {
            "kolla/globals.yml": f"keystone_internal_url: http://127.0.0.1:{port}",
            f"{ENVIRONMENT}/kolla/passwords.yml": yaml.safe_dump(held),
        }
        self.site = PlainSite(folder, files=given | (files or {}), **variables)
        self.plan, self.store = make(self.site), Store(self.site)
        self.cloud, self.output = cloud(self.plan), folder / "kerbside"
        self.variables, self.warnings = {}, []

    def on_host(self, job, **arguments):
        return job(**arguments)

    def warn(self, warnings):
        self.warnings += map(str, warnings)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_an_empty_cloud_passes_in_silence(tmp_path, servers):
    step = Precheck(tmp_path, servers.refusing(), bare_cloud, held={}, files=DIGITS)
    assert (keystone_precheck.early_problems(step), step.warnings) == ([], [])


@pytest.mark.parametrize("state", ["refusing", "503", "hanging"])
def test_a_keystone_that_is_down_is_a_warning_and_a_short_wait(
    tmp_path, servers, monkeypatch, state
):
    def hang(sock):
        """Until the caller gives up."""
        requests.extend(filter(None, [sock.recv(4096)]))
        while sock.recv(4096):
            pass

    monkeypatch.setattr(keystone_precheck, "SECONDS", 0.2)
    requests = []
    ports = {
        "refusing": servers.refusing(),
        "503": servers.serve(loopback.says(DOWN)),
        "hanging": servers.serve(hang),
    }
    step = Precheck(tmp_path, ports[state], files=DIGITS)
    assert keystone_precheck.early_problems(step) == []
    assert len(step.warnings) == 1
    assert len(requests) == 2 * (state == "hanging"), "It is tried once more, and no further"


def test_a_keystone_that_only_a_host_reaches_is_a_problem(tmp_path, servers):
    step, there = Precheck(tmp_path, servers.refusing()), servers.listen().getsockname()
    step.on_host = lambda job, targets: job([there])
    [problem] = keystone_precheck.early_problems(step)
    assert problem.what.startswith("controller0 reaches Keystone there and the control host")
    step.variables["ansible_run_tags"] = ["nova"]  # No hook of that run needs Keystone.
    assert keystone_precheck.early_problems(step) == []


def test_a_password_that_a_new_keystone_would_refuse_is_found(tmp_path, servers):
    step = Precheck(tmp_path, servers.refusing(), bare_cloud, files=DIGITS)
    assert list(map(str, keystone_precheck.early_problems(step))) == [
        "kerbside_keystone_password: Keystone would refuse it, for the password_regex in"
        " kolla/config/keystone.conf. Fix: put one that matches in kolla/passwords.yml."
    ]


@pytest.mark.parametrize(
    ("change", "asks"),
    [
        ({}, False),
        ({"kerbside_keystone_user": "another"}, True),
        ({"kerbside_users": ["alice"]}, True),
        ({"held": HELD | {keystone_precheck.ADMIN_PASSWORD: "new"}}, True),
        ({"cloud": bare_cloud}, True),
    ],
)
def test_keystone_is_asked_only_if_something_may_have_changed(tmp_path, servers, change, asks):
    port = servers.serve(loopback.says(DOWN))
    keystone_precheck.remember(Precheck(tmp_path, port))
    step = Precheck(tmp_path, port, **change)
    keystone_precheck.early_problems(step)
    assert any("can't be checked" in warning for warning in step.warnings) == asks


def test_the_precheck_doesnt_pay_for_openstacksdk():
    script = f"import sys, {keystone_precheck.__name__}; assert 'openstack' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
