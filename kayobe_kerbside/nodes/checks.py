"""Kerbside's own nodes, and their way to the database."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from kayobe_kerbside.agent.node import CONTAINERS
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, playbook, reconfigure
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, skipped, warned
from kayobe_kerbside.run.facts import (
    FactsByHost,
    HostFacts,
    has_our_login,
    is_resting,
    reached,
    runs,
)

LOGS = "/var/log/kolla/kerbside"
# A password lives for 60 s by the clock of the node that made it, and another node may judge it.
WORST_SKEW = 30
LEAST_FOR_LOGS = 20 * 2**20
UNGUARDED = warned(
    "This Kerbside is unguarded, since the mixin doesn't run it. A console whose guest has gone can"
    " open another that has taken its port, and no console follows a migration",
    "Set kerbside_mode to managed, or keep [consoleauth] token_ttl short and the web UI to few",
)

DRAINED = warned(
    "The node is drained, and takes no users", f"When it is ready, run {playbook('undrain')}"
)


def stopped_engines(plan: Plan, facts: FactsByHost) -> Iterator[Problem]:
    """The nodes whose container engine is down, which no deploy would start."""
    for host in reached(facts, plan.our_nodes):
        if fault := facts[host]["survey"]["engine_fault"]:
            what = f"Kerbside can't run there, since {plan.hosts[host].engine} fails ({fault})"
            yield Problem(what, host, "start it, or leave the host out with a limit")


def check_nodes(report: Report, plan: Plan, facts: FactsByHost) -> None:
    nodes = reached(facts, plan.groups.nodes)
    managed = {
        "kerbside.database": _database,
        "kerbside.schema": _schema,
        "kerbside.api": _api,
        "kerbside.proxy": _proxy,
        "kerbside.guard": _guard,
        "kerbside.logs": _logs,
        "kerbside.restart": _restart,
    }
    # One that is stopped for its maintenance is no fault, and nothing more can be asked of it.
    for host in [host for host in nodes if is_resting(facts[host])]:
        report.run("kerbside.containers", lambda: DRAINED, host)
        nodes.remove(host)
    for host in nodes:
        report.run("kerbside.containers", partial(_containers, plan, facts[host]), host)
    if plan.managed:
        for host in reached(facts, plan.groups.balancers):
            if plan.database.proxysql and "proxysql" in facts[host]["survey"]["containers"]:
                report.run("balancer.proxysql", partial(_proxysql, plan, facts[host]), host)
        for id, judge in managed.items():
            for host in nodes:
                report.run(id, partial(judge, plan, facts[host]), host)
    else:
        report.run("kerbside.guard", lambda: UNGUARDED)
    if plan.managed and nodes:
        report.run(
            "kerbside.agreement", partial(_agreement, facts, nodes), _odd_one_out(facts, nodes)
        )
    if nodes:
        worst = max(nodes, key=lambda host: abs(facts[host]["skew"]))
        report.run("kerbside.clock", partial(_clock, facts, nodes, worst), worst)


def _containers(plan: Plan, seen: HostFacts) -> Verdict:
    if fault := seen["survey"]["engine_fault"]:
        return failed(f"The container engine doesn't answer: {fault}", "Start it on this host")
    found = seen["survey"]["containers"]
    # The patched role may keep its API on other hosts than its proxy.
    wanted = CONTAINERS if plan.managed or "kerbside_api" in found else ("kerbside_proxy",)
    if down := [name for name in wanted if not runs(seen["survey"], name)]:
        fix = playbook("deploy") if plan.managed else reconfigure("kerbside")
        return failed(f"Not running: {', '.join(down)}", f"Run {fix}")
    return passed(f"Running: {', '.join(wanted)}")


def _database(plan: Plan, seen: HostFacts) -> Verdict:
    if not (error := seen["node"]["database"]):
        return passed("The database answers")
    db = plan.database
    fix = f"Bring MariaDB back at {db.host}:{db.port}; Kerbside then recovers by itself"
    if db.proxysql and db.root_user:  # It can hold a refusal back for longer than a node waits.
        fix += f". If MariaDB is up, it may have lost Kerbside's user: run {playbook('deploy')}"
    if "denied" in error or "Unknown database" in error:
        fix = (
            f"Run {playbook('deploy')}"
            if db.root_user
            else f"Create the database {db.name} and the user {db.user}"
        )
        if db.proxysql:
            fix += f". If ProxySQL refuses the user, run {reconfigure('loadbalancer')} first"
    return failed(f"Kerbside can't use its database: {error}", fix)


def _schema(_: Plan, seen: HostFacts) -> Verdict:
    has, wanted = seen["node"]["schema"], seen["node"]["schema_wanted"]
    if has != wanted:
        return failed(
            f"The schema is at '{has}', and this Kerbside needs {wanted}",
            f"Run {playbook('deploy')}",
        )
    return passed(f"The schema is at {has}")


def _api(_: Plan, seen: HostFacts) -> Verdict:
    if seen["node"]["health"] == "down":
        return failed(
            "The API doesn't answer", f"Read {LOGS}/kerbside-api.log, then run {playbook('deploy')}"
        )
    return passed("The API answers")


def _proxy(_: Plan, seen: HostFacts) -> Verdict:
    health = seen["node"]["health"]
    if health == "drained":
        return DRAINED
    if health == "draining":
        return warned(
            "The node is draining", f"If no deploy is under way, run {playbook('deploy')}"
        )
    if health not in ("ok", "login"):
        fix = (
            f"It restarts by itself within a minute. If not, read {LOGS}/kerbside-proxy.log"
            f" and run {playbook('deploy')}"
        )
        return failed("The proxy doesn't answer a SPICE handshake", fix)
    return passed("The proxy answers a SPICE handshake")


def _guard(_: Plan, seen: HostFacts) -> Verdict:
    fault = seen["node"]["self_test"]
    if fault is None and seen["node"]["health"] == "login":
        fault = "No login has worked since it started"
    if fault:
        fix = f"Correct the site's kerbside.ini, or read {LOGS}/kerbside-proxy.log"
        return failed(
            f"The node fails its own test. {fault}", f"{fix}; then run {playbook('deploy')}"
        )
    if fault is not None:
        return passed("A login reaches the right instance, and is refused at another")
    return skipped("The guard wasn't tried")


def _logs(_: Plan, seen: HostFacts) -> Verdict:
    if (free := seen["node"]["log_free"]) is None:
        return skipped("The node doesn't say")
    what = f"The volume kolla_logs has {free // 2**20} MB free"
    if free < LEAST_FOR_LOGS:
        return warned(
            f"{what}, so Kerbside's log loses lines. Consoles still work", "Make room there"
        )
    return passed(what)


def _restart(_: Plan, seen: HostFacts) -> Verdict:
    if files := seen["survey"]["pending_restart"]:
        fix = f"Run {playbook('deploy')} -e kerbside_restart=true"
        return warned(f"A restart is pending, for {', '.join(files[:4])}", fix)
    return passed("The node runs on its staged config")


def _identities(facts: FactsByHost, nodes: list[str]) -> dict[str, tuple[tuple[str, str], ...]]:
    return {
        host: tuple(held.items()) for host in nodes if (held := facts[host]["node"]["identity"])
    }


def _odd_one_out(facts: FactsByHost, nodes: list[str]) -> str:
    identities = _identities(facts, nodes)
    counts = Counter(identities.values())
    if len(counts) < 2:
        return ""
    return min(
        identities,
        key=lambda host: (not facts[host]["survey"]["pending_restart"], counts[identities[host]]),
    )


def _agreement(facts: FactsByHost, nodes: list[str]) -> Verdict:
    identities = _identities(facts, nodes)
    held = Counter(
        name for name, _ in {pair for identity in identities.values() for pair in identity}
    )
    if differing := sorted(name for name, versions in held.items() if versions > 1):
        fix = f"Run {playbook('deploy')} with no --limit, and with kerbside_restart true"
        return failed(f"This node's {' and '.join(differing)} is not that of the others", fix)
    return passed(f"{len(identities)} of the nodes were compared, and agree")


def _clock(facts: FactsByHost, nodes: list[str], worst: str) -> Verdict:
    skews = [facts[host]["skew"] for host in nodes]
    fix = "Make chrony or NTP work on this host"
    if (spread := max(skews) - min(skews)) > WORST_SKEW:
        return failed(f"The nodes' clocks are {spread:.0f} s apart", fix)
    if abs(facts[worst]["skew"]) > WORST_SKEW:
        return warned(f"The clock is {facts[worst]['skew']:.0f} s from the control host's", fix)
    return passed("The nodes' clocks agree")


def _proxysql(plan: Plan, seen: HostFacts) -> Verdict:
    if not has_our_login(seen["survey"]):
        return failed(
            "ProxySQL is not running with Kerbside's present user and password",
            f"Run {reconfigure('loadbalancer,kerbside')}",
        )
    return passed("ProxySQL has Kerbside's user")
