"""Room for canaries in our own project, on a cloud whose default quota has none."""

import re
from collections.abc import Mapping
from typing import Any

from openstack import exceptions

from kayobe_kerbside.keystone.project import set_limit

# The words of Nova's own quotas, and those of unified limits.
_REFUSAL = re.compile(r"Quota exceeded|is over (a )?limit", re.IGNORECASE)


def is_exceeded(error: exceptions.HttpException) -> bool:
    return error.status_code in (403, 413) and bool(_REFUSAL.search(str(error)))


def lift(admin: Any, project_id: str, amounts: Mapping[str, int]) -> None:
    """Raises both quotas and limits, by the latter's names. Nova doesn't say which it enforces."""
    admin.compute.update_quota_set(project_id, instances=-1, cores=-1, ram=-1, force=True)
    identity = admin.identity
    for service in identity.services(type="compute"):
        for default in identity.registered_limits(service_id=service.id):
            wanted = amounts.get(default.resource_name, 0)
            is_here = admin.config.get_region_name() in (default.region_id, None, "")
            if 0 <= default.default_limit < wanted and (is_here or not default.region_id):
                set_limit(identity, default, project_id, wanted)
