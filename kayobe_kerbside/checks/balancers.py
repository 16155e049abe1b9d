"""HAProxy: its config, the VIPs, and each node behind it."""

from functools import partial

from kayobe_kerbside.checks.report import Report, Verdict, failed, passed, skipped
from kayobe_kerbside.checks.seen import Cloud, Seen, is_resting, reached, reconfigure, runs
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import playbook


def check(report: Report, plan: Plan, cloud: Cloud) -> None:
    balancers = reached(cloud, plan.parts.balancers)
    if plan.door.balanced and balancers:
        for host in balancers:
            report.run("balancer.config", partial(_haproxy, plan, cloud[host]), host)
        for host in reached(cloud, plan.parts.nodes):
            if not is_resting(cloud[host]):
                report.run("balancer.node", partial(_behind, plan, cloud, balancers, host), host)
        # Any of them may hold a VIP, so a rule that one lacks may be what shuts the door.
        faulty = next((host for host in balancers if report.cause("balancer.vip", host)), "")
        report.run("balancer.vip", partial(_vips, plan, cloud, balancers), about=faulty)


def _haproxy(plan: Plan, seen: Seen) -> Verdict:
    survey = seen["survey"]
    if survey["haproxy"]["running"] == {"stamp": plan.haproxy_stamp}:
        return passed("HAProxy runs the current kerbside.cfg")
    is_up = runs(survey, "haproxy")
    what = "HAProxy doesn't run the current kerbside.cfg" if is_up else "HAProxy is not running"
    return failed(what, f"Run {reconfigure(plan, 'loadbalancer')}")


def _behind(plan: Plan, cloud: Cloud, balancers: list[str], node: str) -> Verdict:
    for balancer in balancers:
        for port in plan.door.node_ports:
            verdict = cloud[balancer].get("reach", {}).get(f"{plan.hosts[node].address} {port}")
            if verdict is None:
                return skipped(f"{balancer} couldn't be asked")
            if verdict != "open":
                fix = f"Run {playbook('firewall')}, or open the port in the firewall between them"
                return failed(f"From {balancer}, port {port} is {verdict}", fix)
    return passed("The load balancers reach the node")


def _vips(plan: Plan, cloud: Cloud, balancers: list[str]) -> Verdict:
    # The one that holds a VIP gets through whatever kerbside_client_cidrs is.
    asked = [cloud[host].get("reach", {}) for host in balancers]
    for vip, port in plan.vip_ports:
        if any(reach.get(f"{vip} {port}") == "open" for reach in asked):
            continue
        if len(balancers) < len(plan.parts.balancers):
            return skipped(f"The load balancer that holds {vip} may not have been asked")
        what = f"No load balancer reaches {vip} on port {port}"
        return failed(what, "Check that keepalived holds that VIP")
    return passed("Each VIP answers")
