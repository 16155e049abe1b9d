"""A pool's whole life, on the real scheduler. One test, because each reconfigure is slow."""

import json
from contextlib import ExitStack

import pytest
from harness import user

from kayobe_kerbside.canary import bootdisk
from kayobe_kerbside.pools import read, rest
from kayobe_kerbside.pools.write import Writer

pytestmark = pytest.mark.slow

TRAIT = "CUSTOM_KERBSIDE_POOL_STUDIO"
FLAVOR = {"name": "studio.small", "vcpus": 1, "ram": 128, "disk": 1}
STUDIO = {"name": "studio", "hosts": ["compute1"], "projects": ["design"], "flavors": [FLAVOR]}


def snapshot(admin):
    """All that a pool touches, with each host's whole lists of traits and aggregates."""
    state, placement = read.state(admin), rest.placement(admin)
    return state, {
        (host, kind): set(placement.get(f"/resource_providers/{found.provider}/{kind}")[kind])
        for host, found in state.hypervisors.items()
        for kind in ("traits", "aggregates")
    }


def landed(lab, server):
    """Its host, or None if the scheduler found none."""
    found = lab.admin.compute.get_server(server.id)
    if found.status == "ERROR":
        assert "No valid host" in found.fault["message"]
        return None
    assert found.status == "ACTIVE"
    return found.compute_host


def outcomes(report):
    return {(check["id"], check["host"]): check["status"] for check in report["checks"]}


def test_a_pool_from_its_declaration_to_its_removal(lab):
    design, other = lab.member("design"), lab.member("other")
    assert lab.flavor  # It is made when first wanted, and must be in the snapshot.
    before = snapshot(lab.admin)
    with ExitStack() as undo:
        crafted = other.image.create_image(
            name="crafted",
            data=bootdisk.image(),
            disk_format="raw",
            container_format="bare",
            allow_duplicates=True,
            validate_checksum=False,
            meta={f"trait:{TRAIT}": "required"},
        )
        undo.callback(lab.admin.image.delete_image, crafted.id)
        undo.callback(remove, lab, design, other)

        lab.set(kerbside_pools=[STUDIO])
        sleeping_keys_are_refused(lab)
        the_pool_is_made(lab, design, before)
        # The trait alone keeps no one out.
        intruder = lab.boot(other, image=crafted.id)
        assert landed(lab, intruder) == "compute1"
        validation_fails_and_the_playbook_mends(lab)

        lab.reconfigure("nova")
        assert lab.playbook("pools").changed == 0
        desk = lab.boot(design, flavor=design.compute.find_flavor(FLAVOR["name"], False).id)
        assert landed(lab, desk) == "compute1"
        assert landed(lab, lab.boot(design)) is None
        assert landed(lab, lab.boot(other)) == "compute0"
        assert landed(lab, lab.boot(lab.admin, host="compute1")) is None
        assert landed(lab, lab.boot(other, image=crafted.id)) is None
        assert user.picture(user.console_url(design, desk.id)).startswith(b"\x89PNG")
        validation_passes_and_the_listing_agrees(lab, desk, intruder)

        lab.set(kerbside_pools=[])
        refused = lab.playbook("pools", ok=False).output
        assert "openstack server resize --flavor" in refused
        assert desk.id in refused
    assert snapshot(lab.admin) == before


def sleeping_keys_are_refused(lab):
    compute = lab.admin.compute
    theirs = compute.create_aggregate(name="theirs")
    try:
        compute.set_aggregate_metadata(theirs, **{"trait:CUSTOM_ASLEEP": "required"})
        assert "would wake trait:CUSTOM_ASLEEP" in lab.playbook("precheck", ok=False).output
    finally:
        compute.delete_aggregate(theirs)


def the_pool_is_made(lab, design, before):
    earlier = lab.boot(design)
    preview = lab.playbook("pools", "--check").output
    assert earlier.id in preview
    assert "will stop scheduling" in preview
    assert snapshot(lab.admin) == before

    run = lab.playbook("pools")
    assert run.changed
    assert "kayobe overcloud service reconfigure" in run.output
    key = "compute1", "traits"
    assert snapshot(lab.admin)[1][key] == before[1][key] | {TRAIT}


def validation_fails_and_the_playbook_mends(lab):
    state = read.state(lab.admin)
    provider = state.hypervisors["compute1"].provider
    Writer(lab.admin, state).set_provider_aggregate("studio", provider, present=False)
    found = outcomes(lab.validate())
    assert found["pools.scheduler", "controller0"] == found["pools.placement", None] == "fail"
    assert "add compute1 to Placement's aggregate" in lab.playbook("pools").output


def validation_passes_and_the_listing_agrees(lab, desk, intruder):
    report = lab.validate()
    found = outcomes(report)
    assert report["ok"]
    assert found["pools.drift", None] == found["canary.console", "compute1"] == "pass"

    run = lab.cli("instances", "--host", "compute1", "--json", ok=False)
    states = {row["id"]: row["states"] for row in json.loads(run.stdout)["instances"]}
    assert (run.returncode, states[desk.id], states[intruder.id]) == (1, ["ready"], ["wrong-pool"])


def remove(lab, *members):
    for compute in (member.compute for member in members):
        for server in list(compute.servers()):
            compute.delete_server(server)
            compute.wait_for_delete(server, interval=1)
    lab.set(kerbside_pools=[])
    lab.playbook("pools")
    lab.reconfigure("nova")
