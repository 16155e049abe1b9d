"""Whether the APIs answer, which most other checks need."""

from collections.abc import Callable

from openstack.connection import Connection

from kayobe_kerbside.api import errors, login
from kayobe_kerbside.report.model import Report, Verdict, failed, passed

MICROVERSION = (2, 99)


def guarded(judge: Callable[[], Verdict], fix: str) -> Callable[[], Verdict]:
    """Makes a judge fail, in place of raising, when an API is down or talks nonsense."""

    def run() -> Verdict:
        try:
            return judge()
        except (*login.ERRORS, ValueError, KeyError) as error:
            return failed(f"The request fails: {errors.explain(error)}", errors.advise(error, fix))

    return run


def check_apis(report: Report, cloud: Connection, fix: str) -> None:
    def logs_in() -> Verdict:
        cloud.session.get_token()
        return passed("Keystone accepts the login")

    def microversion() -> Verdict:
        offered = cloud.compute.get_endpoint_data().max_microversion or (2, 0)  # type: ignore[union-attr]
        what = f"Nova offers microversions up to {offered[0]}.{offered[1]}"
        return (
            passed(what)
            if offered >= MICROVERSION
            else failed(what, "Upgrade Nova to 2025.1 or later")
        )

    report.run("keystone.admin", guarded(logs_in, fix))
    report.run("nova.microversion", guarded(microversion, "Bring Nova's API back"))
