"""Which secrets and certificates have to be made, and when making them would do harm."""

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import NamedTuple

from kayobe_kerbside import certificates
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, Refused, some
from kayobe_kerbside.site.store import SECRETS, Store


class _Lack(NamedTuple):
    names: list[str]
    where: str
    playbook: str  # The one that makes them.


def secrets(
    plan: Plan, store: Store, deployed_on: Sequence[str], may_write: bool
) -> dict[str, str]:
    """The secrets to add."""
    held = store.passwords(*SECRETS)
    missing = [name for name in SECRETS if name not in held]
    if missing:
        lack = _Lack(missing, "kolla/passwords.yml", "kerbside-secrets.yml")
        _refuse_to_invent(lack, plan, deployed_on, may_write)
    return {name: store.invent(name) for name in missing}


def certificate(
    plan: Plan, store: Store, deployed_on: Sequence[str], may_write: bool
) -> tuple[dict[str, str], certificates.Identity]:
    """The files to write, in order, and what Kerbside will have once they are written."""
    assert plan.certificate
    held, now = store.certificates(), datetime.now(timezone.utc)
    # The certificate is written last, so without it the next step would issue one from scratch.
    if certificates.CERT not in held:
        needed = (certificates.CERT, certificates.KEY, certificates.CA)
        missing = [name for name in needed if name not in held]
        lack = _Lack(missing, "kolla/certificates", "kerbside-certificates.yml")
        _refuse_to_invent(lack, plan, deployed_on, may_write)
    new = certificates.reconcile(held, plan.certificate, now) if may_write else {}
    return new, certificates.load(held | new, plan.certificate, now)


def _refuse_to_invent(lack: _Lack, plan: Plan, deployed_on: Sequence[str], may_write: bool) -> None:
    lacks = f"it lacks {', '.join(lack.names)}"
    if deployed_on and not plan.settings.replace_lost:
        what = f"{lacks}, but {some(deployed_on)} is already set up for Kerbside"
        fix = (
            "commit them from the control host that deployed it, and pull them here;"
            " if they are lost, run once with -e kerbside_replace_lost=true"
        )
        raise Refused(Problem(what, lack.where, fix))
    if not may_write:
        what = f"{lacks}, and kerbside_generate_secrets is false"
        raise Refused(Problem(what, lack.where, f"run {lack.playbook} and commit the result"))
