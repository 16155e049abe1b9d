"""The proof: boot a canary, ask for its console as a plain member, and go through the door."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.api import errors, login
from kayobe_kerbside.api.checks import guarded
from kayobe_kerbside.canary import canary, placement, quota
from kayobe_kerbside.canary.tenancy import Choices, Tenancy, option
from kayobe_kerbside.common import handout
from kayobe_kerbside.common.probe import Attempt
from kayobe_kerbside.common.sockets import Deadline
from kayobe_kerbside.keystone import catalog
from kayobe_kerbside.problems import NotYet, Refused, truncated_list
from kayobe_kerbside.report import door
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, skipped, warned

Prober = Callable[..., list[Attempt]]  # Given a URL, and perhaps a ``login`` and ``in_browser``.
TRIES = 3  # Hypervisors with room to try, once the first has refused.
# nova-compute disables itself when libvirt restarts, until its next look, within a minute.
RECONNECTING_SECONDS, LOOK_SECONDS = 90, 3
NO_HOST = skipped(
    "None of the hypervisors is up and enabled in Nova",
    "See openstack compute service list, enable one, and validate again",
)
TURNED_OFF = skipped(
    "kerbside_canary is off, so it is not proved that an instance starts with SPICE, that a member"
    " gets its console, or that the front door, its certificate and the proxy lead to it",
    "Open the console of an instance of your own, or turn kerbside_canary on",
)


def compute_hosts(admin: Any) -> list[str]:
    """Lists those that are up and enabled, once any whose libvirt has just restarted is back."""
    up: list[Any] = []

    def has_settled() -> bool:
        up[:] = (
            each for each in admin.compute.services(binary="nova-compute") if each.state == "up"
        )
        return not any((each.disabled_reason or "").startswith("AUTO: ") for each in up)

    Deadline(RECONNECTING_SECONDS).until(has_settled, LOOK_SECONDS)
    return [each.host for each in up if each.status == "enabled"]


def prove(
    report: Report,
    admin: Connection,
    wanted: Sequence[Mapping[str, str]],
    prober: Prober,
    origin: str = "",
    choices: Choices | None = None,
) -> None:
    """Opens a console for each entry of ``wanted``, which maps hosts to Nova's names for them."""
    if not any(wanted):
        not_run(report, NO_HOST)
        return
    choices, tenancy = choices or Choices(), None
    at_once = canary.MOST // (1 + TRIES)
    for start in range(0, len(wanted), at_once):
        batch, booted = wanted[start : start + at_once], False
        try:
            tenancy = tenancy or Tenancy(admin, choices)
            with canary.canaries(admin, tenancy) as canaries:
                booted = True
                for hosts in batch:
                    _open_one(report, canaries, hosts, prober, origin)
        except Refused as refusal:
            # To a command a wrong name is wrong input. A first deploy has no image to name yet.
            if isinstance(refusal, NotYet) and not choices.may_register:
                raise
            first = refusal.problems[0]
            what = f"The canary can't run, since {first.what}"
            not_run(report, skipped(what, f"See {first.where}: {first.fix}"))
            return
        except login.ERRORS as error:
            if not booted:
                fix = (
                    "Bring Keystone, Nova and Glance back. If the cloud forbids what the canary"
                    f" needs, set {option('project')}, or turn kerbside_canary off"
                )
                not_run(
                    report, failed(f"The canary couldn't be set up: {errors.explain(error)}", fix)
                )
                return
            report.run("canary.cleanup", partial(_left_behind, admin, error))
        else:
            report.run("canary.cleanup", partial(passed, "The canary is gone"))


def _left_behind(admin: Connection, error: Exception) -> Verdict:
    if stopped := _stopped(admin, error):
        fix = f"Bring {stopped} back and validate again, which removes the canary"
    else:
        fix = "Read nova-compute.log on its host. Validating again removes the canary"
    return failed(f"The canary couldn't be removed: {errors.explain(error)}", fix)


def _stopped(admin: Any, error: Exception) -> str:
    """The API that didn't answer, or else those of Nova's services that are down."""
    if isinstance(error, exceptions.ResourceTimeout):
        with suppress(*login.ERRORS):
            return truncated_list(
                f"{service.binary} on {service.host}"
                for service in admin.compute.services()
                if (service.state, service.status) == ("down", "enabled")
            )
    return errors.silent_api(admin, error)


def not_run(report: Report, verdict: Verdict, host: str = "") -> None:
    report.run("canary.boot", lambda: verdict, host, stops=True)
    report.run("canary.console", partial(skipped, "There is no canary"), host, stops=True)
    door.check(report, [], hypervisor=host)


def _open_one(
    report: Report, canaries: canary.Canaries, hosts: Mapping[str, str], prober: Prober, origin: str
) -> None:
    search, host = placement.Search(canaries, hosts), ""
    try:
        for host, pinned in islice(search, 1 + TRIES):
            building = canaries.boot(hosts[host], pinned)
            report.catch_up()
            server = canaries.settled(building)
            fault = (server.fault or {}).get("message", "")
            if server.status == "ACTIVE":
                break
            if verdict := judge_fault(server.status, fault, canaries.project.id):
                not_run(report, verdict, host)
                return
            search.refused(host, fault)
        else:
            not_run(report, search.verdict())
            return
    except login.ERRORS as error:
        not_run(report, _not_accepted(error, canaries), host)
        return
    report.run("canary.boot", partial(passed, "The canary is running"), host)
    url = ask(report, canaries.member, server.id, host, _caveat(canaries.tenancy))
    # The mark keeps the canary out of the web UI.
    users = canaries.member, canaries.tenancy.inside  # A profile may admit only its owner.
    door.check(report, visit(prober, f"{url}&canary", *users) if url else [], origin, host)
    if catalog.published(canaries.member):  # Only our own nodes serve browsers.
        walk = partial(_in_browser, prober, server.id, *users)
        report.run("door.browser", guarded(walk, "Bring Nova's API back"), origin, about=host)


