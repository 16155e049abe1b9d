"""The APIs, and what Kerbside's account may do with them."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from openstack.connection import Connection

from kayobe_kerbside.api import account, login
from kayobe_kerbside.api.keystone import DOMAIN
from kayobe_kerbside.checks.report import Report, Verdict, failed, passed, warned
from kayobe_kerbside.checks.seen import playbook, reconfigure
from kayobe_kerbside.plan.model import Plan

MICROVERSION = (2, 99)


def guarded(judge: Callable[[], Verdict], fix: str) -> Callable[[], Verdict]:
    """An API that is down or talks nonsense is a failed check, never a traceback."""

    def run() -> Verdict:
        try:
            return judge()
        except (*login.ERRORS, ValueError, KeyError) as error:
            return failed(f"{type(error).__name__}: {error}", fix)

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


def check_account(report: Report, plan: Plan, admin: Connection, password: str) -> None:
    url = plan.cloud.keystone_url
    ours = login.switch(
        admin, login.password(url, plan.settings.keystone_user, password, account.PROJECT)
    )
    judges: dict[str, Callable[[Plan, Connection], Verdict]] = {
        "keystone.account": _logs_in,
        "keystone.token-lookup": _looks_up,
        "keystone.groups": _checks_groups,
        "keystone.privilege": partial(_has_no_more, admin),
    }
    for id, judge in judges.items():
        report.run(id, guarded(partial(judge, plan, ours), "Bring that API back"))


def _logs_in(plan: Plan, ours: Connection) -> Verdict:
    name = plan.settings.keystone_user
    if not login.accepts(ours):
        fix = (
            reconfigure(plan, "kerbside") if plan.settings.mode == "kolla" else playbook("account")
        )
        return failed(f"Keystone refuses {name} with kerbside_keystone_password", f"Run {fix}")
    return passed(f"{name} logs in")


def _looks_up(plan: Plan, ours: Any) -> Verdict:
    """Nova applies its policy first, so a token that doesn't exist shows whether we may ask."""
    reply = ours.compute.get(f"/os-console-auth-tokens/{uuid.uuid4()}", microversion="2.99")
    if reply.status_code != 404:
        what = (
            f"Nova answers {reply.status_code} when the account looks a token up"
            " (os-console-auth-tokens)"
        )
        return failed(what, f"Run {reconfigure(plan, 'nova')}, which delivers nova/policy.yaml")
    return passed("The account may look a console token up")


def _checks_groups(plan: Plan, ours: Any) -> Verdict:
    name = plan.settings.access_group
    reply = ours.identity.get("/groups", params={"name": name, "domain_id": DOMAIN})
    if reply.ok:
        if not (groups := reply.json()["groups"]):
            return failed(
                f"There is no group {name}, so nobody can log in to the web UI",
                f"Run {playbook('groups')}",
            )
        reply = ours.identity.head(f"/groups/{groups[0]['id']}/users/{ours.session.get_user_id()}")
    if reply.status_code not in (204, 404):
        what = (
            f"Keystone answers {reply.status_code} when the account checks a group, so web"
            " logins fail"
        )
        return failed(
            what, f"Run {reconfigure(plan, 'keystone')}, which delivers keystone/policy.yaml"
        )
    return passed("The account may check a group's members")


def _has_no_more(admin: Any, plan: Plan, ours: Connection) -> Verdict:
    name, role = plan.settings.keystone_user, plan.settings.keystone_role
    if plan.settings.mode == "kolla" or role == "admin":
        return warned(
            f"{name} is an administrator of the whole cloud",
            "Give it a role of its own: the mixin's default",
        )
    grants = admin.identity.role_assignments(
        user_id=ours.session.get_user_id(), effective=True, include_names=True
    )
    if more := sorted({grant.role["name"] for grant in grants} - {role}):
        fix = f"Take them away: see openstack role assignment list --names --user {name}"
        return failed(f"{name} also has the roles {', '.join(more)}", fix)
    return passed(f"{name} has only the role {role}")
