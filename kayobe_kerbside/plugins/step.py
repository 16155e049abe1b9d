"""What the mixin's action plugins have in common."""

import gc
import json
import traceback
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from kayobe_kerbside.attach import mixin
from kayobe_kerbside.checks.seen import Cloud
from kayobe_kerbside.deploy import aftermath
from kayobe_kerbside.onhost import jobs
from kayobe_kerbside.plan.gate import Delivery
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.plugins import record, verdict
from kayobe_kerbside.plugins.site import AnsibleSite
from kayobe_kerbside.problems import NotYet, Problem, Refused
from kayobe_kerbside.site.store import Store
from kayobe_kerbside.wire.scrub import one_line, scrub

# Where the roles register the plan, and what was seen on each host.
PLAN, SEEN = "__kerbside", "__kerbside_seen"
# Each hook that comes after Kolla sets this to its name.
AFTER_KOLLA = "__kerbside_after_kolla"

Result = dict[str, Any]
Call = tuple[Callable[..., Any], dict[str, Any]]


def reason_of(result: Mapping[str, Any]) -> str:
    """Why a module failed, without the traceback that it may have brought."""
    items = (item for item in result.get("results", ()) if item.get("failed"))
    failed = next(items, result)
    # Podman's modules say only that it failed, and leave its own reason in stderr.
    errors = [line for line in failed.get("stderr_lines", ()) if line.startswith("Error: ")]
    said = str(errors[-1].removeprefix("Error: ") if errors else failed.get("msg", ""))
    if "Traceback" in said or "MODULE FAILURE" in said or not said:
        return "a module couldn't run there, and a run with -vvv shows why"
    if "Error while fetching server API version" in said:
        return "the container engine doesn't answer"
    return one_line(said, limit=600).rstrip(".")


class Step(ActionBase):  # type: ignore[misc]
    """A subclass has ``step``, whose keyword arguments are the task's."""

    step: Callable[..., Result]
    resumes = True  # That it runs shows that no host was lost before it.

    def __init_subclass__(cls) -> None:
        # Ansible loads a plugin once and then forks for every task and host. Left alone, each
        # fork's collector would walk, and so copy, all that has been imported.
        gc.freeze()

    def run(self, tmp: None = None, task_vars: Any = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars
        if self.resumes:
            verdict.unless_resumed("")
        result: Result = {"failed": True}  # An exception is a failure too.
        try:
            result = self._attempt()
            return result
        finally:
            if result.get("failed") and AFTER_KOLLA in task_vars and not self.check:
                verdict.give(self._aftermath(), "red", instead_of="aftermath")
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _aftermath(self) -> str:
        plan = self.plan if "plan" in self.variables.get(PLAN, {}) else None
        groups = self.site.groups
        roll = [*groups.get("kerbside_restarting", []), *groups.get("kerbside_retiring", [])]
        if self.host in roll:
            roll = roll[: roll.index(self.host) + 1]
        elif roll:  # The firewall's turn, which comes after every node's.
            roll.append(self.host)
        hook = str(self.variables[AFTER_KOLLA])
        return aftermath.describe(hook, plan, record.read(self.site), roll)

    def _attempt(self) -> Result:
        try:
            return {"changed": False, **self.step(**self._task.args)}
        except Refused as refusal:
            if self.check and isinstance(refusal, NotYet):
                self.warn(f"Not checked: {problem}" for problem in refusal.problems)
                return {"skipped": True, "msg": "It depends on what --check didn't make"}
            return self._failed(*refusal.problems)
        except AnsibleConnectionFailure:
            what = f"the connection was lost during the task '{self._task.name}'"
            return self._failed(Problem(what, self.host, "bring the host back, and run this again"))
        except AnsibleError as error:  # As when sudo wants a password.
            what = f"the task '{self._task.name}' failed: {reason_of({'msg': error.message})}"
            return self._failed(Problem(what, self.host, "correct that, and run this again"))
        except OSError as error:
            where = str(error.filename or "the control host")
            return self._failed(
                Problem(str(error.strerror), where, "correct that, and run this again")
            )
        except Exception:
            Display().vvv(scrub(traceback.format_exc()))
            what = f"the task '{self._task.name}' met a fault of the mixin's own"
            ours = Problem(what, "kayobe-kerbside", "run it with -vvv, and report that")
            # Another release's copy of the mixin can lack whatever this package counts on.
            return self._failed(*mixin.mismatches(self.site.mixin) or [ours])

    def _failed(self, *problems: Problem) -> Result:
        verdict.give("Kerbside stopped this run:", "red")
        for problem in problems:
            verdict.give(f"* {problem}", "red")
        return {"failed": True, "msg": verdict.POINTER}

    @property
    def check(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def host(self) -> str:
        return str(self._task.delegate_to or self.variables["inventory_hostname"])

    @cached_property
    def site(self) -> AnsibleSite:
        return AnsibleSite(self._loader, self._templar, self.variables)

    @cached_property
    def store(self) -> Store:
        return Store(self.site)

    @cached_property
    def plan(self) -> Plan:
        return Plan.from_data(self.variables[PLAN]["plan"])

    @cached_property
    def delivery(self) -> Delivery:
        """What Kolla is about to do. Nothing, unless this is one of the hooks before it."""
        return Delivery(**self.variables[PLAN].get("delivery", {}))

    @cached_property
    def cloud(self) -> Cloud:
        return {host: result["seen"] for host, result in self.registered(SEEN).items()}

    @property
    def output(self) -> Path:
        """The mixin's own folder on the control host."""
        return Path(self.site.get("kolla_config_path"), "kerbside")

    def registered(self, name: str) -> dict[str, Any]:
        """What a task registered on each host of the play that ran it."""
        hostvars = self.variables["hostvars"]
        found = {
            str(host): hostvars.raw_get(host).get(name)
            for host in self.variables["ansible_play_hosts"]
        }
        return {
            host: result for host, result in found.items() if result and not result.get("skipped")
        }

    def on_host(self, job: Callable[..., Any], **arguments: Any) -> Any:
        return self.all_on_host([(job, arguments)])[0]

    def all_on_host(self, calls: Iterable[Call]) -> list[Any]:
        payload = json.dumps([(jobs.name_of(job), arguments) for job, arguments in calls])
        result = self._execute_module(
            "kerbside.mixin.jobs", {"calls": payload}, task_vars=self.variables
        )
        if result.get("failed"):
            Display().vvv(scrub(str(result.get("module_stderr", ""))))
            raise AnsibleActionFail(reason_of(result))
        return list(json.loads(result["answers"]))

    def changes(self, descriptions: Iterable[str]) -> Result:
        listed = list(descriptions)
        for description in listed:
            self.say(f"{'would ' if self.check else ''}{description}")
        return {"changed": bool(listed), "changes": listed}

    def say(self, text: str) -> None:
        Display().display(text)

    def warn(self, warnings: Iterable[Problem | str]) -> None:
        for warning in warnings:
            Display().display(f"[WARNING]: {warning}", color="bright purple")
