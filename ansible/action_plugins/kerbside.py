"""Runs a job of the package's. Every playbook starts with it, so it notices a missing package."""

from typing import Any

from ansible.plugins.action import ActionBase

try:
    from kayobe_kerbside.ansible.adapter import Adapter
except ImportError as error:
    MISSING = (
        "The kerbside mixin needs the package kayobe-kerbside in Kayobe's virtualenv."
        f" Add it to the site's requirements.txt, and run pip install -r requirements.txt ({error})"
    )

    class Adapter(ActionBase):  # type: ignore[no-redef]
        def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
            return {"failed": True, "msg": MISSING}


class ActionModule(Adapter):
    pass
