"""Puts the plan together."""

from collections.abc import Iterator

from kayobe_kerbside import certificates
from kayobe_kerbside.plan import (
    cloud,
    door,
    firewall,
    hosts,
    image,
    misplaced,
    nova,
    patched,
    policy,
    pools,
    settings,
    sources,
)
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, Refused, collecting
from kayobe_kerbside.site import overrides
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla

CERTIFICATES = "kolla/config/kerbside/certificates.yml"


def make(site: Site) -> Plan:
    """Never stops at a problem, so that the precheck can list them all. See ``checked``."""
    if site.mixin not in site.layers:
        fix = "run kayobe-kerbside attach, and select that environment"
        raise Refused(
            Problem("it doesn't list kerbside under dependencies", "the environment", fix)
        )
    errors: list[Problem] = []
    chosen = settings.read(site, errors)
    kolla = Kolla(site, errors)
    chosen = patched.follow(site, chosen, kolla, errors)
    facts, database = cloud.plan(site, kolla), cloud.database(chosen, kolla)
    front = door.plan(chosen, kolla, errors)
    parts, known = hosts.parts(site, chosen, kolla), hosts.describe(site)
    errors += cloud.problems(site, facts, database, chosen, kolla)
    errors += hosts.problems(site, chosen, parts, known)
    errors += door.port_clashes(site, chosen, front, parts, kolla)

    only_on = parts.hypervisors if parts.other_hypervisors else []
    theirs = overrides.for_nova(site)
    compute = nova.plan(chosen, kolla, front.url, only_on, theirs)
    needs_rules = chosen.mode != "kolla" and chosen.keystone_role != "admin"
    rules = policy.plan(site, chosen.keystone_role if needs_rules else None, errors)

    errors += image.problems(site)

    rows, spec, source_types = [], None, set()
    with collecting(errors):
        rows = firewall.Table(site, chosen, front, parts, known).rows(errors)
    with collecting(errors):
        vips = [] if chosen.mode == "external" else [front.internal_vip, front.external_vip]
        spec = certificates.parse_spec(
            site.merged(CERTIFICATES), public_host=front.host, vips=vips, where=CERTIFICATES
        )
    with collecting(errors):
        source_types = {source["type"] for source in sources.extra(site)}

    return Plan(
        settings=chosen,
        cloud=facts,
        database=database,
        door=front,
        hosts=known,
        parts=parts,
        nova=compute,
        policy=rules,
        firewall=rows,
        certificate=spec,
        image=image.plan(site, chosen, kolla, source_types),
        pools=pools.plan(site, kolla, parts, theirs, errors),
        central_logging=chosen.mode == "managed" and kolla.flag("enable_central_logging"),
        conflicts=[
            *misplaced.find(site, chosen),
            *nova.switch_conflicts(kolla, chosen),
            *nova.conflicts(compute, chosen, front.url, parts.hypervisors),
        ],
        warnings=[*cloud.warnings(facts), *kolla.warnings, *_exposures(chosen, front)],
        errors=errors,
    )


def checked(plan: Plan) -> Plan:
    if plan.errors:
        raise Refused(*plan.errors)
    return plan


def _exposures(chosen: settings.Settings, front: door.Door) -> Iterator[Problem]:
    if chosen.mode == "managed" and not front.balanced:
        what = "without HAProxy nothing limits requests, ends TLS or hides the web UI"
        yield Problem(what, "kolla_enable_haproxy", "do these in the site's own load balancer")
    if chosen.mode == "external" and not chosen.external_addresses:
        what = "it is empty, so wherever firewalld runs the hypervisors will refuse Kerbside"
        yield Problem(
            what, "kerbside_external_addresses", "list the addresses that Kerbside dials from"
        )
    if not chosen.client_cidrs:
        what = "it is empty, so wherever firewalld runs no user can open a console"
        yield Problem(what, "kerbside_client_cidrs", "list the users' networks, or leave it unset")
