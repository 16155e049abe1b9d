"""Whether the hypervisors' QEMU has SPICE, found out before Kolla deploys it."""

from collections import defaultdict
from collections.abc import Iterator

from kayobe_kerbside.agent import qemu
from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.gate import KollaRunScope
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.plan.qemu import suited_to
from kayobe_kerbside.problems import Finding, Problem, truncated_list
from kayobe_kerbside.run.facts import FactsByHost, HostFacts, nova_options
from kayobe_kerbside.run.task import HostLost, Task
from kayobe_kerbside.site import values
from kayobe_kerbside.site.kolla.model import Kolla

REGISTRY_PASSWORD = "docker_registry_password"
WITH_SPICE = ("debian", "ubuntu")
DISTROS = (*WITH_SPICE, "rocky", "centos")
HARM = "so every new instance would fail to start"
ADD_SOURCE = (
    "add the line \"kerbside_qemu_source: {}\" to the site's kerbside.yml, as the manual's page on"
    " Rocky explains"
)
OR_VOUCH = "; or, if the image is the site's own and has SPICE, set kerbside_qemu_has_spice: true"
HOST_WAYS_OUT = (
    "install the SPICE module (qemu-system-modules-spice on Debian and Ubuntu; Rocky has none); or"
    " run libvirt in Kolla's container, with kerbside_qemu_source; or set kerbside_keep_novnc:"
    " true and leave the host out of kerbside-hypervisors"
)
VOUCH = "if you know that it has SPICE, set kerbside_qemu_has_spice: true"
PULL = "run kayobe overcloud container image pull, and check again"


def pull_if_missing(task: Task, seen: HostFacts) -> HostFacts:
    """Adds the answer of a QEMU whose image the host lacks. Kolla too pulls only such an image."""
    plan, kolla_run, survey = task.plan, task.scope.kolla_run, seen.get("survey")
    is_due = kolla_run.nova and kolla_run.may_prepare
    may_pull = is_due and not (task.check or plan.errors or plan.conflicts)
    if not (survey and survey["lacks_libvirt_image"] and may_pull) or survey["engine_fault"]:
        return seen
    image = plan.cloud.on(task.host).libvirt_image
    task.say(f"{task.host} pulls {image}, so that its QEMU can be asked for SPICE")
    try:
        pulled = task.on_host(qemu.in_pulled_image, task.engine, image, registry_login(task, image))
    except HostLost:
        pulled = qemu.Pulled(fault="the connection to the host was lost", qemu=None)
    survey["qemu"], survey["lacks_libvirt_image"] = pulled["qemu"], bool(pulled["fault"])
    task.changed = not pulled["fault"]
    return {**seen, "pull_fault": pulled["fault"]}


def registry_login(task: Task, image: str) -> dict[str, str]:
    """Finds Kolla's own, and only for the registry that it belongs to."""
    kolla = Kolla(task.site, [])
    registry, user, in_globals = (
        kolla.maybe(name, values.text) or ""
        for name in ("docker_registry", "docker_registry_username", REGISTRY_PASSWORD)
    )
    registry = registry.partition("/")[0]
    if not (user and image.startswith(f"{registry}/")):
        return {}
    # Kayobe copies its own setting to passwords.yml only after this hook.
    password = (
        task.site.get(f"kolla_{REGISTRY_PASSWORD}")
        or task.store.passwords(REGISTRY_PASSWORD).get(REGISTRY_PASSWORD)
        or in_globals
    )
    return {"registry": registry, "user": user, "password": str(password)}


def lacks_spice(plan: Plan, host: str, answer: bool | None, host_distro: str) -> Iterator[Finding]:
    """Refuses a QEMU by its answer or, if it gave none, by its image's name."""
    cloud = plan.cloud.on(host)
    if answer or plan.settings.qemu_source or (answer is None and plan.settings.qemu_has_spice):
        return
    if not cloud.libvirt_in_container:
        yield f"the host's QEMU is missing or has no SPICE, {HARM}", HOST_WAYS_OUT
        return
    if answer is False or not promises_spice(plan, host_distro, host):
        image, distro = cloud.libvirt_image or "nova-libvirt", _named(plan, host_distro, host)[1]
        what = f"the QEMU in the {distro.capitalize()} image {image} has no SPICE, {HARM}"
        fix = ADD_SOURCE.format(suited_to(image, distro))
        yield what, fix + OR_VOUCH if answer is None else fix


def promises_spice(plan: Plan, host_distro: str, host: str = "") -> bool:
    """Whether the name does. It is no proof: Ubuntu's had none before Kolla 20.4.0 and 21.1.0."""
    repository, distro = _named(plan, host_distro, host)
    return distro in WITH_SPICE or repository.endswith("nova-libvirt-spice")


def _named(plan: Plan, host_distro: str, host: str) -> tuple[str, str]:
    """The image's repository and its distribution."""
    without_digest = plan.cloud.on(host).libvirt_image.partition("@")[0]
    repository, _, tag = without_digest.rpartition("/")[2].partition(":")
    otherwise = plan.cloud.image_distro or host_distro
    return repository, next((name for name in DISTROS if name in tag), otherwise)


def unproved(
    plan: Plan, facts: FactsByHost, kolla_run: KollaRunScope, for_real: bool
) -> Iterator[tuple[Problem, bool]]:
    """Each QEMU that gave no answer and that its name doesn't condemn, and whether that stops."""
    if plan.settings.qemu_has_spice or not plan.cloud.libvirt_in_container:
        return
    hosts_with: dict[tuple[str, str, str, bool], list[str]] = defaultdict(list)
    for host in filter(facts.__contains__, plan.groups.hypervisors):
        survey = facts[host].get("survey")
        if survey and survey["qemu"] is not None:
            continue
        if promises_spice(plan, survey["distro"] if survey else "", host):
            image = plan.cloud.on(host).libvirt_image or "nova-libvirt"
            why, fix, stops = _why_unproved(plan, host, facts[host])
            hosts_with[image, why, fix, stops and kolla_run.nova and for_real].append(host)
    for (image, why, fix, stops), hosts in hosts_with.items():
        what = f"it is unproved that the QEMU in {image} has SPICE, because {why}"
        yield Problem(what, truncated_list(hosts), fix), stops


def _why_unproved(plan: Plan, host: str, seen: HostFacts) -> tuple[str, str, bool]:
    """The reason, the fix, and whether it stops the run. Kolla skips a host that is down too."""
    if "survey" not in seen:
        return "the host is unreachable", "deploy again when it is back", False
    if seen["survey"]["engine_fault"]:
        return "the container engine doesn't answer", "start it, and deploy again", False
    if not plan.cloud.on(host).libvirt_image_is_whole:
        options = nova_options(seen["survey"])
        fix = f"give nova_libvirt_tag a plain value in kolla/globals.yml; or, {VOUCH}"
        # Where SPICE is on already, a refusal would take nothing back.
        is_new = not values.is_on(options.get(nova.ENABLED, ""))
        return "only Kolla can work out the image's whole name", fix, is_new
    if fault := seen.get("pull_fault"):
        fix = f"push the image, or correct the registry or its login; or, {VOUCH}"
        return f"it can't be pulled ({fault})", fix, True
    if seen["survey"]["lacks_libvirt_image"]:
        return "the host hasn't pulled it, and this run pulls nothing", f"deploy, or {PULL}", True
    return "no container of it could be run", f"run one by hand to see why; or, {VOUCH}", True
