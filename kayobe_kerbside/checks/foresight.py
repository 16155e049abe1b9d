"""What the precheck can tell of the rest of the run: of Kolla's part, and of the last hooks."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from kayobe_kerbside.checks import firewall, precheck
from kayobe_kerbside.checks.nodes import WORST_SKEW
from kayobe_kerbside.checks.seen import (
    Cloud,
    Seen,
    deployed_on,
    has_our_login,
    nova_options,
    reached,
    runs,
)
from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.gate import Delivery
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, playbook, some
from kayobe_kerbside.site import values

VOUCH = "if you know that it has SPICE, set kerbside_qemu_has_spice: true"
PULL = "run kayobe overcloud container image pull, and check again"


def problems(plan: Plan, cloud: Cloud, delivery: Delivery, for_real: bool) -> Iterator[Problem]:
    """Under ``--check`` nothing is ``for_real``, and nothing was pulled."""
    yield from (problem for problem, stops in _unproved(plan, cloud, delivery, for_real) if stops)
    yield from _unclosable(cloud)
    if delivery.nova and not delivery.may_prepare:
        yield from _open_ports(plan, cloud)
    # With neither, this is a check and no more, and it lists what a deploy would meet.
    if delivery.kerbside or not delivery.config:
        yield from engines(plan, cloud)
    if delivery.kerbside and not delivery.balancers:
        yield from _proxysql(plan, cloud)


def warnings(plan: Plan, cloud: Cloud, delivery: Delivery, for_real: bool) -> Iterator[Problem]:
    yield from (found for found, stops in _unproved(plan, cloud, delivery, for_real) if not stops)
    nodes = reached(cloud, plan.our_nodes)
    if delivery.nova and not delivery.kerbside and nodes and not deployed_on(plan, cloud):
        what = "Kerbside isn't deployed, and this run points Nova at it without deploying it"
        yield Problem(what, some(nodes), "run kayobe overcloud service deploy")
    yield from _open_consoles(plan, cloud, delivery)
    skews = [cloud[host]["skew"] for host in nodes]
    if skews and (spread := max(skews) - min(skews)) > WORST_SKEW:
        what = f"their clocks are {spread:.0f} s apart, so validation will fail"
        yield Problem(what, some(nodes), "repair NTP there")
    if plan.parts.hypervisors and plan.parts.other_hypervisors:
        what = "they have no SPICE, so a running instance that has it can't migrate to them"
        fix = "name a host with SPICE in each live migration, or add them to kerbside-hypervisors"
        yield Problem(what, some(plan.parts.other_hypervisors), fix)
    first, last = plan.settings.console_ports
    if beyond := [
        host
        for host in reached(cloud, plan.parts.hypervisors)
        if any(not first <= port <= last for port in cloud[host]["survey"]["spice_ports"])
    ]:
        what = f"a guest's console is outside the ports {first}-{last}, so validation will fail"
        yield Problem(what, some(beyond), "widen kerbside_console_ports")


def _open_consoles(plan: Plan, cloud: Cloud, delivery: Delivery) -> Iterator[Problem]:
    """Of Kolla's own reasons to restart HAProxy, none can be foreseen."""
    held = (cloud.get(node, {}).get("sessions", 0) for node in plan.our_nodes)
    if not (count := math.ceil(sum(held))):
        return
    are_open = "1 console is open" if count == 1 else f"{count} consoles are open"
    fix = "see openstack console session list --all-projects, and warn their users or wait"
    only_looks = not (delivery.config or delivery.kerbside)  # It lists what a deploy would meet.
    balancers = reached(cloud, plan.parts.balancers) if plan.door.balanced else []
    if balancers and (only_looks or (delivery.balancers and delivery.may_prepare)):
        current = {"stamp": plan.haproxy_stamp}
        what = "If Kolla restarts HAProxy, as it does for a new image or config, that cuts them all"
        if any(cloud[host]["survey"]["haproxy"]["running"] != current for host in balancers):
            what = "Our file for HAProxy has changed, so Kolla will restart it and cut them all"
        yield Problem(f"{are_open}. {what}", some(balancers), fix)
    if len(plan.our_nodes) == 1 and plan.settings.restart and (only_looks or delivery.kerbside):
        what = "If the only node has to restart, that cuts them all"
        yield Problem(f"{are_open}. {what}", plan.our_nodes[0], fix)


