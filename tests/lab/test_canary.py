"""The canary: what it keeps, what it sweeps, and how it fits a cloud that isn't the default."""

import json
import os
import signal
import subprocess
import time
import uuid

import pytest
from harness import hosts
from harness.shell import wait_until
from keystoneauth1.identity import v3

from kayobe_kerbside.api import login
from kayobe_kerbside.canary import bootdisk, canary, lease, proof, resources
from kayobe_kerbside.canary.tenancy import NAME, Choices, Tenancy
from kayobe_kerbside.pools import read, rest
from kayobe_kerbside.report.model import Report
from tests.support.lab import descendants

VALIDATION = Choices(may_register=True)
NOT_TRIED = {"step": "name", "fault": "unresolved", "detail": "", "seconds": 0, "facts": {}}


def prove(cloud, choices=VALIDATION):
    """The canary's own checks, by id. Other tests go through the door."""
    report, names = Report(), {host: host for host in hosts.HYPERVISORS}
    proof.prove(report, cloud, [names], lambda url, **_: [NOT_TRIED], choices=choices)
    return {check.id: check for check in report.checks if check.id.startswith("canary.")}


def assert_passes(found):
    assert [check.status for check in found.values()] == ["pass"] * 3, found
    return found


def held(lab):
    """The runs that hold anything, in any project."""
    compute = lab.admin.compute
    things = (
        *compute.servers(details=False, all_projects=True),
        *compute.flavors(is_public=False),
        *lab.admin.image.images(),
    )
    return {lease.run_of(thing.name) for thing in things} - {""}


def keystone(lab):
    """A new revocation is the trace of a password that was set, or a user that was deleted."""
    identity = lab.admin.identity
    grants = identity.get("/role_assignments", raise_exc=True).json()["role_assignments"]
    events = identity.get("/OS-REVOKE/events", raise_exc=True).json()["events"]
    return (
        {thing.id for thing in (*identity.projects(), *identity.users())},
        {grant["links"]["assignment"] for grant in grants},
        max((event["revoked_at"] for event in events), default=""),
    )


@pytest.mark.slow
def test_later_runs_change_nothing_in_keystone_and_hold_nothing(lab):
    assert_passes(prove(lab.admin))
    before = keystone(lab)
    assert_passes(prove(lab.admin))
    with canary.canaries(lab.admin) as canaries:  # As check does.
        access = canaries.member.session.auth.get_access(canaries.member.session)
        assert (access.username, access.project_name) == (NAME, NAME)
        assert "admin" not in access.role_names
    assert keystone(lab) == before
    assert held(lab) == set()


@pytest.mark.slow
def test_an_application_credential_boots_in_its_own_project_and_changes_nothing(lab):
    identity, user_id = lab.admin.identity, lab.admin.session.get_user_id()
    made = identity.create_application_credential(user_id, "canary-test")
    lab.callback(identity.delete_application_credential, user_id, made)
    auth = v3.ApplicationCredential(
        login.keystone_url(lab.admin),
        application_credential_id=made.id,
        application_credential_secret=made.secret,
    )
    before = keystone(lab)
    found = assert_passes(prove(login.switch(lab.admin, auth), Choices()))
    assert "That a plain member gets one is not proved" in found["canary.console"].summary
    assert keystone(lab) == before
    assert held(lab) == set()


@pytest.mark.slow
def test_a_changed_password_and_a_quota_of_nothing_are_mended(lab):
    project = Tenancy(lab.admin, VALIDATION).project
    identity = lab.admin.identity
    identity.update_user(next(identity.users(name=NAME)), password="changed0by0hand")
    lab.admin.compute.update_quota_set(project.id, instances=0, force=True)
    assert_passes(prove(lab.admin))


