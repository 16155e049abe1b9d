"""The precheck's two jobs: one looks at each host, and one lists every problem."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from kayobe_kerbside.agent import node
from kayobe_kerbside.agent.database_tls import distrust
from kayobe_kerbside.attach import mixin
from kayobe_kerbside.common import files
from kayobe_kerbside.firewall.jobs import comparison
from kayobe_kerbside.images import derived, libvirt, recipe
from kayobe_kerbside.keystone.precheck import connects, early_problems
from kayobe_kerbside.loadbalancer.config import wanted_for_proxysql
from kayobe_kerbside.nodes import config, credentials
from kayobe_kerbside.precheck import database_tls, deployment, hosts
from kayobe_kerbside.problems import Problem, Refused, collecting
from kayobe_kerbside.profiles import jobs as profiles
from kayobe_kerbside.run import failure_summary
from kayobe_kerbside.run.facts import HostFacts, deployed_on
from kayobe_kerbside.run.survey import look
from kayobe_kerbside.run.task import Task
from kayobe_kerbside.site.store import DATABASE_PASSWORD, SECRETS


def survey(task: Task) -> HostFacts:
    plan, db, calls = task.plan, task.plan.database, {"firewall": comparison(task)}
    if task.host in plan.our_nodes:
        calls["sessions"] = partial(node.sessions)
        if db.tls and not db.proxysql:
            trusted = task.store.site_authorities()
            calls["database_distrust"] = partial(distrust, db.host, db.port, trusted)
    if task.host in plan.groups.balancers:
        with suppress(Refused):  # A new site has no password yet.
            calls["proxysql_due"] = partial(
                files.write, wanted_for_proxysql(plan, task.store), True
            )
    if derived.is_wanted(plan, task.host):
        seen = look(task, calls | {"derived": derived.comparison(task)})
        with suppress(Refused):  # A fault in the site's files is listed with the other problems.
            return derived.provide_if_due(task, seen)
        return seen
    return libvirt.pull_if_missing(task, look(task, calls, qemu_in="image"))


def list_problems(task: Task) -> None:
    plan, kolla_run = task.plan, task.scope.kolla_run
    # A run that its settings stop has pulled nothing, and has enough to answer for.
    ahead = plan, task.facts, kolla_run, not (task.check or plan.errors or plan.conflicts)
    problems = [
        *mixin.mismatches(task.site.mixin),
        *plan.errors,
        *plan.conflicts,
        *hosts.problems(plan, task.facts),
        *deployment.problems(*ahead),
    ]
    task.warn(warnings := [*plan.warnings, *deployment.warnings(*ahead)])
    if kolla_run.kerbside or not kolla_run.config:
        report, kayobes = Path(plan.settings.report_path).expanduser(), task.output.parent
        problems += deployment.unwritable(report, "kerbside_report_path", kayobes)
        problems += deployment.unwritable(task.output / "deployed", "KOLLA_CONFIG_PATH", kayobes)
        with collecting(problems):
            problems += early_problems(task)
        if plan.profiles and not plan.errors and connects(plan.cloud.keystone_url):
            problems += profiles.early_problems(task)
    problems += _of_the_nodes_files(task)
    if plan.settings.qemu_source and not plan.errors:
        with collecting(problems):
            recipe.contents(task.site, task.store, plan.settings.qemu_source)
    if plan.pools.declared:
        # Imported only now: openstacksdk takes a second, and no other first hook needs it.
        from kayobe_kerbside.pools.jobs import dormant_keys

        problems += dormant_keys(task)
    if problems:
        raise Refused(*problems)
    if kolla_run.kerbside and not task.check:
        failure_summary.record(task)
    task.conclude(f"Kerbside's precheck: OK{', with the warnings above' if warnings else ''}")


def _of_the_nodes_files(task: Task) -> list[Problem]:
    plan, store = task.plan, task.store
    deployed, may_write = deployed_on(plan, task.facts), plan.settings.generate_secrets
    problems: list[Problem] = []
    with collecting(problems):
        credentials.secrets(plan, store, deployed, may_write)
    with collecting(problems):
        if plan.certificate:
            credentials.certificate(plan, store, deployed, may_write)
    nodes = [name for name in plan.our_nodes if name in plan.hosts]
    any_secrets, has_our_url = dict.fromkeys(SECRETS, "unknown"), False
    for name in [config.EXTERNAL] if plan.settings.mode == "external" else nodes:
        with collecting(problems):
            rendered = config.render(task.site, plan, store, name, any_secrets, None)
            has_our_url |= f":{any_secrets[DATABASE_PASSWORD]}@" in rendered["kerbside.ini"]
    if has_our_url:
        with collecting(problems):
            problems += database_tls.problems(plan, task.facts, store)
    return problems