def _unproved(
    plan: Plan, cloud: Cloud, delivery: Delivery, for_real: bool
) -> Iterator[tuple[Problem, bool]]:
    """Each QEMU that gave no answer and that its name doesn't condemn, and whether that stops."""
    if plan.settings.qemu_has_spice or not plan.cloud.libvirt_in_container:
        return
    hosts_with: dict[tuple[str, str, str, bool], list[str]] = defaultdict(list)
    for host in filter(cloud.__contains__, plan.parts.hypervisors):
        survey = cloud[host].get("survey")
        if survey and survey["qemu"] is not None:
            continue
        if precheck.promises_spice(plan, survey["distro"] if survey else "", host):
            image = plan.cloud.on(host).libvirt_image or "nova-libvirt"
            why, fix, stops = _why_unproved(plan, host, cloud[host])
            hosts_with[image, why, fix, stops and delivery.nova and for_real].append(host)
    for (image, why, fix, stops), hosts in hosts_with.items():
        what = f"it is unproved that the QEMU in {image} has SPICE, because {why}"
        yield Problem(what, some(hosts), fix), stops


def _why_unproved(plan: Plan, host: str, seen: Seen) -> tuple[str, str, bool]:
    """Kolla can't configure a host that is down either, so that stops nothing."""
    if "survey" not in seen:
        return "the host is unreachable", "deploy again when it is back", False
    if seen["survey"].get("engine_fault"):
        return "the container engine doesn't answer", "start it, and deploy again", False
    if not plan.cloud.on(host).libvirt_image_is_whole:
        options = nova_options(seen["survey"])
        fix = f"give nova_libvirt_image_full a plain value in kolla/globals.yml; or, {VOUCH}"
        # Where SPICE is on already, a refusal would take nothing back.
        is_new = not values.is_on(options.get(nova.ENABLED, ""))
        return "only Kolla can work out the image's whole name", fix, is_new
    if fault := seen.get("pull_fault"):
        fix = f"push the image, or correct the registry or its login; or, {VOUCH}"
        return f"it can't be pulled ({fault})", fix, True
    if seen["survey"].get("lacks_libvirt_image"):
        return "the host hasn't pulled it, and this run pulls nothing", f"deploy, or {PULL}", True
    return "no container of it could be run", f"run one by hand to see why; or, {VOUCH}", True


def _unclosable(cloud: Cloud) -> Iterator[Problem]:
    """A host that only lacks nftables is left to the firewall's hook, which installs it."""
    for host, seen in cloud.items():
        if (rules := seen.get("firewall")) and rules["fault"] and not rules["lacks_nftables"]:
            yield firewall.cannot_close(host, rules["fault"])


def _open_ports(plan: Plan, cloud: Cloud) -> Iterator[Problem]:
    hosts = reached(cloud, plan.parts.hypervisors)
    if due := [host for host in hosts if (rules := cloud[host].get("firewall")) and rules["added"]]:
        what = "Nova would take this config at its next start, and the console ports aren't closed"
        yield Problem(what, some(due), f"run {playbook('firewall')} first")


def engines(plan: Plan, cloud: Cloud) -> Iterator[Problem]:
    """No deploy starts an engine, so this run can't be its repair."""
    for host in reached(cloud, plan.our_nodes):
        if fault := cloud[host]["survey"].get("engine_fault"):
            what = f"Kerbside can't run there, since {plan.hosts[host].engine} fails ({fault})"
            yield Problem(what, host, "start it, or leave the host out with a limit")


def _proxysql(plan: Plan, cloud: Cloud) -> Iterator[Problem]:
    if not (plan.database.proxysql and plan.settings.restart and reached(cloud, plan.our_nodes)):
        return

    def is_behind(seen: Seen) -> bool:
        is_due = not has_our_login(seen["survey"]) or bool(seen.get("proxysql_due"))
        return is_due and runs(seen["survey"], "proxysql")

    if behind := [host for host in reached(cloud, plan.parts.balancers) if is_behind(cloud[host])]:
        what = (
            "ProxySQL doesn't have Kerbside's present login, and this run leaves ProxySQL out, so"
            " Kerbside couldn't reach its database"
        )
        yield Problem(what, some(behind), "run Kolla's tag loadbalancer too")


def unwritable(path: Path, setting: str, kayobes: Path) -> Iterator[Problem]:
    """Of a file that a last hook writes. Kayobe makes ``kayobes`` writable before then."""
    found = next(place for place in (path, *path.absolute().parents) if os.access(place, os.F_OK))
    folder = path.parent if found == path else found
    may_write = os.access(folder, os.W_OK | os.X_OK) or (
        path.is_relative_to(kayobes) and kayobes.is_relative_to(folder)
    )
    if (found == path and path.is_dir()) or not (folder.is_dir() and may_write):
        what = f"the run would end by writing the file {path}, and can't"
        yield Problem(what, setting, "name a place that this user can write to")
