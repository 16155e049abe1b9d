"""The checks that need no Kayobe, no Ansible and no host: only what a cloud's user has."""

import re
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.api import errors, login
from kayobe_kerbside.api.checks import check_apis
from kayobe_kerbside.canary import proof
from kayobe_kerbside.canary.tenancy import Choices
from kayobe_kerbside.common import probe, vv
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.problems import Problem, Refused, nearest
from kayobe_kerbside.report import door
from kayobe_kerbside.report.model import Report, failed, skipped, warned

PASSWORD_SECONDS = 60
_URL = re.compile(r"\s*[A-Za-z][\w+.-]*://")
_NO_LOGIN = skipped(
    "The check got as far as the proxy's handshake. It tried neither the password nor the"
    " hypervisor, since a login would disconnect whoever is on that console",
    "To prove those, open the console, or as an administrator run kayobe-kerbside check --host",
)


class Visitor:
    def __init__(self, report: Report, cacert: Path | None, verify: bool) -> None:
        self.url = ""  # The last one visited, without its token.
        self._report = report
        self._authorities = _read(cacert) if cacert else ""
        self._verify = verify

    @classmethod
    def trusting_as(cls, cloud: Connection, report: Report) -> "Visitor":
        verify = cloud.session.verify
        return cls(report, Path(verify) if isinstance(verify, str) else None, bool(verify))

    def check_given(self, given: str) -> None:
        """A URL, the path of a file that holds a URL or is a ``.vv``, or "-" for standard input."""
        path = None if given == "-" or _URL.match(given) else Path(given)
        text = _read(path) if path or given == "-" else given
        if _URL.match(text):
            self._judge_without_login(self._probe(text, log_in=False))
        else:
            age = time.time() - path.stat().st_mtime if path and path.is_file() else 0
            self._judge_without_login(probe.probe_file(text), age)

    def check_server(self, cloud: Any, wanted: str) -> None:
        if not self._apis_answer(cloud):
            return
        try:
            server = cloud.compute.find_server(wanted, ignore_missing=False)
        except (exceptions.NotFoundException, exceptions.DuplicateResource):
            what = f"'{one_line(wanted)}' is not the ID or name of one instance that you can see"
            raise Refused(Problem(what, "--server", "see openstack server list")) from None
        except login.ERRORS as error:
            self._nova_failed(error)
        else:
            url = proof.ask(self._report, cloud, server.id)
            no_login = partial(self._probe, log_in=False)
            self._judge_without_login(proof.visit(no_login, url, cloud) if url else [])

    def check_canary(
        self, cloud: Connection, host: str | None, choices: Choices | None = None
    ) -> None:
        if not self._apis_answer(cloud):
            return
        try:
            up = proof.compute_hosts(cloud)
        except exceptions.ForbiddenException:
            fix = "log in as one, or check an instance of your own with --server ID"
            raise Refused(Problem("a canary needs an administrator", "the login", fix)) from None
        except login.ERRORS as error:
            self._nova_failed(error)
        else:
            with_login = partial(self._probe, log_in=True)
            proof.prove(self._report, cloud, [_hypervisors(up, host)], with_login, choices=choices)

    def _apis_answer(self, cloud: Connection) -> bool:
        fix = "Correct the login in clouds.yaml or OS_*, or bring Keystone back"
        check_apis(self._report, cloud, fix)
        if not self._report.ok:
            proof.not_run(self._report, skipped("The APIs don't answer"))
        return self._report.ok

    def _nova_failed(self, error: Exception) -> None:
        verdict = failed(f"Nova doesn't answer: {errors.explain(error)}", "Bring Nova's API back")
        self._report.run("canary.console", lambda: verdict)
        door.check(self._report, [])

    def _probe(
        self, url: str, log_in: bool, login: str = "", in_browser: bool = False
    ) -> list[probe.Attempt]:
        self.url = one_line(url.partition("?")[0])
        trust: dict[str, Any] = {"ca": self._authorities, "verify": self._verify}
        if in_browser:
            return probe.probe_browser(url, **trust, login=login)
        return probe.probe(url, **trust, log_in=log_in, login=login)

    def _judge_without_login(self, steps: list[probe.Attempt], age: float = 0) -> None:
        report, verdict = self._report, _NO_LOGIN
        door.check(report, steps)
        # One entry that says why, in place of a skip for each step from the login on.
        del report.checks[[check.id for check in report.checks].index("door.login") :]
        if age > PASSWORD_SECONDS:
            what = f"The file was saved {age:.0f} s ago, and its password lasts one minute"
            verdict = warned(what, "Fetch a new file, and open it at once")
        report.run("door.login", lambda: verdict)


def _hypervisors(up: list[str], wanted: str | None) -> dict[str, str]:
    # Kolla gives that ending to the services for bare metal, which has no SPICE.
    names = sorted(name for name in up if not name.endswith("-ironic"))
    if wanted is None:
        return {name: name for name in names}
    alike = [name for name in names if name.partition(".")[0] == wanted.partition(".")[0]]
    if not alike:
        hint = f"did you mean {nearest(wanted, names)}? " if names else ""
        what = f"Nova has no hypervisor '{wanted}' that is up and enabled"
        raise Refused(Problem(what, "--host", f"{hint}See openstack compute service list"))
    return {wanted: wanted if wanted in alike else alike[0]}


def _read(path: Path | None) -> str:
    """Reads a file, or standard input for None, and stops past the largest size."""
    try:
        with path.open("rb") if path else sys.stdin.buffer as file:
            return file.read(4 * vv.MAX_SIZE).decode("utf-8-sig", errors="replace")
    except OSError as error:
        fix = "give a file that you can read. A URL starts with http:// or https://"
        if path and path.suffix == ".vv" and not path.exists():
            fix = (
                "a viewer deletes the file that it opens, so use --server with the instance's name"
            )
        where = one_line(str(path).partition("?")[0])
        raise Refused(Problem(str(error.strerror), where, fix)) from None
