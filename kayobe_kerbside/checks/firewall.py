"""The firewall: its rules on each host, and what really gets through to each hypervisor."""

from functools import partial

from kayobe_kerbside.checks.report import Report, Verdict, failed, passed, skipped, warned
from kayobe_kerbside.checks.seen import Cloud, Seen, playbook, reached
from kayobe_kerbside.plan.model import Plan

Target = tuple[str, int]


def outsiders(plan: Plan, hosts: list[str]) -> list[str]:
    """Two hosts that have no business at a console port, so that each can try the other too."""
    found: list[str] = []
    for host in hosts:
        if len(found) < 2 and not plan.may_dial_consoles(host):
            found.append(host)
    return found


def targets(plan: Plan, cloud: Cloud, host: str) -> list[Target]:
    """What this host is to try."""
    found: list[Target] = []
    if host in plan.parts.balancers and plan.door.balanced:
        nodes = reached(cloud, plan.parts.nodes)
        found += [
            *plan.vip_ports,
            *((plan.hosts[node].address, port) for node in nodes for port in plan.door_ports),
        ]
    if host in plan.parts.nodes or not plan.may_dial_consoles(host):
        found += [
            (plan.hosts[other].address, seen["beacon"])
            for other, seen in cloud.items()
            if seen.get("beacon")
        ]
    return found


def check(report: Report, plan: Plan, cloud: Cloud) -> None:
    hypervisors = reached(cloud, plan.parts.hypervisors)
    exposed = set(hypervisors)
    for host, seen in cloud.items():
        if "firewall" in seen:
            report.run("firewall.rules", partial(_rules, plan, host in exposed, seen), host)
    nodes = reached(cloud, plan.parts.nodes)
    others = [
        host for host, seen in cloud.items() if "reach" in seen and not plan.may_dial_consoles(host)
    ]
    for id, judge, askers in (
        ("firewall.open", _open, nodes),
        ("firewall.closed", _closed, others),
    ):
        for host in hypervisors:
            target = f"{plan.hosts[host].address} {cloud[host].get('beacon')}"
            verdicts = {asker: cloud[asker].get("reach", {}).get(target) for asker in askers}
            report.run(
                id,
                partial(judge, host, cloud[host], {k: v for k, v in verdicts.items() if v}),
                host,
            )


def _rules(plan: Plan, is_hypervisor: bool, seen: Seen) -> Verdict:
    state = seen["firewall"]
    if not state["running"]:
        first, last = plan.settings.console_ports
        exposed, setting = (
            "Kerbside's ports are open to anyone who can reach this host",
            "controller",
        )
        if is_hypervisor:
            exposed, setting = (
                f"anyone who can reach ports {first}-{last} can use any guest's console, with"
                " no password",
                "compute",
            )
        fix = (
            f"Set {setting}_firewalld_enabled: true with the site's own rules, or copy the"
            " table into another firewall"
        )
        return warned(f"firewalld is off, so {exposed}", fix)
    if state["added"]:
        return failed(
            f"{len(state['added'])} rules are missing, such as {state['added'][0]}",
            f"Run {playbook('firewall')}",
        )
    if state["removed"]:
        return warned(
            f"{len(state['removed'])} rules are left over, such as {state['removed'][0]}",
            f"Run {playbook('firewall')}",
        )
    return passed("firewalld has the table's rules")


def _open(_: str, seen: Seen, verdicts: dict[str, str]) -> Verdict:
    if not verdicts:
        return skipped("None of Kerbside's nodes could be asked")
    if bad := [f"{verdict} from {node}" for node, verdict in verdicts.items() if verdict != "open"]:
        fix = (
            "Let Kerbside's nodes reach kerbside_console_ports here: look for another"
            " firewall, or a missing route"
        )
        return failed(f"The console ports are {', '.join(bad)}", fix)
    return passed(f"Port {seen['beacon']} is open from {', '.join(verdicts)}")


def _closed(host: str, seen: Seen, verdicts: dict[str, str]) -> Verdict:
    verdicts.pop(host, None)  # A host can always reach itself.
    if not verdicts:
        return skipped("There was no other host to try it from")
    if not (intruders := [asker for asker, verdict in verdicts.items() if verdict == "open"]):
        return passed(f"Port {seen['beacon']} is closed to {', '.join(verdicts)}")
    what = f"The console ports, which have no password, are open to {intruders[0]}"
    if not seen.get("firewall", {}).get("running"):
        return warned(
            what,
            "Turn firewalld on with compute_firewalld_enabled, or close them in another firewall",
        )
    return failed(what, "Remove the site's rule that accepts them at a priority below -5900")
