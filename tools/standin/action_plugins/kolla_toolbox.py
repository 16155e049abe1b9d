"""Kolla's nova-cell role asks its toolbox container for the hypervisors. There is no such image."""

from typing import Any

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        return {"changed": False, "resources": []}
