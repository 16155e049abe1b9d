"""The job that judges a deployed cloud, in an order that puts a cause before its effects."""

from functools import partial
from pathlib import Path

from openstack.connection import Connection

from kayobe_kerbside.api import errors, login
from kayobe_kerbside.api.checks import check_apis
from kayobe_kerbside.api.connection import as_admin, authorities
from kayobe_kerbside.canary import proof
from kayobe_kerbside.canary.tenancy import Choices
from kayobe_kerbside.common import files, probe
from kayobe_kerbside.firewall.checks import check_firewall
from kayobe_kerbside.instances import displays
from kayobe_kerbside.keystone.checks import check_account
from kayobe_kerbside.loadbalancer.checks import check_balancers
from kayobe_kerbside.nodes.checks import check_nodes
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.pools.checks import canary_groups, check_pools
from kayobe_kerbside.profiles.checks import check_profiles
from kayobe_kerbside.report.model import Report, failed, skipped, warned
from kayobe_kerbside.run.facts import FactsByHost, nova_names, reached
from kayobe_kerbside.run.task import HostLost, RemoteError, Reported, Task
from kayobe_kerbside.site.store import KEYSTONE_PASSWORD
from kayobe_kerbside.validate import horizon, hypervisors, other_consoles
from kayobe_kerbside.validate.survey import REACHED


def validate(task: Task) -> None:
    plan, facts, report = task.plan, task.facts, Report()
    for host, tried in task.results(REACHED).items():
        facts[host].update(tried)
    check_hosts(report, plan, facts)
    with as_admin(task) as admin:
        check_openstack(report, plan, facts, admin, task.store.one(KEYSTONE_PASSWORD))
        if task.check:
            proof.not_run(report, skipped("--check boots no canary"))
        else:
            check_console(report, plan, facts, admin, partial(_probe, task))
    task.conclude(report.as_text(plan.door.url), None if report.ok else "red")
    if task.check:  # What fails now may be just what the real run would mend.
        return
    displays.record(task.output / displays.FILE, facts)
    path = Path(plan.settings.report_path).expanduser()
    files.replace(path, report.as_json(), 0o640)
    if not report.ok:
        raise Reported(path)


def _probe(task: Task, url: str, login: str = "", in_browser: bool = False) -> list[probe.Attempt]:
    walk = partial(
        probe.probe_browser if in_browser else probe.probe, url, ca=authorities(task), login=login
    )
    if task.host == "localhost":
        return walk()
    try:
        return task.on_host(walk)
    except (HostLost, RemoteError):
        return [
            probe.Attempt(step="name", fault="no-origin", detail=task.host, seconds=0, facts={})
        ]


def check_hosts(report: Report, plan: Plan, facts: FactsByHost) -> None:
    """Judges what was seen, and contacts nothing."""
    groups = plan.groups
    any_node = bool(reached(facts, groups.nodes)) or any(node not in facts for node in groups.nodes)
    any_host = bool(reached(facts, list(facts)))
    with_a_part = dict.fromkeys([*groups.nodes, *groups.balancers, *groups.hypervisors])
    for host in with_a_part if any_host else facts:
        if error := facts.get(host, {}).get("error"):
            verdict = warned if any_host and (any_node or host not in groups.nodes) else failed
            fix = "Bring it back, then deploy with --limit " + host
            report.run("host.reachable", partial(verdict, f"It was skipped: {error}", fix), host)
    check_nodes(report, plan, facts)
    hypervisors.check(report, plan, facts)
    other_consoles.check(report, plan, facts)
    check_firewall(report, plan, facts)
    check_balancers(report, plan, facts)
    horizon.check(report, plan, facts)


def check_openstack(
    report: Report, plan: Plan, facts: FactsByHost, admin: Connection, password: str
) -> None:
    fix = (
        f"Bring Keystone back at {plan.cloud.keystone_url}. If this host can't reach that"
        " network, set openstack_interface"
    )
    check_apis(report, admin, fix)
    report.defer(partial(check_account, report, plan, admin, password))
    check_pools(report, plan, facts, admin)
    check_profiles(report, plan, facts, admin)


def check_console(
    report: Report, plan: Plan, facts: FactsByHost, admin: Connection, prober: proof.Prober
) -> None:
    settings = plan.settings
    if not settings.canary:
        proof.not_run(report, proof.TURNED_OFF)
        return
    hosts = reached(facts, plan.groups.hypervisors)
    sound = [host for host in hosts if not report.cause("canary.boot", host)]
    if not sound:
        fix = "Validate again with a hypervisor that has SPICE within --limit"
        proof.not_run(report, skipped("No hypervisor could take the canary", fix))
        return
    try:
        up = set(proof.compute_hosts(admin))
    except login.ERRORS as error:
        proof.not_run(
            report,
            failed(
                f"Nova doesn't list its hypervisors: {errors.explain(error)}",
                "Bring Nova's API back",
            ),
        )
        return
    names = nova_names(facts, sound, up)
    if settings.validate_every_hypervisor:
        wanted = [{host: name} for host, name in names.items()] or [{}]
    else:
        wanted = [names, *canary_groups(plan, names)]
    choices = Choices(
        settings.canary_image, settings.canary_flavor, settings.canary_project, may_register=True
    )
    proof.prove(report, admin, wanted, prober, settings.validate_from, choices)
