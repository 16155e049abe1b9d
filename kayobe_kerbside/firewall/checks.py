"""The firewall: its rules on each host, and what really gets through to hypervisors and nodes."""

from functools import partial
from itertools import islice

from kayobe_kerbside.plan.firewall import FILE
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, playbook, sentence
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, skipped, warned
from kayobe_kerbside.run.facts import FactsByHost, HostFacts, reached

Target = tuple[str, int]
_NOBODY_TO_ASK = skipped("There was no other host to try it from")


def cannot_close(host: str, fault: str) -> Problem:
    fix = (
        "install the package nftables there, on a kernel that has it; or close the table's ports"
        " in a firewall of the site's, and set kerbside_firewall: site"
    )
    return Problem(f"its ports can't be closed, since {fault}", host, fix)


def outsiders(plan: Plan, hosts: list[str]) -> list[str]:
    """Chooses two hosts for each kind of port that have no business there, to try each other."""
    ports = plan.settings.console_ports[0], _node_port(plan)
    barred = ((host for host in hosts if not plan.may_dial(host, port)) for port in ports)
    return list(dict.fromkeys(host for each in barred for host in islice(each, 2)))


def _node_port(plan: Plan) -> int:
    return plan.door.node_ports[0]


def targets(plan: Plan, facts: FactsByHost, host: str) -> list[Target]:
    """What this host is to try."""
    found: list[Target] = []
    nodes = [plan.hosts[node].address for node in reached(facts, plan.groups.nodes)]
    if host in plan.groups.balancers and plan.door.balanced:
        found += [
            *plan.vip_ports,
            *((node, port) for node in nodes for port in plan.door.node_ports),
        ]
    elif not plan.may_dial(host, _node_port(plan)):
        found += [(node, _node_port(plan)) for node in nodes]
    if host in plan.groups.nodes or not plan.may_dial(host, plan.settings.console_ports[0]):
        found += [
            (plan.hosts[other].address, seen["listener_port"])
            for other, seen in facts.items()
            if seen.get("listener_port")
        ]
    return found


def check_firewall(report: Report, plan: Plan, facts: FactsByHost) -> None:
    for host, seen in facts.items():
        if "firewall" in seen:
            report.run("firewall.rules", partial(_rules, plan, host, seen), host)
    hypervisors, nodes = (
        reached(facts, each) for each in (plan.groups.hypervisors, plan.groups.nodes)
    )
    askers = [host for host, seen in facts.items() if "reach" in seen]

    def verdicts(host: str, port: int | None, askers: list[str]) -> dict[str, str]:
        target = f"{plan.hosts[host].address} {port}"
        tried = {asker: facts[asker].get("reach", {}) for asker in askers}
        return {asker: reach[target] for asker, reach in tried.items() if target in reach}

    def barred(host: str, port: int) -> list[str]:
        return [asker for asker in askers if asker != host and not plan.may_dial(asker, port)]

    for host in hypervisors:
        inside = verdicts(host, facts[host].get("listener_port"), nodes)
        report.run("firewall.open", partial(_open, facts[host], inside), host)
    first = plan.settings.console_ports[0]
    for host in hypervisors:
        outside = verdicts(host, facts[host].get("listener_port"), barred(host, first))
        what = "The console ports, which have no password,"
        report.run("firewall.closed", partial(_closed, plan, host, first, what, outside), host)
    port = _node_port(plan)
    for host in nodes:
        outside = verdicts(host, port, barred(host, port))
        what = "The node's own ports"
        report.run("firewall.nodes", partial(_closed, plan, host, port, what, outside), host)


def _rules(plan: Plan, host: str, seen: HostFacts) -> Verdict:
    state, fix = seen["firewall"], f"Run {playbook('firewall')}"
    if state["fault"]:
        problem = cannot_close(host, state["fault"])
        return failed(sentence(problem.what), sentence(problem.fix))
    if missing := state["added"]:
        return failed(f"{len(missing)} rules are missing, such as {missing[0]}", fix)
    if left := state["removed"]:
        return warned(f"{len(left)} rules are left over, such as {left[0]}", fix)
    if plan.settings.firewall == "site" and not state["firewalld"]:
        return passed("kerbside_firewall leaves the rules to the site")
    return passed("The table's rules are in force")


def _open(seen: HostFacts, verdicts: dict[str, str]) -> Verdict:
    if not verdicts:
        return skipped("None of Kerbside's nodes could be asked")
    if bad := [f"{verdict} from {node}" for node, verdict in verdicts.items() if verdict != "open"]:
        fix = (
            "Let Kerbside's nodes reach kerbside_console_ports here: look for another"
            " firewall, or a missing route"
        )
        return failed(f"The console ports are {', '.join(bad)}", fix)
    return passed(f"Port {seen['listener_port']} is open from {', '.join(verdicts)}")


def _closed(plan: Plan, host: str, port: int, ports: str, verdicts: dict[str, str]) -> Verdict:
    intruders = [asker for asker, verdict in verdicts.items() if verdict == "open"]
    if verdicts and not intruders:
        return passed(f"{ports} are closed to {', '.join(verdicts)}")
    is_the_sites = plan.settings.firewall == "site"
    if not (plan.closes(host, port) or is_the_sites):
        fix = f"Give them a row in {FILE} that has close: true, and names by address who needs them"
        return warned(f"{ports} are left open by the site's table", fix)
    if not intruders:
        return _NOBODY_TO_ASK
    fix = (
        "Close them in the site's firewall, or leave kerbside_firewall unset"
        if is_the_sites
        else f"Run {playbook('firewall')}, and see what translates that host's address"
    )
    return failed(f"{ports} are open to {intruders[0]}", fix)
