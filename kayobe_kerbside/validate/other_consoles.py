"""Nova's own console proxies, each of which leads to a screen without passing Kerbside."""

from functools import partial

from kayobe_kerbside.agent import survey
from kayobe_kerbside.plan.hosts import HTML5, NOVNC, SERIAL
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import reconfigure
from kayobe_kerbside.report.model import Report, failed, passed, warned
from kayobe_kerbside.run.facts import FactsByHost, reached, runs

_ID = "nova.other-consoles"
# Each proxy's name for an operator, and how to give it up.
_CHOICES = {
    NOVNC: ("noVNC", "set kerbside_keep_novnc: false"),
    HTML5: ("Nova's SPICE proxy for browsers", "remove nova_spice_html5 from kolla/globals.yml"),
    SERIAL: (
        "Nova's serial proxy",
        f"turn enable_nova_serialconsole_proxy off, and remove {survey.SERIAL_PROXY}",
    ),
}


def check(report: Report, plan: Plan, facts: FactsByHost) -> None:
    """Goes by what runs too, since Kolla leaves a container behind when it is switched off."""
    surveys = {host: facts[host]["survey"] for host in reached(facts, list(facts))}
    chosen = set(plan.groups.ways_round)
    if any(runs(each, survey.SERIAL_PROXY) for each in surveys.values()):
        chosen.add(SERIAL)
    for name, how in (_CHOICES[proxy] for proxy in sorted(chosen)):
        what = f"{name} goes round Kerbside, so the list of sessions doesn't cover it"
        report.run(_ID, partial(warned, what, f"To leave only the front door, {how}"))
    unwanted = [host for host in surveys if surveys[host]["html5_is_open"] and HTML5 not in chosen]
    for host in unwanted:
        what = "Nova's SPICE proxy for browsers leads to a screen, round Kerbside"
        fix = (
            f"Run {reconfigure('nova')}. If Kolla no longer deploys that proxy, stop"
            f" kolla-{survey.HTML5_PROXY}-container.service there and remove the container"
        )
        report.run(_ID, partial(failed, what, fix), host)
    if surveys and not (chosen or unwanted):
        report.run(_ID, partial(passed, "The front door is the only way to a screen"))
