"""The proof: boot a canary, ask for its console as a plain member, and go through the door."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from openstack.connection import Connection

from kayobe_kerbside.api import canary, login
from kayobe_kerbside.checks import door
from kayobe_kerbside.checks.accounts import guarded
from kayobe_kerbside.checks.report import Report, Verdict, failed, passed, skipped
from kayobe_kerbside.onhost.knock import Step

Knock = Callable[[str], list[Step]]
TRIES = 3  # Hypervisors to try before saying that there is no room.
NO_ROOM = skipped(
    "No hypervisor that is up has room for the canary",
    "Free 1 vCPU, 128 MB and 1 GB on one, and validate again",
)


def compute_hosts(admin: Any) -> list[str]:
    services = admin.compute.services(binary="nova-compute")
    return [
        service.host for service in services if (service.state, service.status) == ("up", "enabled")
    ]


def prove(
    report: Report,
    admin: Connection,
    wanted: Sequence[Mapping[str, str]],
    knock: Knock,
    origin: str = "",
) -> None:
    """Opens a console for each entry of ``wanted``, which maps hosts to Nova's names for them."""
    for start in range(0, len(wanted), canary.MOST // TRIES):
        batch, booted = wanted[start : start + canary.MOST // TRIES], False
        try:
            with canary.canaries(admin) as canaries:
                booted = True
                for hosts in batch:
                    _open_one(report, canaries, hosts, knock, origin)
        except login.ERRORS as error:
            if not booted:
                fix = (
                    "Bring Keystone, Nova and Glance back. An administrator must be able to"
                    " create projects, images and flavors"
                )
                not_run(report, failed(f"The canary couldn't be set up: {error}", fix))
                return
            fix = "Validate again once the hypervisor is back, which removes it"
            report.run("canary.cleanup", partial(failed, str(error), fix))
        else:
            report.run("canary.cleanup", partial(passed, "The canary is gone"))


def not_run(report: Report, verdict: Verdict, host: str = "") -> None:
    report.run("canary.boot", lambda: verdict, host, stops=True)
    report.run("canary.console", partial(skipped, "There is no canary"), host, stops=True)
    door.check(report, [], hypervisor=host)


def _open_one(
    report: Report, canaries: canary.Canaries, hosts: Mapping[str, str], knock: Knock, origin: str
) -> None:
    for host, nova_name in list(hosts.items())[:TRIES]:
        try:
            building = canaries.boot(nova_name)
            report.catch_up()
            server = canaries.settled(building)
        except login.ERRORS as error:
            not_run(report, failed(f"Nova refused the canary: {error}", "Read nova-api.log"), host)
            return
        fault = (server.fault or {}).get("message", "")
        if server.status == "ACTIVE":
            report.run("canary.boot", partial(passed, "The canary is running"), host)
            url = ask(report, canaries.member, server.id, host)
            door.check(report, knock(url) if url else [], origin, host)
            return
        if "No valid host" not in fault:
            what = f"The canary is in the state {server.status}. {fault}"
            not_run(report, failed(what, "Read nova-compute.log on this host"), host)
            return
    not_run(report, NO_ROOM)


def ask(report: Report, user: Any, server: str, host: str = "") -> str:
    """The console's URL, which holds a token. Asking for it disturbs nobody."""
    urls = []

    def judge() -> Verdict:
        console = {"remote_console": {"protocol": "spice", "type": "spice-direct"}}
        reply = user.compute.post(
            f"/servers/{server}/remote-consoles", json=console, microversion="2.99"
        )
        if not reply.ok:
            return _refusal(reply.status_code, reply.text)
        urls.append(reply.json()["remote_console"]["url"])
        return passed(f"Nova gives a console at {urls[0].partition('?')[0]}")

    report.run("canary.console", guarded(judge, "Bring Nova's API back"), host)
    return "".join(urls)


def _refusal(status: int, text: str) -> Verdict:
    if "type spice-direct" in text:
        what = "SPICE is off in the running nova-compute"
        return failed(what, "Reconfigure its hypervisor with the tag nova")
    if "type spice" in text:
        what = "The instance was started without a SPICE display"
        return failed(what, "Run openstack server reboot --hard on it")
    if status == 404:
        return failed("Nova or its hypervisor has no such instance", "Check the id and the project")
    if status in (409, 500):
        what = f"Nova answers {status}, as it does when the instance is not running"
        return failed(what, "Start the instance")
    fix = "Check the policy os_compute_api:os-remote-consoles"
    return failed(f"Nova answers {status}: {text}", fix)
