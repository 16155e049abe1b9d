"""The step that lists everything that stands in the way."""

from contextlib import suppress

from kayobe_kerbside import mixin, nodefiles, upkeep
from kayobe_kerbside.checks import pools, precheck
from kayobe_kerbside.checks.seen import deployed_on
from kayobe_kerbside.plugins.identity import ApiStep
from kayobe_kerbside.plugins.step import Result
from kayobe_kerbside.problems import Refused, collecting
from kayobe_kerbside.store import SECRETS


class Precheck(ApiStep):
    def step(self) -> Result:
        plan, store = self.plan, self.store
        problems = [
            *mixin.mismatches(self.site.mixin),
            *plan.errors,
            *plan.conflicts,
            *precheck.problems(plan, self.cloud),
        ]
        self.warn(plan.warnings)
        deployed, may_write = deployed_on(plan, self.cloud), plan.settings.generate_secrets
        with collecting(problems):
            upkeep.secrets(plan, store, deployed, may_write)
        with collecting(problems):
            if plan.certificate:
                upkeep.certificate(plan, store, deployed, may_write)
        for name in [name for name in plan.our_nodes if name in plan.hosts] or [nodefiles.EXTERNAL]:
            with collecting(problems):
                if plan.settings.mode == "external" or name in plan.our_nodes:
                    nodefiles.render(
                        self.site, plan, store, name, dict.fromkeys(SECRETS, "unknown"), None
                    )
        if plan.pools.declared:
            with suppress(Refused), self.admin() as admin:  # This run may be an API's repair.
                problems += pools.precheck(plan, self.cloud, admin)
        if problems:
            raise Refused(*problems)
        return {}
