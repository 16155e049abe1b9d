"""Nova's settings on each hypervisor, as generated and as running, and its QEMU."""

from functools import partial

from kayobe_kerbside.agent.survey import Survey
from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import reconfigure
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, skipped
from kayobe_kerbside.run.facts import FactsByHost, nova_options, reached
from kayobe_kerbside.site import values

NOVAS_DEFAULT_ADDRESS = "127.0.0.1"


def check(report: Report, plan: Plan, facts: FactsByHost) -> None:
    judges = {
        "nova.spice": _spice,
        "nova.base-url": _base_url,
        "nova.console-address": _address,
        "nova.restart": _restart,
        "nova.qemu": _qemu,
        "nova.console-ports": _ports,
    }
    hosts = reached(facts, plan.groups.hypervisors)
    for id, judge in judges.items():
        for host in hosts:
            report.run(id, partial(judge, plan, host, facts[host]["survey"]), host)


def _fix(plan: Plan, host: str, option: str, found: str) -> str:
    command = reconfigure("nova", host)
    override = plan.nova.override_of(option, host)
    if override and (override.value == found or not override.certain):
        return f"Remove {option.partition('.')[2]} from {override.where}, then run {command}"
    return f"Run {command}"


def _spice(plan: Plan, host: str, survey: Survey) -> Verdict:
    enabled = nova_options(survey).get(nova.ENABLED, "")
    if not values.is_on(enabled):
        return failed(
            "[spice] enabled is not true in nova-compute's nova.conf",
            _fix(plan, host, nova.ENABLED, enabled),
        )
    return passed("SPICE is on")


def _base_url(plan: Plan, host: str, survey: Survey) -> Verdict:
    url = nova_options(survey).get(nova.BASE_URL, "")
    if url != plan.door.url:
        what = f"spice_direct_proxy_base_url is '{url}', not {plan.door.url}"
        return failed(what, _fix(plan, host, nova.BASE_URL, url))
    return passed(f"Console URLs start with {url}")


def _address(plan: Plan, host: str, survey: Survey) -> Verdict:
    address, listen = (
        nova_options(survey).get(option, NOVAS_DEFAULT_ADDRESS)
        for option in (nova.ADDRESS, nova.LISTEN)
    )
    if nova.is_local(address):
        what = f"Nova reports {address} as this host's console address (server_proxyclient_address)"
        return failed(what, _fix(plan, host, nova.ADDRESS, address))
    if nova.is_loopback(listen):
        return failed(
            f"QEMU listens on {listen} only (server_listen)", _fix(plan, host, nova.LISTEN, listen)
        )
    # Kerbside would show whichever guest has that port on the other host.
    if plan.hosts_by_address.get(address, host) != host:
        what = (
            f"server_proxyclient_address is {address}, which is {plan.hosts_by_address[address]}'s"
        )
        return failed(what, _fix(plan, host, nova.ADDRESS, address))
    return passed(f"Consoles are at {address}")


def _restart(plan: Plan, host: str, survey: Survey) -> Verdict:
    running, generated = survey["nova"]["nova-compute"]["running"], nova_options(survey)
    fix = f"Run {reconfigure('nova', host)}"
    if running is None:
        return failed("nova_compute is not running", fix)
    if stale := [option for option in nova.WATCHED if running.get(option) != generated.get(option)]:
        return failed(
            f"A restart is pending: nova_compute still has the old {', '.join(stale)}", fix
        )
    return passed("nova_compute runs on those settings")


def _qemu(plan: Plan, host: str, survey: Survey) -> Verdict:
    if survey["qemu"] is None:
        return skipped(
            "QEMU couldn't be asked, since nova_libvirt is not running",
            f"Run {reconfigure('nova', host)}",
        )
    if not survey["qemu"]:
        fix = (
            "Deploy a QEMU that has SPICE, which kerbside_qemu_source gives, or take the host"
            " out of kerbside-hypervisors"
        )
        return failed("This QEMU has no SPICE, so new instances fail to start", fix)
    return passed("QEMU has SPICE")


def _ports(plan: Plan, _: str, survey: Survey) -> Verdict:
    first, last = plan.settings.console_ports
    if outside := [port for port in survey["spice_ports"] if not first <= port <= last]:
        what = f"A guest's console is on port {outside[0]}, which the firewall doesn't cover"
        return failed(
            what, "Widen kerbside_console_ports to cover it, or move guests off this host"
        )
    return passed(
        f"{len(survey['spice_ports'])} console ports are in use, all within {first}-{last}"
    )
