"""Desktop pools: whether the scheduler enforces them, and whether they are as declared."""

from collections.abc import Iterator
from functools import partial

from openstack.connection import Connection

from kayobe_kerbside.api import login
from kayobe_kerbside.api.checks import guarded
from kayobe_kerbside.plan import nova, scheduler
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.pools import read, refusals
from kayobe_kerbside.pools.reconcile import Comparison
from kayobe_kerbside.problems import (
    Problem,
    Refused,
    playbook,
    reconfigure,
    sentence,
    truncated_list,
)
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, skipped, warned
from kayobe_kerbside.run.facts import FactsByHost, nova_names, reached
from kayobe_kerbside.site import values

MEND = f"Run {playbook('pools')}"


def check_pools(report: Report, plan: Plan, facts: FactsByHost, admin: Connection) -> None:
    """A cloud with no pool, declared or left behind, gets no line in the report."""
    if plan.pools.declared:
        lacking = pending(facts)
        for host, options in lacking.items():
            report.run("pools.scheduler", partial(_scheduler, plan, options), host)
        if not lacking:
            fix = "Validate again with the controllers within --limit"
            report.run("pools.scheduler", partial(skipped, "No scheduler was seen", fix))
    elif report.cause("pools.placement") or not _has_pools(admin):
        return

    def drift() -> Verdict:
        try:
            return _drift(compare(plan, facts, admin))
        except Refused as refusal:
            return _failure(refusal.problems)

    fix = "Bring Nova's and Placement's APIs back"
    report.run("pools.placement", guarded(partial(_placement, admin), fix))
    report.run("pools.drift", guarded(drift, fix))


def precheck(plan: Plan, facts: FactsByHost, admin: Connection) -> list[Problem]:
    """Calls Nova only where this run would give a scheduler an option that it lacks."""
    sections = plan.pools.scheduler
    ours = {f"{section}.{name}" for section, options in sections.items() for name in options}
    waking = {option for options in pending(facts).values() for option in options} & ours
    return list(refusals.dormant_keys(read.aggregates(admin), waking)) if waking else []


def canary_groups(plan: Plan, names: dict[str, str]) -> list[dict[str, str]]:
    groups = ({h: names[h] for h in pool.hosts if h in names} for pool in plan.pools.declared)
    return list(filter(None, groups))


def pending(facts: FactsByHost) -> dict[str, list[str]]:
    """Lists, for each scheduler that was seen, the options that it lacks now or after a restart."""
    found = {}
    for host in reached(facts, list(facts)):
        layers = facts[host]["survey"]["nova"]["nova-scheduler"]
        if configs := [c for c in (layers["generated"], layers["running"]) if c is not None]:
            found[host] = [
                option
                for option in scheduler.OPTIONS
                if not all(scheduler.serves(option, c.get(option, "")) for c in configs)
            ]
    return found


def without_spice(plan: Plan, facts: FactsByHost) -> Iterator[Problem]:
    for host in reached(facts, [host for pool in plan.pools.declared for host in pool.hosts]):
        running = facts[host]["survey"]["nova"]["nova-compute"]["running"]
        if running is not None and not values.is_on(running.get(nova.ENABLED, "")):
            what = "a pool's host must have SPICE, and its nova_compute runs without"
            yield Problem(what, host, f"run {reconfigure('nova')}")


def compare(plan: Plan, facts: FactsByHost, admin: Connection) -> Comparison:
    return Comparison(admin, plan.pools.declared, partial(_names, plan, facts))


def _names(plan: Plan, facts: FactsByHost, known: set[str]) -> dict[str, str]:
    """A host that wasn't seen goes by its inventory name, if just one hypervisor answers to it."""
    hosts = [*plan.groups.hypervisors, *plan.groups.other_hypervisors]
    names = dict(nova_names(facts, reached(facts, hosts), known))
    free: dict[str, list[str]] = {}
    for name in known - set(names.values()):
        free.setdefault(name.partition(".")[0], []).append(name)
    for host in hosts:
        alike = free.get(host.partition(".")[0], [])
        if "survey" not in facts.get(host, {}) and (host in alike or len(alike) == 1):
            names[host] = host if host in alike else alike[0]
    return names


def _has_pools(admin: Connection) -> bool:
    try:
        return any(aggregate.pool for aggregate in read.aggregates(admin))
    except (*login.ERRORS, ValueError):  # Other checks say that Nova is down.
        return False


def _scheduler(plan: Plan, lacking: list[str]) -> Verdict:
    if lacking:
        names = (
            scheduler.FILTER if o == scheduler.FILTERS else o.partition(".")[2] for o in lacking
        )
        what = f"Pools are not enforced: the scheduler lacks {', '.join(names)}"
        return failed(what, f"Run {reconfigure('nova')}")
    return passed("The scheduler enforces pools")


def _placement(admin: Connection) -> Verdict:
    state = read.state(admin)
    for aggregate in (each for each in state.aggregates if each.pool):
        if odd := state.providers(aggregate.hosts) ^ state.members[aggregate.uuid]:
            hosts = truncated_list(sorted(map(state.host_with, odd)))
            return failed(f"Nova and Placement disagree on {hosts} in {aggregate.name}", MEND)
    return passed("Nova and Placement agree on each pool's hosts")


def _drift(comparison: Comparison) -> Verdict:
    state, declared = comparison.state, [pool for pool in comparison.pools if pool.stays]
    made = [pool for pool in declared if state.aggregate_of(pool.name)]
    if problems := [problem for pool in made for problem in refusals.in_the_way(pool, state)]:
        return _failure(problems)
    names = {pool.name for pool in made}
    if drifted := [str(change) for change in comparison.changes if change.pool in names]:
        return failed(
            f"A pool is not as declared. The playbook would {truncated_list(drifted)}", MEND
        )
    if missing := [pool.name for pool in declared if pool.name not in names]:
        return warned(f"Declared, but not made yet: {truncated_list(missing)}", MEND)
    if left := [pool.name for pool in comparison.pools if not pool.stays]:
        return warned(f"No longer declared, but still there: {truncated_list(left)}", MEND)
    if unmatched := [host for pool in declared for host in pool.unmatched]:
        fix = "Deploy it, and validate again with no --limit"
        return warned(f"No hypervisor in Nova was matched to {truncated_list(unmatched)}", fix)
    return passed(f"As declared: {truncated_list(sorted(names))}")


def _failure(problems: list[Problem]) -> Verdict:
    first = problems[0]
    return failed(f"{first.where}: {first.what}", sentence(first.fix))
