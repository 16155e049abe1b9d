"""The job of ``kerbside-pools.yml``, and what the precheck asks of pools."""

from contextlib import suppress

from kayobe_kerbside.api.connection import as_admin
from kayobe_kerbside.pools import checks
from kayobe_kerbside.problems import Problem, Refused, reconfigure, truncated_list
from kayobe_kerbside.run.task import Task


def reconcile(task: Task) -> None:
    plan, facts = task.plan, task.facts
    with as_admin(task) as admin:
        comparison = checks.compare(plan, facts, admin)
        objections = [*checks.without_spice(plan, facts), *checks.precheck(plan, facts, admin)]
        task.warn(comparison.review(objections))
        task.warn(
            f"Pool {pool.name}: no hypervisor in Nova was matched to"
            f" {truncated_list(pool.unmatched)}, which is neither added nor taken out"
            for pool in comparison.pools
            if pool.unmatched
        )
        # Each is shown as it is made, in case the run is cut off.
        task.announce(map(str, comparison.changes if task.check else comparison.apply()))
    behind = [host for host, options in checks.pending(facts).items() if options]
    if plan.pools.declared and behind:
        what = f"The scheduler on {truncated_list(behind)} doesn't enforce pools yet"
        task.warn([f"{what}. Run {reconfigure('nova')}"])


def dormant_keys(task: Task) -> list[Problem]:
    """The aggregates' keys that this run would wake. An API that is down is no problem."""
    with suppress(Refused), as_admin(task) as admin:
        return checks.precheck(task.plan, task.facts, admin)
    return []
