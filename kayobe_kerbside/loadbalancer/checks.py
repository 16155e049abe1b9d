"""HAProxy: its config, the VIPs, and each node behind it."""

from functools import partial

from kayobe_kerbside.plan.model import HAPROXY_REVISION_OF_1_0, Plan
from kayobe_kerbside.problems import playbook, reconfigure
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, skipped, warned
from kayobe_kerbside.run.facts import FactsByHost, HostFacts, is_resting, reached, runs


def check_balancers(report: Report, plan: Plan, facts: FactsByHost) -> None:
    balancers = reached(facts, plan.groups.balancers)
    if plan.door.balanced and balancers:
        for host in balancers:
            report.run("balancer.config", partial(_haproxy, plan, facts[host]), host)
        for host in reached(facts, plan.groups.nodes):
            if not is_resting(facts[host]):
                report.run("balancer.node", partial(_behind, plan, facts, balancers, host), host)
        # Any of them may hold a VIP, so a rule that one lacks may be what shuts the door.
        faulty = next((host for host in balancers if report.cause("balancer.vip", host)), "")
        report.run("balancer.vip", partial(_vips, plan, facts, balancers), about=faulty)


def _haproxy(plan: Plan, seen: HostFacts) -> Verdict:
    survey = seen["survey"]
    if survey["haproxy"]["running"] == {"stamp": plan.haproxy_stamp}:
        return passed("HAProxy runs the current kerbside.cfg")
    if survey["haproxy"]["running"] == {"stamp": plan.haproxy_stamp_at(HAPROXY_REVISION_OF_1_0)}:
        what = "HAProxy runs the kerbside.cfg of release 1.0.0, which lets no browser in"
        return warned(
            what, f"At a quiet time, since it cuts desktops, run {reconfigure('loadbalancer')}"
        )
    is_up = runs(survey, "haproxy")
    what = "HAProxy doesn't run the current kerbside.cfg" if is_up else "HAProxy is not running"
    return failed(what, f"Run {reconfigure('loadbalancer')}")


def _behind(plan: Plan, facts: FactsByHost, balancers: list[str], node: str) -> Verdict:
    for balancer in balancers:
        for port in plan.door.node_ports:
            verdict = facts[balancer].get("reach", {}).get(f"{plan.hosts[node].address} {port}")
            if verdict is None:
                return skipped(f"{balancer} couldn't be asked")
            if verdict != "open":
                fix = f"Run {playbook('firewall')}, or open the port in the firewall between them"
                return failed(f"From {balancer}, port {port} is {verdict}", fix)
    return passed("The load balancers reach the node")


def _vips(plan: Plan, facts: FactsByHost, balancers: list[str]) -> Verdict:
    # The one that holds a VIP gets through whatever kerbside_client_cidrs is.
    asked = [facts[host].get("reach", {}) for host in balancers]
    for vip, port in plan.vip_ports:
        if any(reach.get(f"{vip} {port}") == "open" for reach in asked):
            continue
        if len(balancers) < len(plan.groups.balancers):
            return skipped(f"The load balancer that holds {vip} may not have been asked")
        what = f"No load balancer reaches {vip} on port {port}"
        return failed(what, "Check that keepalived holds that VIP")
    return passed("Each VIP answers")
