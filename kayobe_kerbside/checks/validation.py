"""All the checks of a deployed cloud, in an order that puts a cause before its effects."""

from functools import partial

from openstack.connection import Connection

from kayobe_kerbside.api import errors, login
from kayobe_kerbside.api.tenancy import Choices
from kayobe_kerbside.checks import (
    accounts,
    balancers,
    console,
    firewall,
    horizon,
    hypervisors,
    nodes,
    other_consoles,
    pools,
)
from kayobe_kerbside.checks.report import Report, failed, skipped, warned
from kayobe_kerbside.checks.seen import Cloud, nova_names, reached
from kayobe_kerbside.plan.model import Plan


def check_hosts(report: Report, plan: Plan, cloud: Cloud) -> None:
    """Judges what was seen, and contacts nothing."""
    parts = plan.parts
    any_node = bool(reached(cloud, parts.nodes)) or any(node not in cloud for node in parts.nodes)
    any_host = bool(reached(cloud, list(cloud)))
    with_a_part = dict.fromkeys([*parts.nodes, *parts.balancers, *parts.hypervisors])
    for host in with_a_part if any_host else cloud:
        if error := cloud.get(host, {}).get("error"):
            verdict = warned if any_host and (any_node or host not in parts.nodes) else failed
            fix = "Bring it back, then deploy with --limit " + host
            report.run("host.reachable", partial(verdict, f"It was skipped: {error}", fix), host)
    nodes.check(report, plan, cloud)
    hypervisors.check(report, plan, cloud)
    other_consoles.check(report, plan, cloud)
    firewall.check(report, plan, cloud)
    balancers.check(report, plan, cloud)
    horizon.check(report, plan, cloud)


def check_apis(report: Report, plan: Plan, cloud: Cloud, admin: Connection, password: str) -> None:
    fix = (
        f"Bring Keystone back at {plan.cloud.keystone_url}. If this host can't reach that"
        " network, set openstack_interface"
    )
    accounts.check_apis(report, admin, fix)
    report.defer(partial(accounts.check_account, report, plan, admin, password))
    pools.check(report, plan, cloud, admin)


def check_console(
    report: Report, plan: Plan, cloud: Cloud, admin: Connection, knock: console.Prober
) -> None:
    settings = plan.settings
    if not settings.canary:
        console.not_run(report, console.TURNED_OFF)
        return
    hosts = reached(cloud, plan.parts.hypervisors)
    sound = [host for host in hosts if not report.cause("canary.boot", host)]
    if not sound:
        fix = "Validate again with a hypervisor that has SPICE within --limit"
        console.not_run(report, skipped("No hypervisor could take the canary", fix))
        return
    try:
        up = set(console.compute_hosts(admin))
    except login.ERRORS as error:
        console.not_run(
            report,
            failed(
                f"Nova doesn't list its hypervisors: {errors.explain(error)}",
                "Bring Nova's API back",
            ),
        )
        return
    names = nova_names(cloud, sound, up)
    if settings.validate_every_hypervisor:
        wanted = [{host: name} for host, name in names.items()] or [{}]
    else:
        wanted = [names, *pools.canary_groups(plan, names)]
    choices = Choices(
        settings.canary_image, settings.canary_flavor, settings.canary_project, may_register=True
    )
    console.prove(report, admin, wanted, knock, settings.validate_from, choices)
