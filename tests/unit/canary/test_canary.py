"""What the canary decides without a cloud. ``tests/lab/test_canary.py`` has the rest."""

import json
import os
import re
import subprocess
import time
from types import SimpleNamespace

import pytest
from openstack.compute.v2.aggregate import Aggregate
from openstack.compute.v2.service import Service

from kayobe_kerbside.canary import canary, lease, placement, proof, tenancy
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.report.model import Report
from kayobe_kerbside.validate import jobs
from tests.support.site import PlainSite

SIZE = {"VCPU": 1, "MEMORY_MB": 128, "DISK_GB": 1}


def test_a_run_is_abandoned_once_its_process_or_its_time_has_ended():
    with subprocess.Popen(["true"]) as gone:
        pass
    mine = lease.new()
    dead = mine.replace(f"-{os.getpid()}-", f"-{gone.pid}-")
    elsewhere = f"kerbside-canary-{{}}-00000000-{gone.pid}-abcdef".format
    now = int(time.time())
    runs = mine, dead, elsewhere(now + 60), elsewhere(now - 60)
    assert list(map(lease.is_abandoned, runs)) == [False, True, False, True]


def test_only_a_runs_exact_name_is_taken_for_ours():
    run = lease.new()
    assert lease.run_of(run) == lease.run_of(f"{run}-0123abcd") == run
    for theirs in (None, "kerbside-canary", "kerbside-canary-signed", f"{run}-copy", f"my-{run}"):
        assert lease.run_of(theirs) == ""


def test_an_earlier_releases_project_is_abandoned_only_if_it_says_so():
    def holder(until):
        return json.dumps({"machine": "another", "pid": 1, "until": until})

    assert lease.is_abandoned_project(holder(0))
    for description in (holder(time.time() + 60), "The site's own", "", None, "7", "{}"):
        assert not lease.is_abandoned_project(description)


def test_the_password_is_the_same_in_every_release():
    """A change would set it again, and flush Keystone's token cache."""
    assert tenancy.password("secret", 0) == "mJ6@rE7!gM1#hV3#cT3#qK8%tD1@jM3@"
    assert tenancy.password("another", 0) != tenancy.password("secret", 0)


@pytest.mark.parametrize(
    "regex",
    [
        r"^(?=.*\d)(?=.*[a-zA-Z]).{7,}$",
        r"^(?=.*\d)(?=.*[a-z])(?=.*[A-Z])(?=.*[!@#$%^&*]).{14,20}$",
        r"^(?=.*\d)(?=.*[a-z])(?=.*[A-Z])(?=.*[@$!%*?&])[A-Za-z\d@$!%*?&]{8,}$",
        r"^[A-Za-z0-9]{8,12}$",
        r"^(?=.*[_-]).{40,}$",
    ],
)
def test_some_form_of_the_password_fits_a_sites_pattern(regex):
    forms = range(len(tenancy.FORMS))
    assert any(re.match(regex, tenancy.password("secret", form)) for form in forms)


@pytest.mark.parametrize(
    ("specs", "query"),
    [
        ({}, {"resources": "VCPU:1,MEMORY_MB:128,DISK_GB:1"}),
        (canary.PINNED, {"resources": "MEMORY_MB:128,DISK_GB:1,PCPU:1"}),
        (
            {"resources:VGPU": "1", "resources:DISK_GB": "0", "trait:CUSTOM_A": "required"},
            {"resources": "VCPU:1,MEMORY_MB:128,VGPU:1", "required": "CUSTOM_A"},
        ),
    ],
)
def test_placement_is_asked_for_what_the_flavor_takes(specs, query):
    assert placement.request(SIZE, specs) == query


def test_aggregates_stand_in_the_way_of_the_sites_project_and_flavor_only():
    hosts = {"a": "a.example", "b": "b.example"}
    aggregates = [
        Aggregate(hosts=["a.example"], metadata={"filter_tenant_id2": "theirs"}),
        Aggregate(hosts=["b.example"], metadata={"trait:CUSTOM_POOL": "required"}),
    ]
    assert placement.obstacles(hosts, aggregates, "ours", None) == {}
    assert placement.obstacles(hosts, aggregates, "ours", {"trait:CUSTOM_POOL": "required"}) == {}
    assert placement.obstacles(hosts, aggregates, "ours", {}) == {
        "b": "it is kept for flavors that require CUSTOM_POOL"
    }
    assert placement.obstacles(hosts, aggregates, "theirs", None) == {
        "b": "it is outside the aggregates of the canary's project"
    }


def test_no_room_is_said_only_when_no_host_has_any():
    hosts, faults = ["a", "b", "c"], dict.fromkeys("ab", "No valid host was found.")
    assert placement.explain(hosts, hosts, faults, {}, "VCPU:1").summary == (
        "No hypervisor that is up has room for the canary (VCPU:1) among a, b, c"
    )
    assert placement.explain(hosts, ["a"], faults, {}, "").summary == (
        "Nova didn't place the canary on b, and 1 more weren't tried."
        " For b, Nova says: No valid host was found."
    )
    assert placement.explain(hosts, ["a", "c"], faults, {"b": "it is kept"}, "").summary == (
        "Nova didn't place the canary on b. On b, it is kept"
    )


@pytest.mark.parametrize(
    ("fault", "status", "fix"),
    [
        ("No valid host was found. Scheduling failed: No hosts available for tenant", "skip", "=p"),
        ("Build aborted: Signature verification for the image failed: x.", "skip", "canary_image"),
        ("MessagingTimeout", "fail", "nova-scheduler"),
        ("libvirtError", "fail", "nova-compute.log"),
    ],
)
def test_a_fault_that_no_other_host_would_cure_is_named(fault, status, fix):
    verdict = proof.judge_fault("ERROR", fault, "p")
    assert (verdict.status, fix in verdict.fix) == (status, True)
    assert proof.judge_fault("ERROR", "No valid host was found. ", "p") is None


def test_with_the_canary_off_no_api_is_called_and_the_verdict_says_what_is_unproved(tmp_path):
    report = Report()
    plan = make(PlainSite(tmp_path, kerbside_canary="No"))
    jobs.check_console(report, plan, {}, admin=None, prober=None)
    assert {check.status for check in report.checks} == {"skip"}
    text = report.as_text("")
    assert text.startswith("SKIP canary.boot: kerbside_canary is off, so it is not proved that")
    assert text.endswith("Kerbside front door: NOT PROVEN")


@pytest.mark.parametrize(
    ("state", "reason", "expected"),
    [
        ("up", "AUTO: Connection to libvirt lost: 1", ["a"]),
        ("up", "Repair", []),
        ("down", "AUTO: ", []),
    ],
)
def test_only_a_hypervisor_that_has_lost_libvirt_is_waited_for(
    monkeypatch, state, reason, expected
):
    monkeypatch.setattr(proof, "LOOK_SECONDS", 0)
    disabled = Service(host="a", state=state, status="disabled", disabled_reason=reason)
    looks = iter([[disabled], [Service(host="a", state="up", status="enabled")]])
    admin = SimpleNamespace(compute=SimpleNamespace(services=lambda binary: next(looks)))
    assert proof.compute_hosts(admin) == expected
