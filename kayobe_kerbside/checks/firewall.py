"""The firewall: its rules on each host, and what really gets through to each hypervisor."""

from functools import partial
from itertools import filterfalse, islice

from kayobe_kerbside.checks.report import Report, Verdict, failed, passed, skipped, warned
from kayobe_kerbside.checks.seen import Cloud, Seen, reached
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import playbook

Target = tuple[str, int]


def outsiders(plan: Plan, hosts: list[str]) -> list[str]:
    """Two hosts that have no business at a console port, so that each can try the other too."""
    return list(islice(filterfalse(plan.may_dial_consoles, hosts), 2))


def targets(plan: Plan, cloud: Cloud, host: str) -> list[Target]:
    """What this host is to try."""
    found: list[Target] = []
    if host in plan.parts.balancers and plan.door.balanced:
        nodes = reached(cloud, plan.parts.nodes)
        found += [
            *plan.vip_ports,
            *((plan.hosts[node].address, port) for node in nodes for port in plan.door.node_ports),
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

    def verdicts(host: str, askers: list[str]) -> dict[str, str]:
        target = f"{plan.hosts[host].address} {cloud[host].get('beacon')}"
        tried = {asker: cloud[asker].get("reach", {}) for asker in askers}
        return {asker: reach[target] for asker, reach in tried.items() if target in reach}

    for host in hypervisors:
        report.run("firewall.open", partial(_open, cloud[host], verdicts(host, nodes)), host)
    for host in hypervisors:
        outside = verdicts(host, [other for other in others if other != host])
        report.run("firewall.closed", partial(_closed, cloud[host], outside), host)


def _rules(plan: Plan, is_hypervisor: bool, seen: Seen) -> Verdict:
    state, fix = seen["firewall"], f"Run {playbook('firewall')}"
    if not state["running"]:
        return _off(plan, is_hypervisor)
    if missing := state["added"]:
        return failed(f"{len(missing)} rules are missing, such as {missing[0]}", fix)
    if left := state["removed"]:
        return warned(f"{len(left)} rules are left over, such as {left[0]}", fix)
    return passed("firewalld has the table's rules")


def _off(plan: Plan, is_hypervisor: bool) -> Verdict:
    first, last = plan.settings.console_ports
    exposed = (
        f"anyone who can reach ports {first}-{last} can use any guest's console, with no password"
        if is_hypervisor
        else "Kerbside's ports are open to anyone who can reach this host"
    )
    switch = f"{'compute' if is_hypervisor else 'controller'}_firewalld_enabled"
    fix = f"Set {switch}: true with the site's own rules, or copy the table into another firewall"
    return warned(f"firewalld is off, so {exposed}", fix)


def _open(seen: Seen, verdicts: dict[str, str]) -> Verdict:
    if not verdicts:
        return skipped("None of Kerbside's nodes could be asked")
    if bad := [f"{verdict} from {node}" for node, verdict in verdicts.items() if verdict != "open"]:
        fix = (
            "Let Kerbside's nodes reach kerbside_console_ports here: look for another"
            " firewall, or a missing route"
        )
        return failed(f"The console ports are {', '.join(bad)}", fix)
    return passed(f"Port {seen['beacon']} is open from {', '.join(verdicts)}")


def _closed(seen: Seen, verdicts: dict[str, str]) -> Verdict:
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
