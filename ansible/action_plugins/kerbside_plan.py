"""Every playbook starts with this plugin, so it is the one that notices a missing package."""

from typing import Any

from ansible.plugins.action import ActionBase

try:
    from kayobe_kerbside.plugins.planning import MakePlan as ActionModule
except ImportError as error:
    MISSING = (
        "The kerbside mixin needs the package kayobe-kerbside in Kayobe's virtualenv."
        f" Add it to the site's requirements.txt, and run pip install -r requirements.txt ({error})"
    )

    class ActionModule(ActionBase):  # type: ignore[no-redef]
        def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
            return {"failed": True, "msg": MISSING}