def _in_browser(prober: Prober, server: str, *users: Any) -> Verdict:
    reply = _ask_nova(users[0], server)
    if not reply.ok:
        return _refusal(reply.status_code, reply.text)
    url = reply.json()["remote_console"]["url"]
    return door.judge_browser(visit(partial(prober, in_browser=True), f"{url}&canary", *users))


def _ask_nova(user: Any, server: str) -> Any:
    path = f"/servers/{server}/remote-consoles"
    return user.compute.post(path, json=handout.REQUEST, microversion=handout.MICROVERSION)


def visit(prober: Prober, url: str, *users: Any) -> list[Attempt]:
    """Says who is asking only where that is demanded, and only to a Kerbside in the catalog."""
    steps = prober(url)
    for user in users:
        is_demanded = any(step["fault"] == "http-403" for step in steps)
        if is_demanded and url.startswith(f"{catalog.published(user).get('public')}/"):
            steps = prober(url, login=user.session.get_token())
    return steps


def judge_fault(status: str, fault: str, project_id: str) -> Verdict | None:
    """Judges a canary that didn't start. None where another host may take it."""
    if "No hosts available for tenant" in fault:
        return skipped(
            "Nova schedules only projects that have an aggregate, and the canary's has none",
            f"Name a project that has one in {option('project')}, or give an aggregate the"
            f" property filter_tenant_id_kerbside={project_id}",
        )
    if "Signature verification" in fault or "certificate validation" in fault:
        return skipped(
            f"The hypervisor boots only images with a signature that it trusts. {fault}",
            f"Name a signed image in {option('image')}",
        )
    if "No valid host" in fault or "Insufficient compute resources" in fault:
        return None
    what = f"The canary is in the state {status}. {fault}"
    if "MessagingTimeout" in fault:
        return failed(what, "Check that nova-scheduler, nova-conductor and RabbitMQ are running")
    return failed(what, "Read nova-compute.log on this host")


def _not_accepted(error: Exception, canaries: canary.Canaries) -> Verdict:
    if isinstance(error, exceptions.HttpException) and quota.is_exceeded(error):
        return skipped(
            f"The project {canaries.project.name} has no quota for the canary: {error.details}",
            f"Raise its quota or its limits, or name another project in {option('project')}",
        )
    choices = canaries.tenancy.choices
    if isinstance(error, exceptions.BadRequestException) and (choices.image or choices.flavor):
        return skipped(
            f"Nova refuses the canary's image or flavor: {error.details}",
            f"Correct {option('image')} or {option('flavor')}",
        )
    if api := errors.silent_api(canaries.admin, error):
        return failed(f"The canary was cut short: {errors.explain(error)}", f"Bring {api} back")
    return failed(f"Nova refused the canary: {errors.explain(error)}", "Read nova-api.log")


def _caveat(tenancy: Tenancy) -> Verdict | None:
    if not tenancy.no_member:
        return None
    what = "to an administrator. That a plain member gets one is not proved"
    if not tenancy.choices.may_register:
        return passed(what)
    fix = "Run kayobe-kerbside check --server ID as a member, which proves it"
    return warned(f"{what}, since {tenancy.no_member}", fix)


def ask(
    report: Report, user: Any, server: str, host: str = "", caveat: Verdict | None = None
) -> str:
    """The console's URL, which holds a token. Asking for it disturbs nobody."""
    urls = []

    def judge() -> Verdict:
        reply = _ask_nova(user, server)
        if not reply.ok:
            return _refusal(reply.status_code, reply.text)
        urls.append(reply.json()["remote_console"]["url"])
        what = f"Nova gives a console at {urls[0].partition('?')[0]}"
        return caveat._replace(summary=f"{what} {caveat.summary}") if caveat else passed(what)

    report.run("canary.console", guarded(judge, "Bring Nova's API back"), host)
    return "".join(urls)


def _refusal(status: int, text: str) -> Verdict:
    if "type spice-direct" in text:
        what = "SPICE is off in the running nova-compute"
        return failed(what, "Reconfigure its hypervisor with the tag nova")
    if "type spice" in text:
        what = "The instance was started without a SPICE display"
        return failed(what, "Run openstack server reboot --hard on it")
    if status in errors.OUTAGES:
        return failed(f"Nova's API answers {status}", "Bring Nova's API back")
    if status == 404:
        return failed("Nova or its hypervisor has no such instance", "Check the id and the project")
    if status in (409, 500):
        what = f"Nova answers {status}, as it does when the instance is not running"
        return failed(what, "Start the instance")
    fix = "Check the policy os_compute_api:os-remote-consoles"
    return failed(f"Nova answers {status}: {text}", fix)
