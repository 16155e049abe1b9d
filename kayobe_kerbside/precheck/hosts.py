"""What the hosts, as they are now, have against the plan."""

from collections import defaultdict
from collections.abc import Iterator

from kayobe_kerbside.agent import node
from kayobe_kerbside.agent.survey import Listener, Survey
from kayobe_kerbside.images.libvirt import lacks_spice
from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Finding, Problem, truncated_list
from kayobe_kerbside.run.facts import FactsByHost, has_vnc, reached

EVERY_ADDRESS = ("*", "0.0.0.0", "::")


def problems(plan: Plan, facts: FactsByHost) -> Iterator[Problem]:
    """The same problem on many hosts is one problem."""
    hosts_with: dict[Finding, list[str]] = defaultdict(list)
    hypervisors = set(plan.groups.hypervisors)
    for host in reached(facts, list(facts)):
        findings = _on_host(plan, host, host in hypervisors, facts[host]["survey"])
        for finding in dict.fromkeys(findings):
            hosts_with[finding].append(host)
    # The image is judged by its name even with no host to ask.
    has_a_name = plan.cloud.libvirt_in_container and plan.cloud.image_distro
    if has_a_name and not reached(facts, plan.groups.hypervisors):
        for host in plan.groups.hypervisors or ["the hypervisors"]:
            for finding in lacks_spice(plan, host, None, ""):
                hosts_with[finding].append(host)
    for (what, fix), hosts in hosts_with.items():
        yield Problem(what, truncated_list(hosts), fix)


def _on_host(plan: Plan, host: str, gets_spice: bool, survey: Survey) -> Iterator[Finding]:
    if plan.settings.keep_novnc is None and (has_vnc(survey) or has_vnc(survey, "nova-conductor")):
        yield (
            "this cloud runs VNC, and with SPICE alone each running instance has no console until"
            " a hard reboot",
            "set kerbside_keep_novnc to true, which keeps noVNC beside SPICE, or to false",
        )
    if gets_spice:
        yield from lacks_spice(plan, host, survey["qemu"], survey["distro"])
        yield from _shut_in(plan, survey)
    if plan.managed:
        yield from _in_our_place(plan, host, survey)


def _shut_in(plan: Plan, survey: Survey) -> Iterator[Finding]:
    first, last = plan.settings.console_ports
    for listener in survey["listeners"]:
        port, program = listener["port"], listener["program"]
        is_console = program.startswith(("qemu", "kerbside-"))  # Or validation's listener.
        if first <= port <= last and not (is_console or nova.is_loopback(_address(listener))):
            what = f"{_owner(listener)} listens on {port}, which the firewall would close"
            yield what, "move it, or narrow kerbside_console_ports"


def _in_our_place(plan: Plan, host: str, survey: Survey) -> Iterator[Finding]:
    wanted: list[tuple[str, int]] = []
    own_programs: tuple[str, ...] = ()
    containers = [found for name, found in survey["containers"].items() if name in node.CONTAINERS]
    if host in plan.groups.nodes:
        ports = (*plan.door.node_ports, plan.settings.metrics_port)
        wanted += [(plan.hosts[host].address, port) for port in ports]
        if not all(container["ours"] for container in containers):
            yield (
                "it has a kerbside_api or kerbside_proxy container that the mixin didn't make",
                "remove the patched role's containers as the manual says, or set"
                " kerbside_mode: kolla",
            )
    if host in plan.groups.balancers and plan.door.balanced:
        if survey["patched_haproxy"]["generated"] is not None:
            yield (
                "it has the patched role's HAProxy files, which bind the same ports as the mixin's",
                "remove them as the manual says, or set kerbside_mode: kolla",
            )
        wanted += plan.vip_ports
        if plan.door.shared:  # That listener is Kolla's, and is meant to be there.
            wanted.remove((plan.door.external_vip, plan.door.port))
    if containers:
        own_programs += ("gunicorn", "kerbside", "python")
    # HAProxy binds a port twice without complaint, and then deals its clients out to both.
    # The patched role's listeners last until the restart that brings ours.
    front_ends = (*survey["haproxy"].values(), survey["patched_haproxy"]["running"])
    if any(options is not None for options in front_ends):
        own_programs += ("haproxy",)
    for listener in survey["listeners"]:
        if _holds_any(listener, wanted) and not listener["program"].startswith(own_programs):
            what = f"{_owner(listener)} already listens on port {listener['port']}"
            yield what, "stop it, or choose another kerbside_*_port"


def _holds_any(listener: Listener, wanted: list[tuple[str, int]]) -> bool:
    addresses = [address for address, port in wanted if port == listener["port"]]
    return bool(addresses) and _address(listener) in (*addresses, *EVERY_ADDRESS)


def _address(listener: Listener) -> str:
    return listener["address"].partition("%")[0]  # ss adds the interface that it is bound to.


def _owner(listener: Listener) -> str:
    return listener["program"] or "another service"
