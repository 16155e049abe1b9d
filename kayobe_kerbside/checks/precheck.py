"""What the hosts, as they are now, have against the plan."""

from collections import defaultdict
from collections.abc import Iterator

from kayobe_kerbside.checks.seen import Cloud, reached
from kayobe_kerbside.onhost import beacon, node
from kayobe_kerbside.onhost.survey import Listener, Survey
from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, some

WITH_SPICE = ("debian", "ubuntu")
IMAGE_WAYS_OUT = (
    "use Debian or Ubuntu images (kolla_base_distro); or, from 2026.2 and for a proof of concept,"
    " build Kolla's opt-in nova-libvirt-spice image and name it in nova_libvirt_image; or set"
    " kerbside_keep_novnc: true and put only hypervisors that have SPICE in kerbside-hypervisors."
    " If the image is the site's own and has SPICE, pull it first or set kerbside_qemu_has_spice: true"
)
HOST_WAYS_OUT = (
    "install the SPICE module (qemu-system-modules-spice on Debian and Ubuntu; Rocky has none); or"
    " run libvirt in a Debian, Ubuntu or nova-libvirt-spice container; or set kerbside_keep_novnc:"
    " true and leave the host out of kerbside-hypervisors"
)


def problems(plan: Plan, cloud: Cloud) -> Iterator[Problem]:
    """The same problem on many hosts is one problem."""
    hosts_with: dict[tuple[str, str], list[str]] = defaultdict(list)
    hypervisors = set(plan.parts.hypervisors)
    for host in reached(cloud, list(cloud)):
        for found in _on_host(plan, host, host in hypervisors, cloud[host]["survey"]):
            hosts_with[found].append(host)
    # The image is judged by its name even with no host to ask.
    if (
        not reached(cloud, plan.parts.hypervisors)
        and plan.cloud.libvirt_in_container
        and plan.cloud.image_distro
    ):
        for found in _qemu(plan, None, ""):
            hosts_with[found] += plan.parts.hypervisors or ["the hypervisors"]
    for (what, fix), hosts in hosts_with.items():
        yield Problem(what, some(hosts), fix)


def _on_host(plan: Plan, host: str, has_spice: bool, survey: Survey) -> Iterator[tuple[str, str]]:
    if plan.settings.keep_novnc is None and _runs_vnc(survey):
        yield (
            "this cloud runs VNC, and with SPICE alone each running instance has no console until a hard reboot",
            "set kerbside_keep_novnc to true, which keeps noVNC beside SPICE, or to false",
        )
    if has_spice:
        yield from _qemu(plan, survey["qemu"], survey["distro"])
        first, last = plan.settings.console_ports
        for listener in survey["listeners"]:
            if first <= listener["port"] <= last and _would_be_shut_in(listener):
                yield (
                    f"{_owner(listener)} listens on {listener['port']}, which the firewall would close",
                    "move it, or narrow kerbside_console_ports",
                )
    if plan.managed:
        yield from _in_our_place(plan, host, survey)


def _runs_vnc(survey: Survey) -> bool:
    deployed = (
        survey["nova"][service]["generated"] for service in ("nova-compute", "nova-conductor")
    )
    return any(
        options is not None and nova.is_on(options.get(nova.VNC, "true")) for options in deployed
    )


def _qemu(plan: Plan, asked: bool | None, host_distro: str) -> Iterator[tuple[str, str]]:
    """A QEMU that was asked has the last word. Otherwise the image's name and distribution do."""
    cloud, harm = plan.cloud, "so every new instance would fail to start"
    if asked or (asked is None and plan.settings.qemu_has_spice):
        return
    if not cloud.libvirt_in_container:
        yield f"the host's QEMU is missing or has no SPICE, {harm}", HOST_WAYS_OUT
        return
    repository, _, tag = cloud.libvirt_image.rpartition("/")[2].partition(":")
    distro = next(
        (name for name in (*WITH_SPICE, "rocky", "centos") if name in tag),
        cloud.image_distro or host_distro,
    )
    if asked is False or not (distro in WITH_SPICE or repository.endswith("nova-libvirt-spice")):
        image = cloud.libvirt_image or "nova-libvirt"
        yield (
            f"the QEMU in the {distro.capitalize()} image {image} has no SPICE, {harm}",
            IMAGE_WAYS_OUT,
        )


def _would_be_shut_in(listener: Listener) -> bool:
    is_console = listener["program"].startswith("qemu") or listener["program"] == beacon.PROGRAM
    return not is_console and not nova.is_loopback(listener["address"].partition("%")[0])


def _in_our_place(plan: Plan, host: str, survey: Survey) -> Iterator[tuple[str, str]]:
    settings, door = plan.settings, plan.door
    ours = [survey["containers"][name] for name in node.CONTAINERS if name in survey["containers"]]
    if host in plan.parts.nodes and not all(container["ours"] for container in ours):
        yield (
            "it has a kerbside_api or kerbside_proxy container that the mixin didn't make",
            "remove the patched role's containers as the manual says, or set kerbside_mode: kolla",
        )
    wanted: set[tuple[str, int]] = set()
    if host in plan.parts.nodes:
        ports = (
            settings.api_port,
            settings.secure_port,
            settings.insecure_port,
            settings.metrics_port,
        )
        wanted |= {(plan.hosts[host].address, port) for port in ports}
    if host in plan.parts.balancers and door.balanced:
        wanted |= set(plan.vip_ports)
    for listener in survey["listeners"]:
        everywhere = listener["address"] in ("*", "0.0.0.0", "::")
        clashes = any(
            port == listener["port"] and (everywhere or address == listener["address"])
            for address, port in wanted
        )
        is_ours = (
            listener["program"] == "haproxy"
            or (ours
            and listener["program"].startswith(("gunicorn", "kerbside", "python")))
        )
        if clashes and not is_ours:
            yield (
                f"{_owner(listener)} already listens on port {listener['port']}",
                "stop it, or choose another kerbside_*_port",
            )


def _owner(listener: Listener) -> str:
    return listener["program"] or "another service"
