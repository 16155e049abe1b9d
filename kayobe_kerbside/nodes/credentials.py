"""Makes the secrets and certificates in the site's config, unless that would do harm."""

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import NamedTuple

from kayobe_kerbside import certificates
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem, Refused, playbook, truncated_list
from kayobe_kerbside.run.facts import deployed_on
from kayobe_kerbside.run.task import Task
from kayobe_kerbside.site import commandline
from kayobe_kerbside.site.store import SECRETS, Store


class _Lack(NamedTuple):
    names: list[str]
    where: str
    playbook: str  # The one that makes them.


def keep_secrets(task: Task) -> None:
    store = task.store
    with store.locked():
        new = secrets(task.plan, store, deployed_on(task.plan, task.facts), _may_write(task))
        if new and not task.check:
            store.update_passwords(new)
    where = task.site.where(store.passwords_path)
    task.announce(f"add {name} to {where}: commit it" for name in new)


def keep_certificate(task: Task, renew: bool = False) -> None:
    store, may_write = task.store, _may_write(task)
    where = task.site.where(store.certificates_path)
    with store.locked():
        new, identity = certificate(
            task.plan, store, deployed_on(task.plan, task.facts), may_write, renew
        )
        if renew and not identity.issued:
            what = "the certificate is the site's own, which the mixin never replaces"
            raise Refused(
                Problem(what, where, f"put a new one there, and run {playbook('deploy')}")
            )
        task.warn(identity.warnings)
        for key in store.exposed_keys() if may_write else []:
            if not task.check and (problem := store.make_private(key)):
                task.warn([problem])
            else:
                task.announce([f"make {where}/{key.name} private"])
        for name, text in new.items():
            if not task.check:
                store.write_certificate(name, text)
            task.announce([f"write {where}/{name}: commit it"])
    if new and not task.check:
        ends = f"{identity.not_after:%Y-%m-%d}"
        task.conclude(f"Kerbside's new certificate ends on {ends}. Commit it, in {where}")


def _may_write(task: Task) -> bool:
    return task.plan.settings.generate_secrets or not commandline.current().is_hook


def secrets(plan: Plan, store: Store, deployed: Sequence[str], may_write: bool) -> dict[str, str]:
    """The secrets to add."""
    held = store.passwords(*SECRETS)
    missing = [name for name in SECRETS if name not in held]
    if missing:
        lack = _Lack(missing, "kolla/passwords.yml", "kerbside-secrets.yml")
        _refuse_to_invent(lack, plan, deployed, may_write)
    return {name: store.invent(name) for name in missing}


def certificate(
    plan: Plan, store: Store, deployed: Sequence[str], may_write: bool, renew: bool = False
) -> tuple[dict[str, str], certificates.Identity]:
    """The files to write, in order, and what Kerbside will have once they are written."""
    assert plan.certificate
    held, now = store.certificates(), datetime.now(timezone.utc)
    # The certificate is written last, so without it the next step would issue one from scratch.
    if certificates.CERT not in held:
        needed = (certificates.CERT, certificates.KEY, certificates.CA)
        missing = [name for name in needed if name not in held]
        lack = _Lack(missing, "kolla/certificates", "kerbside-certificates.yml")
        _refuse_to_invent(lack, plan, deployed, may_write)
    new = certificates.reconcile(held, plan.certificate, now, renew) if may_write else {}
    return new, certificates.load(held | new, plan.certificate, now)


def _refuse_to_invent(lack: _Lack, plan: Plan, deployed: Sequence[str], may_write: bool) -> None:
    lacks = f"it lacks {', '.join(lack.names)}"
    if deployed and not plan.settings.replace_lost:
        what = f"{lacks}, but {truncated_list(deployed)} is already set up for Kerbside"
        fix = (
            "commit them from the control host that deployed it, and pull them here;"
            " if they are lost, run once with -e kerbside_replace_lost=true"
        )
        raise Refused(Problem(what, lack.where, fix))
    if not may_write:
        what = f"{lacks}, and kerbside_generate_secrets is false"
        raise Refused(Problem(what, lack.where, f"run {lack.playbook} and commit the result"))
