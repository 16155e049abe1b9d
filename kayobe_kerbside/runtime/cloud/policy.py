"""The policy, which ``policy.yaml`` holds whole: the mixin's defaults, under the site's rules."""

from functools import cache
from typing import Any

from oslo_config import cfg
from oslo_policy import policy

from .. import settings
from .keystone import Caller

OPEN, LIST, CLOSE = "console_session:open", "console_session:list", "console_session:close"
SHOW_HYPERVISOR, LIST_NODES = "console_session:show:hypervisor", "console_node:list"


def allows(caller: Caller, rule: str, project_id: str, user_id: str) -> bool:
    """Whether the rule allows the caller a session of that project and that user."""
    credentials = caller.credentials | {"roles": list(caller.roles.values())}
    target = {"project_id": project_id, "user_id": user_id}
    return bool(_enforcer().enforce(rule, target, credentials))


@cache
def _enforcer() -> Any:
    rules = policy.Rules.load(settings.path("etc/kerbside/policy.yaml").read_bytes())
    return policy.Enforcer(cfg.ConfigOpts(), rules=rules, use_conf=False)
