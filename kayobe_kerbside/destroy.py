"""The jobs of ``kerbside-destroy.yml`` that no deploy has."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml

from kayobe_kerbside.agent.node import CONTAINERS
from kayobe_kerbside.canary import canary
from kayobe_kerbside.certificates.renewal import issued
from kayobe_kerbside.common import files, reach
from kayobe_kerbside.keystone import jobs, precheck
from kayobe_kerbside.keystone.client import Keystone
from kayobe_kerbside.plan import policy
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.run.facts import FactsByHost, reached
from kayobe_kerbside.run.task import Registered, Task
from kayobe_kerbside.site.store import CERTIFICATES, SECRETS


class LeftoverDatabase(NamedTuple):
    problem: Problem
    is_gone: bool  # Otherwise the secrets stay, since a later run drops nothing without them.


@dataclass(frozen=True)
class DatabasePort:
    answers: bool


DATABASE_PORT = Registered("__kerbside_database", DatabasePort)


def find_database(task: Task) -> DatabasePort:
    db = task.plan.database
    return DatabasePort(task.on_host(reach.reach, [(db.host, db.port)]) == ["open"])


def remove_policy_rules(task: Task) -> None:
    """Takes our rules out of a host's policy files, which Kolla would leave there for ever."""
    folder, role = task.plan.cloud.config_directory, task.plan.settings.keystone_role
    patterns = [f"{folder}/{service}*/policy.yaml" for service in policy.DEFAULTS]
    deployed = task.on_host(files.read, patterns)
    rules = {path: yaml.safe_load(text) or {} for path, text in deployed.items()}
    cleaned = {
        path: yaml.safe_dump(kept)
        for path, held in rules.items()
        if (kept := policy.without(held, role)) != held
    }
    task.changed = bool(cleaned and task.on_host(files.write, cleaned, task.check))


def remove_canary(task: Task) -> None:
    def change(keystone: Keystone, _: Settings) -> None:
        keystone.changes += canary.destroy(keystone.cloud, task.check)

    jobs.remove(task, "the canary's project and user", change)


def remove_local_files(task: Task) -> None:
    """Takes away the control host's files and, only if asked, what the site's config holds."""
    store, destroy_data = task.store, task.plan.settings.destroy_data
    doomed = [*sorted(task.output.glob("*")), *filter(Path.exists, [precheck.stamp(task)])]
    if destroy_data and store.passwords(*SECRETS):
        answers = {host: port.answers for host, port in task.results(DATABASE_PORT).items()}
        if left := leftover_database(task.plan, task.facts, answers):
            task.warn([left.problem])
            destroy_data = left.is_gone
    secrets = store.passwords(*SECRETS) if destroy_data else {}
    held = store.certificates() if destroy_data else {}
    if held and issued(held):
        doomed += [store.certificates_path / n for n in reversed(CERTIFICATES) if n in held]
    if not task.check:
        for path in doomed:
            path.unlink()
        if secrets:
            store.update_passwords(dict.fromkeys(secrets))
    task.announce(f"delete {name}" for name in [*doomed, *secrets])


def leftover_database(
    plan: Plan, facts: FactsByHost, answers: Mapping[str, bool]
) -> LeftoverDatabase | None:
    """What to say of one that wasn't dropped. ``answers`` is whether each node reaches its port."""
    db = plan.database
    where, stay = f"the database {db.name}", "It stays, and so do the secrets and certificates"
    if not (plan.managed and db.root_user):
        return None
    if able := [host for host, answered in answers.items() if answered]:
        if any(facts[host]["survey"]["has_image"] for host in able):
            return None
        what = f"no node has Kerbside's image, which drops it. {stay}"
        fix = "run kerbside-pull.yml, and then kerbside-destroy.yml again"
        return LeftoverDatabase(Problem(what, where, fix), False)
    what = f"no node reaches it at {db.host}"
    # service destroy removes Kolla's containers, where service stop or a fault leaves them.
    kollas = any(
        facts[host]["survey"]["containers"].keys() - CONTAINERS
        for host in reached(facts, list(facts))
    )
    if answers and not kollas:
        what += ", and Kolla's containers are gone, so it is taken to have gone with them"
        return LeftoverDatabase(
            Problem(what, where, "if its server is not Kolla's, drop it there"), True
        )
    fix = "run kerbside-destroy.yml again once it answers"
    return LeftoverDatabase(Problem(f"{what}. {stay}", where, fix), False)
