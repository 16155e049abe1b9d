"""What Kerbside's account may do with the APIs."""

import uuid
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from openstack.connection import Connection

from kayobe_kerbside.api import login
from kayobe_kerbside.api.checks import guarded
from kayobe_kerbside.common.sessions import SERVICE_TYPE
from kayobe_kerbside.keystone import account, catalog, groups
from kayobe_kerbside.keystone.client import DOMAIN
from kayobe_kerbside.plan import projects
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import playbook, reconfigure, sentence, truncated_list
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, warned

_SHARED_KEYSTONE = "Add the mixin's keystone/policy.yaml where Keystone is deployed"


def check_account(report: Report, plan: Plan, admin: Connection, password: str) -> None:
    @cache
    def ours() -> Connection:
        return account.connect(admin, plan.cloud.keystone_url, plan.settings, password)

    def ask(judge: Callable[[Plan, Connection], Verdict]) -> Verdict:
        return judge(plan, ours())

    judges: dict[str, Callable[[Plan, Connection], Verdict]] = {
        "keystone.account": _logs_in,
        "keystone.token-lookup": _looks_up,
        "keystone.groups": partial(_checks_groups, admin),
        "keystone.privilege": partial(_has_no_more, admin),
    }
    if plan.managed:
        judges["keystone.sessions"] = _names_sessions
        judges["keystone.revocation"] = _follows_users
    for id, judge in judges.items():
        report.run(id, guarded(partial(ask, judge), "Bring that API back"))


def _logs_in(plan: Plan, ours: Connection) -> Verdict:
    name = plan.settings.keystone_user
    if not login.accepts(ours):
        fix = reconfigure("kerbside") if plan.settings.mode == "kolla" else playbook("account")
        return failed(f"Keystone refuses {name} with kerbside_keystone_password", f"Run {fix}")
    return passed(f"{name} logs in")


def _looks_up(plan: Plan, ours: Any) -> Verdict:
    """Looks up a token that doesn't exist. Nova applies its policy first, so that is enough."""
    reply = ours.compute.get(f"/os-console-auth-tokens/{uuid.uuid4()}", microversion="2.99")
    if reply.status_code != 404:
        what = (
            f"Nova answers {reply.status_code} when the account looks a token up"
            " (os-console-auth-tokens)"
        )
        return failed(what, f"Run {reconfigure('nova')}, which delivers nova/policy.yaml")
    return passed("The account may look a console token up")


def _names_sessions(plan: Plan, ours: Any) -> Verdict:
    query = {"all_tenants": 1, "uuid": str(uuid.uuid4()), "limit": 1}
    reply = ours.compute.get("/servers/detail", params=query)
    if not reply.ok or reply.json()["servers"]:
        what = "Nova doesn't let the account find an instance, so Kerbside gives no console file"
        return failed(what, f"Run {reconfigure('nova')}, which delivers nova/policy.yaml")
    if catalog.published(ours) != plan.endpoints:
        what = f"The catalog lacks the right endpoints for {SERVICE_TYPE}, so no user is known"
        return warned(what, f"Run {playbook('account')}")
    return passed("The catalog lists the API of sessions, and the account may name their instances")


def _follows_users(plan: Plan, ours: Any) -> Verdict:
    """Asks about a user who doesn't exist. Keystone applies its policy first, so that is enough."""
    nobody = uuid.uuid4().hex
    calls = {
        "get_user": f"/users/{nobody}",
        "get_project": f"/projects/{nobody}",
        "list_role_assignments": f"/role_assignments?user.id={nobody}",
        "list_revoke_events": "/OS-REVOKE/events?since=2999-01-01T00:00:00Z",
    }
    answers = {rule: ours.identity.get(path).status_code for rule, path in calls.items()}
    if refused := [f"identity:{rule}" for rule in calls if answers[rule] not in (200, 404)]:
        what = f"Keystone refuses the account {', '.join(refused)}, so a leaver keeps their desktop"
        if plan.cloud.shares_keystone:  # Consoles work, and no run here can mend it.
            return warned(what, _SHARED_KEYSTONE)
        fix = f"Run {reconfigure('keystone')}, which delivers keystone/policy.yaml"
        return failed(what, fix)
    return passed("The account may see whether a user still has their access")


