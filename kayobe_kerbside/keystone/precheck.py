"""What the account's and the groups' hooks would refuse, found before Kolla runs.

A Keystone that is down is no problem: the run may be its repair.
"""

import hmac
import json
from contextlib import suppress
from pathlib import Path

from kayobe_kerbside.api import errors
from kayobe_kerbside.common import files, reach
from kayobe_kerbside.problems import Problem, Refused, collecting
from kayobe_kerbside.run.facts import deployed_on, reached, runs
from kayobe_kerbside.run.task import HostLost, RemoteError, Task
from kayobe_kerbside.site import commandline, passwords, values
from kayobe_kerbside.site.kolla.model import Kolla
from kayobe_kerbside.site.store import ADMIN_PASSWORD, KEYSTONE_PASSWORD, SECRETS

# Ample for one hash of a password, and short enough to sit through when Keystone hangs.
SECONDS = 5


def early_problems(task: Task) -> list[Problem]:
    plan, settings = task.plan, task.plan.settings
    if plan.errors or not _has_tag(task, "kerbside"):
        return []
    try:
        held = task.store.passwords(ADMIN_PASSWORD, *SECRETS)
    except Refused as refusal:
        return refusal.problems
    problems: list[Problem] = []
    password, is_to_be_set = held.get(KEYSTONE_PASSWORD), None
    if dead := errors.dead_proxy(plan.cloud.keystone_url):
        problems.append(dead)
    elif not connects(plan.cloud.keystone_url):
        problems += _cut_off(task)
    # A user who is named may have been deleted since, which no stamp would show.
    elif not (settings.users or settings.admins) and _is_as_last_time(task):
        return []
    elif ADMIN_PASSWORD in held:
        is_to_be_set = _look(task, password, problems)
    if is_to_be_set is None:
        is_to_be_set = not deployed_on(plan, task.facts)
    # Keystone holds only a new password to its rule, so one that works already may stay.
    if is_to_be_set and settings.mode != "kolla":
        with collecting(problems):
            rules = passwords.rules(task.site)
            problems += passwords.problems(rules, password or passwords.for_keystone(rules))
    return problems


def _look(task: Task, password: str | None, problems: list[Problem]) -> bool | None:
    """Whether the account's password has to be set, or None if that wasn't seen."""
    # Imported only now: openstacksdk takes a second.
    from kayobe_kerbside.api import login
    from kayobe_kerbside.api.connection import as_admin
    from kayobe_kerbside.keystone import account, groups, project
    from kayobe_kerbside.keystone.client import Keystone

    settings, is_to_be_set = task.plan.settings, None
    with collecting(problems), as_admin(task, SECONDS) as admin:
        try:
            if not login.accepts(admin):
                problems += _admin_is_refused(task)
                return None
            keystone = Keystone(admin, check=True)
            if settings.mode != "kolla":
                with collecting(problems):
                    is_to_be_set = not account.examine(keystone, settings, password)[1]
                with collecting(problems):
                    project.find(keystone)
            groups.examine(keystone, settings)
        except login.ERRORS as error:
            said = errors.explain(error)
            task.warn([f"Kerbside's account and users can't be checked before Kolla runs: {said}"])
    return is_to_be_set


def _admin_is_refused(task: Task) -> list[Problem]:
    cloud = task.plan.cloud
    what = f"Keystone refuses it for {cloud.admin_user} in the project {cloud.admin_project}"
    fix = "correct it in kolla/passwords.yml"
    is_elsewhere = Kolla(task.site, []).maybe("enable_keystone", values.flag) is False
    if is_elsewhere or not _has_tag(task, "keystone"):
        what += ", and this run doesn't deploy Keystone, which would set it"
        return [Problem(what, ADMIN_PASSWORD, fix)]
    # That is how a site changes it, so refusing would leave no way to.
    what += (
        ", so Kerbside's account and users can't be checked before Kolla runs. Kolla's deploy and"
        " reconfigure set the password to this one, and its upgrade doesn't"
    )
    task.warn([Problem(what, ADMIN_PASSWORD, f"unless the change is meant, {fix}")])
    return []


def _has_tag(task: Task, tag: str) -> bool:
    command = commandline.current()
    is_skipped = tag in task.skip_tags | command.kolla_skip_tags
    return bool(task.tags & {"all", tag}) and not is_skipped and command.selects([tag])


def connects(url: str) -> bool:
    """Whether this host may reach it. Of a way through a proxy it can't tell, and says yes."""
    return bool(errors.proxy_for(url)) or reach.reach([errors.address(url)]) == ["open"]


def _cut_off(task: Task) -> list[Problem]:
    """Asks a host whether Keystone is up. HAProxy also binds a VIP that nobody holds."""
    url = task.plan.cloud.keystone_url
    fix = "give the control host a way there, or choose the other endpoint in openstack_interface"
    with suppress(HostLost, RemoteError):
        asked = reached(task.facts, [task.host])
        if asked and task.on_host(reach.reach, targets=[errors.address(url)]) == ["open"]:
            what = (
                f"{task.host} reaches Keystone there and the control host doesn't, so Kerbside's"
                " account and groups couldn't be kept once Kolla had run"
            )
            # A second try, since it may have come up in between.
            return [] if connects(url) else [Problem(what, url, fix)]
    balancers = reached(task.facts, task.plan.groups.balancers)
    if any(runs(task.facts[host]["survey"], "haproxy") for host in balancers):
        what = "HAProxy runs, but the control host can't connect, and will need to after Kolla"
        task.warn([Problem(what, url, f"unless this run brings that address up, {fix}")])
    return []


def stamp(task: Task) -> Path:
    """Gives a path beside the mixin's folder, which a deploy empties of all but its own."""
    return task.output.with_name("kerbside-keystone.stamp")


def remember(task: Task) -> None:
    """Notes that the hooks have succeeded with these names and passwords."""
    with suppress(OSError, Refused):  # It only saves time.
        files.write({str(stamp(task)): _digest(task)}, False, 0o600)


def forget(task: Task) -> None:
    with suppress(OSError):
        stamp(task).unlink()


def _is_as_last_time(task: Task) -> bool:
    with suppress(OSError, ValueError):
        # With no trace of Kerbside on any host, it may be another cloud at the same address.
        return stamp(task).read_text() == _digest(task) and bool(deployed_on(task.plan, task.facts))
    return False


def _digest(task: Task) -> str:
    """Digests the names, keyed with all the secrets, so that it helps in guessing none."""
    cloud, settings = task.plan.cloud, task.plan.settings
    key = json.dumps(task.store.passwords(ADMIN_PASSWORD, *SECRETS))
    names = [cloud.keystone_url, cloud.admin_user, cloud.admin_project]
    names += [settings.mode, settings.keystone_user]
    return hmac.new(key.encode(), json.dumps(names).encode(), "sha256").hexdigest() + "\n"
