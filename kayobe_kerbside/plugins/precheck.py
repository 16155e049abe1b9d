"""The step that lists everything that stands in the way."""

from pathlib import Path

from kayobe_kerbside.attach import mixin
from kayobe_kerbside.checks import database_tls, foresight, precheck
from kayobe_kerbside.checks.seen import deployed_on
from kayobe_kerbside.deploy import aftermath, credentials, node_files
from kayobe_kerbside.plugins import record
from kayobe_kerbside.plugins.keystone_precheck import early_problems
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.problems import Refused, collecting
from kayobe_kerbside.site.store import DATABASE_PASSWORD, SECRETS


class Precheck(Step):
    def step(self) -> Result:
        plan, store = self.plan, self.store
        # A run that its settings stop has pulled nothing, and has enough to answer for.
        ahead = plan, self.cloud, self.delivery, not (self.check or plan.errors or plan.conflicts)
        problems = [
            *mixin.mismatches(self.site.mixin),
            *plan.errors,
            *plan.conflicts,
            *precheck.problems(plan, self.cloud),
            *foresight.problems(*ahead),
        ]
        self.warn([*plan.warnings, *foresight.warnings(*ahead)])
        if self.delivery.kerbside or not self.delivery.config:
            report, kayobes = Path(plan.settings.report_path).expanduser(), self.output.parent
            problems += foresight.unwritable(report, "kerbside_report_path", kayobes)
            problems += foresight.unwritable(self.output / "deployed", "KOLLA_CONFIG_PATH", kayobes)
            with collecting(problems):
                problems += early_problems(self)
        deployed, may_write = deployed_on(plan, self.cloud), plan.settings.generate_secrets
        with collecting(problems):
            credentials.secrets(plan, store, deployed, may_write)
        with collecting(problems):
            if plan.certificate:
                credentials.certificate(plan, store, deployed, may_write)
        nodes = [name for name in plan.our_nodes if name in plan.hosts]
        any_secrets = dict.fromkeys(SECRETS, "unknown")
        has_our_url = False
        for name in [node_files.EXTERNAL] if plan.settings.mode == "external" else nodes:
            with collecting(problems):
                files = node_files.render(self.site, plan, store, name, any_secrets, None)
                has_our_url |= f":{any_secrets[DATABASE_PASSWORD]}@" in files["kerbside.ini"]
        if has_our_url:
            with collecting(problems):
                problems += database_tls.problems(plan, self.cloud, store)
        if plan.pools.declared:
            # Imported only now: openstacksdk takes a second, and no other first hook needs it.
            from kayobe_kerbside.plugins.pools import dormant_keys

            problems += dormant_keys(self)
        if problems:
            raise Refused(*problems)
        if self.delivery.kerbside and not self.check:
            record.write(self.site, aftermath.before(plan, self.cloud, self.delivery.nova))
        return {}
