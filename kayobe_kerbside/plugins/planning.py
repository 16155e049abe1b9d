"""The step that every playbook starts with."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

from kayobe_kerbside.plan import gate, image
from kayobe_kerbside.plan.make import checked, make
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.plugins.step import PLAN, Result, Step
from kayobe_kerbside.problems import Refused
from kayobe_kerbside.site import commandline, limits
from kayobe_kerbside.site.kolla.model import Kolla


class MakePlan(Step):
    def step(
        self,
        despite_errors: bool = False,
        if_confirmed: bool = False,
        hook: str = "",
        purpose: str = "",
    ) -> Result:
        """``scope`` is the hosts that the operator meant. One run's hooks share the plan.

        ``hook`` is "build", or one that comes before Kolla: "kolla" or a key of ``gate.ACTIONS``.
        """
        request = commandline.current()
        if hook == "build":
            wanted = request.selects(self._task.tags) and self._command.builds(image.REPOSITORY)
            return self._result(despite_errors, push=self._command.push) if wanted else self._none()
        if hook:
            return self._before_kolla(hook, purpose, despite_errors, request)
        # In Kayobe's interactive shell the command can't be seen, so nor can its confirmation.
        if not request.selects(self._task.tags) or (if_confirmed and not request.is_hook):
            return self._none()
        return self._result(despite_errors, doubt=bool(purpose))

    def _before_kolla(
        self, hook: str, purpose: str, despite_errors: bool, request: commandline.Selection
    ) -> Result:
        tags, skipped = (frozenset(self.variables[f"ansible_{of}_tags"]) for of in ("run", "skip"))
        ours = {"kerbside", *gate.EVERYTHING}
        selected = bool(ours & tags) and not ours & skipped and request.selects(["kerbside"])
        delivery = gate.decide(hook, self._command, tags, skipped, selected)
        prepares = delivery.may_prepare and (delivery.nova or delivery.kerbside)
        if not (delivery.checked if purpose == "precheck" else prepares):
            return self._none()
        typed = self.site.kolla_extra_vars()
        folder = self._command.config_folder or typed.get("node_config_directory")
        if gate.only_for_reading(delivery, str(folder or ""), self._plan):
            return self._none()
        hidden = self._hidden() if purpose == "precheck" and delivery.config else set()
        if problems := list(gate.hidden_hosts(self._plan, delivery, self._command, hidden)):
            raise Refused(*problems, *self._plan.errors)
        return self._result(despite_errors, doubt=True, delivery=asdict(delivery))

    def _none(self) -> Result:
        kept = {"plan": self.plan.as_data()} if "plan" in self.variables.get(PLAN, {}) else {}
        return {"scope": [], **kept}

    def _result(self, despite_errors: bool, doubt: bool = False, **more: Any) -> Result:
        scope = list(self.variables["ansible_play_hosts"])
        if limit := self._command.kolla_limit:
            named = self._meant(limit, doubt)
            scope = [host for host in scope if host in named]
        plan = self._plan if despite_errors else checked(self._plan)
        return {"scope": scope, "plan": plan.as_data(), **more}

    def _meant(self, limit: str, doubt: bool) -> set[str]:
        return limits.meant(limit, Kolla(self.site, []).groups, self.site.groups, doubt)

    def _hidden(self) -> set[str]:
        """The hosts that Kolla may configure, and that Ansible's limit keeps from the hooks."""
        command, ours = self._command, self.variables.get("ansible_limit")
        if not ours or command.words[:1] == ("playbook",):
            return set()
        kollas = command.kolla_limit or (str(ours) if command.shares_options else "all")
        inventory = self.variables["hostvars"]._inventory
        shown = {host.name for host in inventory.get_hosts("all", ignore_restrictions=True)}
        return self._meant(kollas, doubt=True) - shown

    @cached_property
    def _command(self) -> commandline.Command:
        return commandline.current_command()

    @cached_property
    def _plan(self) -> Plan:
        if "plan" in self.variables.get(PLAN, {}):
            return self.plan
        return make(self.site)