def _checks_groups(admin: Any, plan: Plan, ours: Any) -> Verdict:
    name = plan.settings.access_group
    reply = ours.identity.get("/groups", params={"name": name, "domain_id": DOMAIN})
    if reply.ok:
        if not (found := reply.json()["groups"]):
            return failed(
                f"There is no group {name}, so nobody can log in to the web UI",
                f"Run {playbook('groups')}",
            )
        reply = ours.identity.head(f"/groups/{found[0]['id']}/users/{ours.session.get_user_id()}")
    if reply.status_code not in (204, 404):
        what = (
            f"Keystone answers {reply.status_code} when the account checks a group, so web"
            " logins fail"
        )
        if plan.cloud.shares_keystone:  # Consoles work, and no run here can mend it.
            return warned(what, _SHARED_KEYSTONE)
        return failed(what, f"Run {reconfigure('keystone')}, which delivers keystone/policy.yaml")
    if not plan.managed and (fault := _unwrapped_login(admin, plan, ours)):
        return fault
    return passed("The account may check a group's members")


def _unwrapped_login(admin: Any, plan: Plan, ours: Any) -> Verdict | None:
    """What goes wrong in a Kerbside that our runtime doesn't wrap. Consoles still work."""
    if not next(admin.identity.projects(name=projects.ADMIN, domain_id=DOMAIN), None):
        return warned(groups.NO_ADMIN_PROJECT.what, sentence(groups.NO_ADMIN_PROJECT.fix))
    names = [plan.settings.access_group]
    names += [plan.settings.admin_group] if plan.settings.mode == "external" else []
    return mistaken_group(ours.identity.get("/groups", raise_exc=True).json(), names)


def mistaken_group(page: dict[str, Any], names: list[str]) -> Verdict | None:
    """Judges the one page of all domains' groups, of which Kerbside takes the last of each name."""
    domains = {group["name"]: group["domain_id"] for group in page["groups"]}
    for name in names:
        if domains.get(name, DOMAIN) != DOMAIN:
            return warned(
                f"Kerbside's own web login takes the group {name} of the domain {domains[name]} for"
                " ours, and admits its members instead",
                "Rename that group, or use the mode managed",
            )
        if name not in domains and (page.get("truncated") or page["links"].get("next")):
            return warned(
                f"Keystone's list_limit hides the group {name} from Kerbside's own web login",
                "Raise [identity] list_limit in keystone.conf, or use the mode managed",
            )
    return None


def _has_no_more(admin: Any, plan: Plan, ours: Connection) -> Verdict:
    name, role = plan.settings.keystone_user, plan.settings.keystone_role
    if plan.settings.mode == "kolla" or role == "admin":
        return warned(
            f"{name} is an administrator of the whole cloud",
            "Give it a role of its own: the mixin's default",
        )
    grants = list(
        admin.identity.role_assignments(
            user_id=ours.session.get_user_id(), effective=True, include_names=True
        )
    )
    if more := sorted({grant.role["name"] for grant in grants} - {role}):
        fix = f"Take them away: see openstack role assignment list --names --user {name}"
        return failed(f"{name} also has the roles {', '.join(more)}", fix)
    places = {grant.scope["project"]["name"] for grant in grants if "project" in grant.scope}
    if others := truncated_list(sorted(places - {projects.OWN})):
        how = (
            "A deploy with no --limit takes away the one that the mixin gave, once every node has"
            " restarted. Take away any other yourself"
            if plan.managed
            else f"Install the files that {playbook('deploy')} writes, then take it away"
        )
        what = f"{name} has its role on {others}, where some services trust any role"
        return warned(what, f"{how}: see openstack role assignment list --names --user {name}")
    return passed(f"{name} has only the role {role}")
