"""The action plugin. ``job`` names a function of the package, which gets the other arguments."""

import gc
import json
import traceback
from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import msgspec
from ansible.constants import DEFAULT_LOCAL_TMP
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from kayobe_kerbside.ansible import verdict
from kayobe_kerbside.ansible.site import AnsibleSite
from kayobe_kerbside.attach import mixin
from kayobe_kerbside.common.scrub import one_line, scrub
from kayobe_kerbside.plan.model import as_data
from kayobe_kerbside.problems import NotYet, Problem, Refused
from kayobe_kerbside.run import failure_summary
from kayobe_kerbside.run.task import (
    Call,
    HostLost,
    Registered,
    RemoteError,
    Reported,
    Skipped,
    Task,
)

AGAIN = "correct that, and run this again"
_T = TypeVar("_T")


class AnsibleTask(Task):
    def __init__(self, action: Any, variables: Mapping[str, Any]) -> None:
        self._action, self.variables = action, variables
        self.host = str(action._task.delegate_to or variables["inventory_hostname"])
        self.check = bool(action._task.check_mode)
        self.play_hosts = list(map(str, variables["ansible_play_hosts"]))
        self.chosen_hosts = list(map(str, variables["ansible_play_hosts_all"]))
        self.limit = str(variables.get("ansible_limit") or "")
        self.own_tags = frozenset(action._task.tags)
        self.tags = frozenset(variables["ansible_run_tags"])
        self.skip_tags = frozenset(variables["ansible_skip_tags"])
        self.run_folder = Path(DEFAULT_LOCAL_TMP)
        self.scratch = self.run_folder.parent

    @cached_property
    def site(self) -> AnsibleSite:  # type: ignore[override]
        return AnsibleSite(self._action._loader, self._action._templar, self.variables)

    def on_host_together(self, calls: Iterable[Call]) -> list[Any]:
        calls = list(calls)
        named = [
            (call.func.__module__, call.func.__name__, call.args, call.keywords) for call in calls
        ]
        try:
            result = self._action._execute_module(
                "kerbside.mixin.jobs", {"calls": json.dumps(named)}, task_vars=self.variables
            )
        except AnsibleConnectionFailure as failure:
            raise HostLost(str(failure)) from None
        if result.get("failed"):
            Display().vvv(scrub(str(result.get("module_stderr", ""))))
            raise RemoteError(reason_of(result))
        answers = zip(calls, json.loads(result["answers"]), strict=True)
        return [
            msgspec.convert(each, get_type_hints(call.func)["return"]) for call, each in answers
        ]

    def result(self, registered: Registered[_T], host: str = "") -> _T | None:
        variables = self.variables["hostvars"].raw_get(host) if host else self.variables
        if not (found := variables.get(registered.variable)) or found.get("skipped"):
            return None
        # Through JSON, which sheds the subclasses that Ansible wraps every value in.
        return msgspec.json.decode(json.dumps(found, default=str), type=registered.type)

    def within_limit(self, group: str) -> list[str]:
        inventory = self.variables["hostvars"]._inventory
        return [host.name for host in inventory.get_hosts(group, ignore_restrictions=True)]

    def say(self, text: str, color: str | None = None) -> None:
        Display().display(text, color=color)

    def conclude(self, text: str, color: str | None = None) -> None:
        verdict.give(text, color)

    def failure_summary(self) -> str:
        """Where the cloud stands. Empty under --check, and unless this hook follows Kolla."""
        hook = "" if self.check else str(self.variables.get("__kerbside_after_kolla", ""))
        return hook and failure_summary.of_task(self, hook)


class Adapter(ActionBase):  # type: ignore[misc]
    def __init_subclass__(cls) -> None:
        # Ansible loads a plugin once and then forks for every task and host. Left alone, each
        # fork's collector would walk, and so copy, all that has been imported.
        gc.freeze()

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        task, arguments = AnsibleTask(self, task_vars), dict(self._task.args)
        job = arguments.pop("job")
        if job != "ansible.failures.rescue":  # Any other job shows that no host was lost before it.
            verdict.unless_resumed("")
        result: dict[str, Any] = {"failed": True}  # An exception is a failure too.
        try:
            result = self._attempt(task, job, arguments)
            return result
        finally:
            if result.get("failed") and (summary := task.failure_summary()):
                verdict.give(summary, "red", instead_of="summary")
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _attempt(self, task: AnsibleTask, job: str, arguments: dict[str, Any]) -> dict[str, Any]:
        module, _, name = job.rpartition(".")
        ours = f"the task '{self._task.name}'"
        try:
            result = getattr(import_module(f"kayobe_kerbside.{module}"), name)(task, **arguments)
            return {**as_data(result or {}), "changed": task.changed}
        except Skipped as why:
            return {"skipped": True, "msg": str(why)}
        except Reported as also:
            return {
                "failed": True,
                "msg": ", and in ".join([verdict.POINTER, *map(str, also.args)]),
            }
        except Refused as refusal:
            if task.check and isinstance(refusal, NotYet):
                task.warn(f"Not checked: {problem}" for problem in refusal.problems)
                return {"skipped": True, "msg": "It depends on what --check didn't make"}
            return _failed(*refusal.problems)
        except HostLost:
            fix = "bring the host back, and run this again"
            return _failed(Problem(f"the connection was lost during {ours}", task.host, fix))
        except RemoteError as error:
            return _failed(Problem(f"{ours} failed: {error}", task.host, AGAIN))
        except AnsibleError as error:  # As when sudo wants a password.
            why_not = reason_of({"msg": error.message})
            return _failed(Problem(f"{ours} failed: {why_not}", task.host, AGAIN))
        except OSError as error:
            where = str(error.filename or "the control host")
            return _failed(Problem(str(error.strerror), where, AGAIN))
        except Exception:
            Display().vvv(scrub(traceback.format_exc()))
            what = f"{ours} met a fault of the mixin's own"
            fault = Problem(what, "kayobe-kerbside", "run it with -vvv, and report that")
            # Another release's copy of the mixin can lack whatever this package counts on.
            return _failed(*mixin.mismatches(task.site.mixin) or [fault])


def _failed(*problems: Problem) -> dict[str, Any]:
    verdict.give("Kerbside stopped this run:", "red")
    for problem in problems:
        verdict.give(f"* {problem}", "red")
    return {"failed": True, "msg": verdict.POINTER}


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
