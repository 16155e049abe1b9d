"""Which secrets and certificates have to be made, and when making them would do harm."""

from collections.abc import Sequence
from datetime import datetime, timezone

from kayobe_kerbside import certificates
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, Refused, some
from kayobe_kerbside.store import SECRETS, Store, new_secret


def secrets(
    plan: Plan, store: Store, deployed_on: Sequence[str], may_write: bool
) -> dict[str, str]:
    """The secrets to add."""
    held = store.passwords(*SECRETS)
    missing = [name for name in SECRETS if name not in held]
    if missing:
        _guard(plan, "kolla/passwords.yml", missing, deployed_on, may_write, "kerbside-secrets.yml")
    return {name: new_secret() for name in missing}


def certificate(
    plan: Plan, store: Store, deployed_on: Sequence[str], may_write: bool
) -> tuple[dict[str, str], certificates.Identity]:
    """The files to write, in order, and what Kerbside will have once they are written."""
    assert plan.certificate
    held, now = store.certificates(), datetime.now(timezone.utc)
    if not held or (certificates.CERT not in held and not may_write):
        names = [certificates.CERT, certificates.KEY, certificates.CA]
        _guard(
            plan, "kolla/certificates", names, deployed_on, may_write, "kerbside-certificates.yml"
        )
    new = certificates.reconcile(held, plan.certificate, now) if may_write else {}
    return new, certificates.load(held | new, plan.certificate, now)


def _guard(
    plan: Plan,
    where: str,
    missing: list[str],
    deployed_on: Sequence[str],
    may_write: bool,
    playbook: str,
) -> None:
    what = f"it lacks {', '.join(missing)}"
    if deployed_on and not plan.settings.replace_lost:
        fix = (
            "commit them from the control host that deployed it, and pull them here;"
            " if they are lost, run once with -e kerbside_replace_lost=true"
        )
        raise Refused(
            Problem(f"{what}, but {some(deployed_on)} is already set up for Kerbside", where, fix)
        )
    if not may_write:
        raise Refused(
            Problem(
                f"{what}, and kerbside_generate_secrets is false",
                where,
                f"run {playbook} and commit the result",
            )
        )
