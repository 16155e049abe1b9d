"""The action "Open desktop", on each host that runs Horizon."""

from functools import partial

from kayobe_kerbside.agent.button import ButtonStatus
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import playbook, reconfigure
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, warned
from kayobe_kerbside.run.facts import FactsByHost, reached


def check(report: Report, plan: Plan, facts: FactsByHost) -> None:
    for host in reached(facts, plan.button.hosts):
        report.run("horizon.button", partial(_judge, plan, facts[host]["button"]), host)


def _judge(plan: Plan, status: ButtonStatus) -> Verdict:
    """Consoles work without Horizon, so one that is down or not yet reconfigured only warns."""
    log = "Look for kerbside in Horizon's log on this host"
    if status["silence"]:
        return warned(f"Horizon doesn't answer: {status['silence']}", "Bring Horizon back")
    if status["fault"]:
        fix = f"{log}. To go without it, set kerbside_horizon_button: false"
        return failed(f"Horizon couldn't add the action Open desktop: {status['fault']}", fix)
    if status["stamp"] != plan.button.door["stamp"]:
        fix = (
            f"Run {reconfigure('horizon')}. If that has been done, see whether the site's"
            f" settings for Horizon replace the mixin's file or MIDDLEWARE. {log}"
        )
        return warned("Horizon doesn't run the current action Open desktop", fix)
    if status["door"]:
        what = f"Horizon gets no answer from {plan.button.door['inside']}: {status['door']}"
        ca = "For a certificate that isn't trusted, check Kolla's openstack_cacert"
        if not plan.door.balanced:  # The way there is the site's own.
            return warned(what, f"Let it through, or set kerbside_horizon_button: false. {ca}")
        row = "with dashboards among the sources of the row front-door"
        return failed(what, f"Run {playbook('firewall')}, {row}. {ca}")
    return passed("Horizon has the action Open desktop, and reaches Kerbside")
