"""What the precheck can tell of the rest of the run: of Kolla's part, and of the last hooks."""

import os
from collections.abc import Iterator
from pathlib import Path

from kayobe_kerbside.firewall.checks import cannot_close
from kayobe_kerbside.images import derived, libvirt
from kayobe_kerbside.nodes.checks import WORST_SKEW, stopped_engines
from kayobe_kerbside.plan.gate import KollaRunScope
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, playbook, truncated_list
from kayobe_kerbside.run.facts import (
    FactsByHost,
    HostFacts,
    deployed_on,
    has_our_login,
    reached,
    runs,
)


def problems(
    plan: Plan, facts: FactsByHost, kolla_run: KollaRunScope, for_real: bool
) -> Iterator[Problem]:
    """Lists what stops the run. Under ``--check`` nothing is ``for_real``, or was pulled."""
    yield from (problem for problem, stops in _of_qemu(plan, facts, kolla_run, for_real) if stops)
    yield from _unclosable(facts)
    if kolla_run.nova and not kolla_run.may_prepare:
        yield from _open_ports(plan, facts)
    # With neither, this is a check and no more, and it lists what a deploy would meet.
    if kolla_run.kerbside or not kolla_run.config:
        yield from stopped_engines(plan, facts)
    if kolla_run.kerbside and not kolla_run.balancers:
        yield from _proxysql(plan, facts)


def warnings(
    plan: Plan, facts: FactsByHost, kolla_run: KollaRunScope, for_real: bool
) -> Iterator[Problem]:
    yield from (found for found, stops in _of_qemu(plan, facts, kolla_run, for_real) if not stops)
    nodes = reached(facts, plan.our_nodes)
    if kolla_run.nova and not kolla_run.kerbside and nodes and not deployed_on(plan, facts):
        what = "Kerbside isn't deployed, and this run points Nova at it without deploying it"
        yield Problem(what, truncated_list(nodes), "run kayobe overcloud service deploy")
    yield from _open_consoles(plan, facts, kolla_run)
    skews = [facts[host]["skew"] for host in nodes]
    if skews and (spread := max(skews) - min(skews)) > WORST_SKEW:
        what = f"their clocks are {spread:.0f} s apart, so validation will fail"
        yield Problem(what, truncated_list(nodes), "repair NTP there")
    if plan.groups.hypervisors and plan.groups.other_hypervisors:
        what = "they have no SPICE, so a running instance that has it can't migrate to them"
        fix = "name a host with SPICE in each live migration, or add them to kerbside-hypervisors"
        yield Problem(what, truncated_list(plan.groups.other_hypervisors), fix)
    first, last = plan.settings.console_ports
    if beyond := [
        host
        for host in reached(facts, plan.groups.hypervisors)
        if any(not first <= port <= last for port in facts[host]["survey"]["spice_ports"])
    ]:
        what = f"a guest's console is outside the ports {first}-{last}, so validation will fail"
        yield Problem(what, truncated_list(beyond), "widen kerbside_console_ports")


def _of_qemu(
    plan: Plan, facts: FactsByHost, kolla_run: KollaRunScope, for_real: bool
) -> Iterator[tuple[Problem, bool]]:
    if plan.settings.qemu_source:
        return derived.problems(plan, facts, must_have=kolla_run.nova and for_real)
    return libvirt.unproved(plan, facts, kolla_run, for_real)


def _open_consoles(plan: Plan, facts: FactsByHost, kolla_run: KollaRunScope) -> Iterator[Problem]:
    """Warns of a restart that cuts consoles. Kolla's own reasons for one can't be foreseen."""
    held = (facts.get(node, {}).get("sessions", 0) for node in plan.our_nodes)
    if not (count := sum(held)):
        return
    are_open = "1 console is open" if count == 1 else f"{count} consoles are open"
    fix = "see openstack console session list --all-projects, and warn their users or wait"
    only_looks = not (kolla_run.config or kolla_run.kerbside)  # It lists what a deploy would meet.
    balancers = reached(facts, plan.groups.balancers) if plan.door.balanced else []
    if balancers and (only_looks or (kolla_run.balancers and kolla_run.may_prepare)):
        current = {"stamp": plan.haproxy_stamp}
        what = "If Kolla restarts HAProxy, as it does for a new image or config, that cuts them all"
        if any(facts[host]["survey"]["haproxy"]["running"] != current for host in balancers):
            what = "Our file for HAProxy has changed, so Kolla will restart it and cut them all"
        yield Problem(f"{are_open}. {what}", truncated_list(balancers), fix)
    if len(plan.our_nodes) == 1 and plan.settings.restart and (only_looks or kolla_run.kerbside):
        what = "If the only node has to restart, that cuts them all"
        yield Problem(f"{are_open}. {what}", plan.our_nodes[0], fix)


def _unclosable(facts: FactsByHost) -> Iterator[Problem]:
    """A host that only lacks nftables is left to the firewall's hook, which installs it."""
    for host, seen in facts.items():
        if (rules := seen.get("firewall")) and rules["fault"] and not rules["lacks_nftables"]:
            yield cannot_close(host, rules["fault"])


def _open_ports(plan: Plan, facts: FactsByHost) -> Iterator[Problem]:
    hosts = reached(facts, plan.groups.hypervisors)
    if due := [host for host in hosts if (rules := facts[host].get("firewall")) and rules["added"]]:
        what = "Nova would take this config at its next start, and the console ports aren't closed"
        yield Problem(what, truncated_list(due), f"run {playbook('firewall')} first")


def _proxysql(plan: Plan, facts: FactsByHost) -> Iterator[Problem]:
    if not (plan.database.proxysql and plan.settings.restart and reached(facts, plan.our_nodes)):
        return

    def is_behind(seen: HostFacts) -> bool:
        is_due = not has_our_login(seen["survey"]) or bool(seen.get("proxysql_due"))
        return is_due and runs(seen["survey"], "proxysql")

    if behind := [host for host in reached(facts, plan.groups.balancers) if is_behind(facts[host])]:
        what = (
            "ProxySQL doesn't have Kerbside's present login, and this run leaves ProxySQL out, so"
            " Kerbside couldn't reach its database"
        )
        yield Problem(what, truncated_list(behind), "run Kolla's tag loadbalancer too")


def unwritable(path: Path, setting: str, kayobes: Path) -> Iterator[Problem]:
    """Checks the place of a last hook's file. Kayobe makes ``kayobes`` writable before then."""
    found = next(place for place in (path, *path.absolute().parents) if os.access(place, os.F_OK))
    folder = path.parent if found == path else found
    may_write = os.access(folder, os.W_OK | os.X_OK) or (
        path.is_relative_to(kayobes) and kayobes.is_relative_to(folder)
    )
    if (found == path and path.is_dir()) or not (folder.is_dir() and may_write):
        what = f"the run would end by writing the file {path}, and can't"
        yield Problem(what, setting, "name a place that this user can write to")
