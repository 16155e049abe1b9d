"""The policy, which ``policy.yaml`` holds whole: the mixin's defaults, under the site's rules."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from keystoneauth1.access import AccessInfo
from werkzeug.exceptions import NotImplemented as Unimplemented

from .. import settings

# A rule's name and its target -> whether this caller may.
May = Callable[[str, Mapping[str, str]], bool]


def for_caller(caller: AccessInfo) -> May:
    credentials = {
        "user_id": caller.user_id,
        "user_domain_id": caller.user_domain_id,
        "project_id": caller.project_id,
        "project_domain_id": caller.project_domain_id,
        "domain_id": caller.domain_id,
        "system_scope": "all" if caller.system_scoped else None,
        "roles": caller.role_names,
    }
    enforcer = _enforcer()
    return lambda rule, target: bool(enforcer.enforce(rule, target, credentials))


@cache
def _enforcer() -> Any:
    """A site's own image may lack oslo.policy, which then costs this API and nothing else."""
    try:
        from oslo_config import cfg
        from oslo_policy import policy
    except ImportError:
        raise Unimplemented("This needs oslo.policy in the image that Kerbside runs in.") from None
    rules = policy.Rules.load(settings.path("etc/kerbside/policy.yaml").read_bytes())
    return policy.Enforcer(cfg.ConfigOpts(), rules=rules, use_conf=False)
