"""The rules that let Kerbside's account do without ``admin``, and a user without ``member``."""

import re
from typing import Any

from kayobe_kerbside.common.sessions import DESKTOP_ROLE
from kayobe_kerbside.problems import Problem, collecting
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.partial_render import UNKNOWN

_READERS = "(rule:admin_required) or (role:reader and system_scope:all) or (role:reader and {})"
_GROUP, _USER = "domain_id:%(target.group.domain_id)s", "domain_id:%(target.user.domain_id)s"
_PROJECTS_DOMAIN = "%(target.project.domain_id)s"

# A rule in a policy file replaces its default, so ours has to repeat it.
DEFAULTS = {
    "nova": {"os_compute_api:os-console-auth-tokens": "rule:context_is_admin"},
    "keystone": {
        "identity:list_groups": _READERS.format(_GROUP),
        "identity:check_user_in_group": _READERS.format(f"{_GROUP} and {_USER}"),
    },
}
# With these, our own nodes find the name and the project of a session's instance, and notice when
# its user loses their access.
OF_SESSIONS = {
    "nova": {
        "os_compute_api:servers:detail": "rule:project_reader_or_admin",
        "os_compute_api:servers:detail:get_all_tenants": "rule:context_is_admin",
        "os_compute_api:servers:allow_all_filters": "rule:context_is_admin",
    },
    "keystone": {
        "identity:get_project": _READERS.format(
            f"domain_id:{_PROJECTS_DOMAIN} and not None:{_PROJECTS_DOMAIN}"
        )
        + " or project_id:%(target.project.id)s",
        "identity:get_user": _READERS.format("token.domain.id:%(target.user.domain_id)s")
        + " or user_id:%(target.user.id)s",
        "identity:list_role_assignments": _READERS.format(
            "domain_id:%(target.domain_id)s and not None:%(target.domain_id)s"
        ),
        "identity:list_revoke_events": "rule:service_or_admin",
    },
}
_CONSOLES = "os_compute_api:os-remote-consoles"
_DESKTOP_USERS = f"(role:{DESKTOP_ROLE} and role:reader and project_id:%(project_id)s)"
OF_USERS = {"nova": {_CONSOLES: "rule:project_member_or_admin"}, "keystone": {}}
_OF_THE_ACCOUNT = {service: DEFAULTS[service] | OF_SESSIONS[service] for service in DEFAULTS}
EVERY = {service: _OF_THE_ACCOUNT[service] | OF_USERS[service] for service in DEFAULTS}


def plan(
    site: Site, role: str | None, problems: list[Problem], keeps_sessions: bool = False
) -> dict[str, dict[str, str]]:
    """Gives the mixin's policy.yaml for each service. With no role, the account gets no rule."""
    return {
        service: _rules(site, service, defaults, role, problems)
        for service, defaults in (EVERY if keeps_sessions else DEFAULTS).items()
    }


def _rules(
    site: Site, service: str, defaults: dict[str, str], role: str | None, problems: list[Problem]
) -> dict[str, str]:
    for path in site.files(f"kolla/config/{service}/policy.json"):
        fix = "convert it to policy.yaml with oslopolicy-convert-json-to-yaml, and delete it"
        problems.append(Problem("the mixin's policy.yaml would hide it", site.where(path), fix))
    current, outranked = dict(defaults), set()
    for path in site.files(f"kolla/config/{service}/policy.yaml"):
        with collecting(problems):
            theirs = site.kayobes_mapping(path)
            for name in current.keys() & theirs.keys():
                if not isinstance(theirs[name], str) or theirs[name] == UNKNOWN:
                    fix = "write the rule as one string, with no fact or role variable"
                    problems.append(Problem(f"{name} can't be extended", site.where(path), fix))
                    continue
                current[name] = theirs[name]
                if site.beats_ours(path):
                    outranked.add(name)
    return {
        _after_theirs(name) if name in outranked else name: f"({rule}) or {_whom(name, role)}"
        for name, rule in current.items()
        if (role or name == _CONSOLES) and rule.strip()  # An empty rule lets everyone in already.
    }


def _whom(name: str, role: str | None) -> str:
    return _DESKTOP_USERS if name == _CONSOLES else f"role:{role}"


def _after_theirs(name: str) -> str:
    """A key that survives Kayobe's merge, in which a later environment's rule would replace ours.

    Kayobe writes it last, since it sorts keys. Kolla's pass of Jinja then turns it into the rule's
    name, and of two equal keys oslo.policy reads the last.
    """
    return f'{{{{ "{name}" }}}}'


def without(rules: dict[str, Any], role: str) -> dict[str, Any]:
    """A deployed policy as it was before we extended it."""
    kept = dict(rules)
    for name, default in (pair for service in EVERY.values() for pair in service.items()):
        if extended := re.fullmatch(
            rf"\((.*)\) or {re.escape(_whom(name, role))}", str(kept.get(name)), re.DOTALL
        ):
            kept[name] = extended[1]
            if extended[1] == default:
                del kept[name]
    return kept
