"""The early look, with a Keystone that doesn't answer. tests/lab has it with one that does."""

import os

import pytest
import yaml

from kayobe_kerbside.keystone import precheck
from kayobe_kerbside.site.store import SECRETS
from tests.support.site import ENVIRONMENT, PlainSite, bare_cloud, healthy_cloud
from tests.support.task import LocalTask
from tests.unit import loopback

HELD = dict.fromkeys((*SECRETS, precheck.ADMIN_PASSWORD), "letters")
DIGITS = {"kolla/config/keystone.conf": "[security_compliance]\npassword_regex = .*[0-9]\n"}
DOWN = b"HTTP/1.0 503 Service Unavailable\r\n\r\n"


def task_at(folder, port, cloud=healthy_cloud, held=HELD, files=None, **variables):
    """On a site whose Keystone is at that port."""
    given = {
        "kolla/globals.yml": f"keystone_internal_url: http://127.0.0.1:{port}",
        f"{ENVIRONMENT}/kolla/passwords.yml": yaml.safe_dump(held),
    }
    site = PlainSite(
        folder, files=given | (files or {}), kolla_config_path=str(folder), **variables
    )
    return LocalTask(site, cloud)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_an_empty_cloud_passes_in_silence(tmp_path, servers):
    task = task_at(tmp_path, servers.refusing(), bare_cloud, held={}, files=DIGITS)
    assert (precheck.early_problems(task), task.said) == ([], [])


@pytest.mark.parametrize("state", ["refusing", "503", "hanging"])
def test_a_keystone_that_is_down_is_a_warning_and_a_short_wait(
    tmp_path, servers, monkeypatch, state
):
    def hang(sock):
        """Until the caller gives up."""
        requests.extend(filter(None, [sock.recv(4096)]))
        while sock.recv(4096):
            pass

    monkeypatch.setattr(precheck, "SECONDS", 0.2)
    requests = []
    ports = {
        "refusing": servers.refusing(),
        "503": servers.serve(loopback.says(DOWN)),
        "hanging": servers.serve(hang),
    }
    task = task_at(tmp_path, ports[state], files=DIGITS)
    assert precheck.early_problems(task) == []
    assert len(task.said) == 1
    assert len(requests) == 2 * (state == "hanging"), "It is tried once more, and no further"


def test_a_keystone_that_only_a_host_reaches_is_a_problem(tmp_path, servers):
    task, there = task_at(tmp_path, servers.refusing()), servers.listen().getsockname()
    task.on_host = lambda job, targets: job([there])
    [problem] = precheck.early_problems(task)
    assert problem.what.startswith("controller0 reaches Keystone there and the control host")
    task.tags = {"nova"}  # No hook of that run needs Keystone.
    assert precheck.early_problems(task) == []


def test_a_password_that_a_new_keystone_would_refuse_is_found(tmp_path, servers):
    task = task_at(tmp_path, servers.refusing(), bare_cloud, files=DIGITS)
    assert list(map(str, precheck.early_problems(task))) == [
        "kerbside_keystone_password: Keystone would refuse it, for the password_regex in"
        " kolla/config/keystone.conf. Fix: put one that matches in kolla/passwords.yml."
    ]


@pytest.mark.parametrize(
    ("change", "asks"),
    [
        ({}, False),
        ({"kerbside_keystone_user": "another"}, True),
        ({"kerbside_users": ["alice"]}, True),
        ({"held": HELD | {precheck.ADMIN_PASSWORD: "new"}}, True),
        ({"cloud": bare_cloud}, True),
    ],
)
def test_keystone_is_asked_only_if_something_may_have_changed(tmp_path, servers, change, asks):
    port = servers.serve(loopback.says(DOWN))
    precheck.remember(task_at(tmp_path, port))
    task = task_at(tmp_path, port, **change)
    precheck.early_problems(task)
    assert any("can't be checked" in warning for warning in task.said) == asks
