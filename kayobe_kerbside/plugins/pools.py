"""The step of ``kerbside-pools.yml``."""

from contextlib import suppress

from kayobe_kerbside.checks import pools
from kayobe_kerbside.checks.seen import reconfigure
from kayobe_kerbside.plugins.connection import as_admin
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.problems import Problem, Refused, some


class PoolsStep(Step):
    def step(self) -> Result:
        plan, cloud = self.plan, self.cloud
        with as_admin(self) as admin:
            comparison = pools.compare(plan, cloud, admin)
            objections = [*pools.without_spice(plan, cloud), *pools.precheck(plan, cloud, admin)]
            self.warn(comparison.review(objections))
            self.warn(
                f"Pool {pool.name}: no hypervisor in Nova was matched to {some(pool.unmatched)},"
                " which is neither added nor taken out"
                for pool in comparison.pools
                if pool.unmatched
            )
            for change in comparison.changes if self.check else comparison.apply():
                self.changes([str(change)])  # As it is made, in case the run is cut off.
        behind = [host for host, options in pools.pending(cloud).items() if options]
        if plan.pools.declared and behind:
            what = f"The scheduler on {some(behind)} doesn't enforce pools yet"
            self.warn([f"{what}. This is owed: {reconfigure(plan, 'nova')}"])
        return {"changed": bool(comparison.changes), "changes": list(map(str, comparison.changes))}


def dormant_keys(step: Step) -> list[Problem]:
    """For the precheck, which must not fail because an API is down: the run may be its repair."""
    with suppress(Refused), as_admin(step) as admin:
        return pools.precheck(step.plan, step.cloud, admin)
    return []