@pytest.mark.slow
def test_the_sites_own_are_used_and_destroy_leaves_them_as_they_were(lab):
    admin, identity = lab.admin, lab.admin.identity
    lab.callback(prove, admin)  # Later tests expect what validation keeps.
    project = identity.create_project(name="theirs", domain_id="default")
    lab.callback(identity.delete_project, project)
    image = admin.image.create_image(
        name="theirs", data=bootdisk.image(), disk_format="raw", container_format="bare",
        visibility="private", allow_duplicates=True, owner=project.id,
    )  # fmt: skip
    lab.callback(admin.image.delete_image, image)
    flavor = admin.compute.create_flavor(name="theirs", vcpus=1, ram=96, disk=1, is_public=False)
    lab.callback(admin.compute.delete_flavor, flavor)

    missing = prove(admin, Choices(image="absent", may_register=True))["canary.boot"]
    assert (missing.status, "no image 'absent'" in missing.summary) == ("skip", True)
    choices = Choices("theirs", "theirs", "theirs", may_register=True)
    with canary.canaries(admin, Tenancy(admin, choices)) as canaries:
        server = canaries.settled(canaries.boot(hosts.HYPERVISORS[0]))
        assert (server.status, server.project_id) == ("ACTIVE", project.id)
        assert (server.image.id, server.flavor.ram) == (image.id, 96)
        assert canaries.tenancy.no_member == ""
    admin.compute.update_quota_set(project.id, instances=0, force=True)
    lab.callback(admin.compute.revert_quota_set, project.id)
    assert "theirs has no quota" in prove(admin, choices)["canary.boot"].summary

    before = keystone(lab)
    changes = [
        "take back the administrator's role on the project theirs",
        f"delete the user {NAME}",
        f"delete the project {NAME}",
    ]
    assert canary.destroy(admin, check=True) == changes
    assert keystone(lab) == before
    assert canary.destroy(admin, check=False) == changes
    assert canary.destroy(admin, check=False) == []
    assert not list(identity.role_assignments(scope_project_id=project.id))
    assert identity.get_project(project.id).tags == []
    assert admin.image.get_image(image.id).status == "active"
    assert admin.compute.get_flavor(flavor.id).name == "theirs"


def fill(lab, host):
    """Claims the host's free memory in Placement, for a consumer that Nova doesn't know."""
    placement, provider = rest.placement(lab.admin), read.hypervisors(lab.admin)[host].provider
    memory = placement.get(f"/resource_providers/{provider}/inventories/MEMORY_MB")
    used = placement.get(f"/resource_providers/{provider}/usages")["usages"]["MEMORY_MB"]
    free = int((memory["total"] - memory["reserved"]) * memory["allocation_ratio"]) - used
    path = f"/allocations/{uuid.uuid4()}"
    claim = {"allocations": {provider: {"resources": {"MEMORY_MB": free}}}}
    placement.call("PUT", path, claim | {"project_id": "filler", "user_id": "filler"})
    lab.callback(placement.call, "DELETE", path)


@pytest.mark.slow
def test_a_host_with_room_is_found_and_with_none_that_is_said(lab):
    *others, last = hosts.HYPERVISORS
    for host in others:
        fill(lab, host)
    assert assert_passes(prove(lab.admin))["canary.boot"].host == last
    fill(lab, last)
    boot = prove(lab.admin)["canary.boot"]
    assert (boot.status, "No hypervisor that is up has room" in boot.summary) == ("skip", True)
    assert held(lab) == set()


@pytest.mark.slow
def test_what_dead_runs_left_is_swept_and_a_live_one_elsewhere_is_spared(lab):
    admin, now = lab.admin, int(time.time())
    holder = json.dumps({"machine": "another control host", "pid": 1, "until": 0})
    admin.identity.create_project(
        name="kerbside-canary-left", domain_id="default", tags=[canary.TAG], description=holder
    )
    tenancy = Tenancy(admin, VALIDATION)
    dead, live = (f"kerbside-canary-{now + ahead}-00000000-1-abcdef" for ahead in (-60, 600))
    for name in (dead, live):
        run = canary.Canaries(admin, tenancy.project, tenancy)
        run.name = name
        lab.callback(resources.sweep, admin, tenancy.project.id, name)
        run.settled(run.boot(hosts.HYPERVISORS[0]))
    with canary.canaries(admin):
        assert not list(admin.identity.projects(tags=canary.TAG))
    assert held(lab) == {live}
    assert len(resources.find(admin, tenancy.project.id)[live].servers) == 1


@pytest.mark.slow
def test_an_interrupted_run_leaves_no_canary_and_a_concurrent_one_keeps_its_own(lab):
    def has_a_canary():
        servers = lab.admin.compute.servers(details=False, all_projects=True)
        return any(lease.run_of(server.name) for server in servers)

    with canary.canaries(lab.admin) as others:
        command, env = lab.command(*lab.playbook_arguments("validate"))
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(command, env=env, start_new_session=True, **quiet) as run:
            wait_until(has_a_canary, "a canary")
            for pid in descendants(run.pid):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: held(lab) == {others.name}, "the janitor")
    assert held(lab) == set()


@pytest.mark.slow
def test_no_enabled_hypervisor_is_a_skip_with_a_warning(lab):
    compute = lab.admin.compute
    for service in compute.services(binary="nova-compute"):
        compute.disable_service(service)
        lab.callback(compute.enable_service, service)
    run = lab.playbook("validate")
    assert "SKIP canary.boot: None of the hypervisors is up and enabled" in run.output
    assert "Kerbside front door: NOT PROVEN" in run.output
