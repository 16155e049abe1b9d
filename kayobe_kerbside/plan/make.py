"""Puts the plan together."""

from collections.abc import Iterator
from dataclasses import replace

from kayobe_kerbside import certificates
from kayobe_kerbside.plan import (
    capacity,
    cloud,
    door,
    firewall,
    horizon,
    hosts,
    image,
    misplaced,
    nova,
    patched,
    policy,
    pools,
    ports,
    profiles,
    qemu,
    settings,
    sources,
)
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, Refused, collecting
from kayobe_kerbside.site import overrides
from kayobe_kerbside.site.config import Noting, Site
from kayobe_kerbside.site.kolla.model import Kolla

CERTIFICATES = "kolla/config/kerbside/certificates.yml"
_NO_EXTERNAL_ADDRESS = Problem(
    "it is empty, so the mixin's rules on the hypervisors would refuse Kerbside",
    "kerbside_external_addresses",
    "list the addresses that Kerbside dials from",
)


def make(site: Site) -> Plan:
    """Makes the plan, and stops at no problem, so that the precheck can list them all."""
    if site.mixin not in site.layers:
        fix = "run kayobe-kerbside attach, and select that environment"
        raise Refused(
            Problem("it doesn't list kerbside under dependencies", "the environment", fix)
        )
    errors: list[Problem] = []
    warnings: list[Problem] = []
    site = Noting(site, errors)
    chosen = settings.read(site.real, errors)
    try:
        kolla = Kolla(site.real, errors)
    except Refused as refusal:
        raise Refused(*refusal.problems, *errors) from None
    chosen = patched.follow(site, chosen, kolla, errors)
    groups, known = hosts.groups(site, chosen, kolla), hosts.describe(site, kolla)
    facts = cloud.plan(site, kolla, groups.hypervisors, derives=bool(chosen.qemu_source))
    database = cloud.database(chosen, kolla)
    chosen = cloud.named_for_region(site, chosen, facts)
    on_hypervisors = cloud.on_hypervisors(kolla, groups.hypervisors)
    front = door.plan(chosen, kolla, errors, warnings)
    errors += cloud.problems(site, facts, database, chosen, kolla)
    errors += qemu.problems(chosen.qemu_source, on_hypervisors, facts.libvirt_image)
    errors += hosts.problems(site, chosen, groups, known, kolla)
    if chosen.mode == "managed":
        nodes = {name: known[name].address for name in groups.nodes if name in known}
        errors += door.on_a_node(front, nodes, facts.backend_tls)

    only_on = groups.hypervisors if groups.other_hypervisors else []
    theirs = overrides.for_nova(site, errors)
    compute = nova.plan(chosen, on_hypervisors, front.url, only_on, theirs)
    needs_rules = chosen.mode != "kolla" and chosen.keystone_role != "admin"
    role = chosen.keystone_role if needs_rules else None
    rules = policy.plan(site, role, errors, keeps_sessions=chosen.mode == "managed")

    with collecting(errors):
        errors += image.problems(site.real)

    rows, spec, source_types = [], None, set()
    with collecting(errors):
        rows = firewall.Table(site, chosen, front, groups, known).rows(errors)
    errors += ports.port_clashes(site, chosen, front, groups, kolla, rows, known)
    with collecting(errors):
        vips = [] if chosen.mode == "external" else [front.internal_vip, front.external_vip]
        spec = certificates.parse_spec(
            site.merged(CERTIFICATES), public_host=front.host, vips=vips, where=CERTIFICATES
        )
    with collecting(errors):
        source_types = {source["type"] for source in sources.extra(site)}

    conflicts: list[Problem] = []
    with collecting(errors):
        conflicts += misplaced.find(site, chosen, groups.nodes)
    if chosen.mode == "external" and not chosen.external_addresses:
        (warnings if chosen.firewall == "site" else conflicts).append(_NO_EXTERNAL_ADDRESS)
    conflicts += nova.switch_conflicts(on_hypervisors, chosen)
    conflicts += nova.conflicts(compute, chosen, front.url, groups.hypervisors)
    if chosen.mode == "managed":
        conflicts += nova.compression_conflicts(on_hypervisors, theirs)
    button = horizon.plan(kolla, front, groups, known)
    warnings += [
        *horizon.warnings(site, chosen, kolla, button),
        *cloud.warnings(facts),
        *hosts.warnings(site, kolla),
        *nova.warnings(on_hypervisors),
        *patched.warnings(chosen, kolla),
        *_exposures(chosen, front, facts),
    ]
    connections = capacity.plan(chosen, front, groups, kolla, warnings)
    ours = image.plan(site, chosen, kolla, source_types)
    declared = pools.plan(site, kolla, groups, theirs, errors)
    assigned = profiles.plan(site, errors)
    errors += profiles.problems(assigned, chosen, groups)
    compute = replace(
        compute, without_vnc=profiles.hosts_without_vnc(assigned, declared.declared, groups)
    )
    conflicts += nova.vnc_conflicts(compute)
    central_logging = chosen.mode == "managed" and kolla.flag("enable_central_logging")
    return Plan(
        settings=chosen,
        cloud=facts,
        database=database,
        door=front,
        hosts=known,
        groups=groups,
        nova=compute,
        policy=rules,
        firewall=rows,
        certificate=spec,
        image=ours,
        pools=declared,
        central_logging=central_logging,
        conflicts=conflicts,
        warnings=warnings,
        errors=list(dict.fromkeys(errors)),
        spice_connections=connections,
        button=button,
        profiles=assigned,
    )


def checked(plan: Plan) -> Plan:
    if plan.errors:
        raise Refused(*plan.errors)
    return plan


def _exposures(
    chosen: settings.Settings, front: door.Door, facts: cloud.Cloud
) -> Iterator[Problem]:
    if chosen.mode != "managed" and facts.shares_keystone and facts.region != cloud.FIRST_REGION:
        what = "a Kerbside that the mixin doesn't run asks the first Nova in Keystone's catalog"
        yield Problem(
            what, "kerbside_mode", f"if that isn't {facts.region}'s, use the mode managed"
        )
    if chosen.mode == "managed" and not front.balanced:
        what = "without HAProxy nothing limits requests, ends TLS or hides the web UI"
        yield Problem(what, "kolla_enable_haproxy", "do these in the site's own load balancer")
    if chosen.mode != "managed" and chosen.viewer_options:
        what = "a Kerbside that the mixin doesn't run makes its console files without them"
        yield Problem(what, "kerbside_viewer_options", "leave it unset, or use the mode managed")
    if chosen.mode != "managed" and chosen.require_user:
        what = "a Kerbside that the mixin doesn't run gives a console to whoever has its URL"
        yield Problem(what, "kerbside_require_user", "leave it unset, or use the mode managed")
    if not chosen.client_cidrs:
        what = "it is empty, so no user can open a console"
        yield Problem(what, "kerbside_client_cidrs", "list the users' networks, or leave it unset")
