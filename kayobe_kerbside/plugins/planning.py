"""The steps before any change: the plan, and a look at each host."""

import time

from ansible.errors import AnsibleConnectionFailure
from ansible.inventory.manager import split_host_pattern

from kayobe_kerbside import commandline
from kayobe_kerbside.checks.seen import Seen
from kayobe_kerbside.onhost import beacon, firewalld, node, survey
from kayobe_kerbside.onhost.scrub import one_line
from kayobe_kerbside.plan import nova, scheduler
from kayobe_kerbside.plan.make import checked, make
from kayobe_kerbside.plugins.step import PLAN, Call, Result, Step


class MakePlan(Step):
    def step(self, despite_errors: bool = False, if_confirmed: bool = False) -> Result:
        """``scope`` is the hosts that the operator meant. One run's hooks share the plan."""
        request = commandline.current()
        # In Kayobe's interactive shell the command can't be seen, so nor can its confirmation.
        if not request.selects(self._task.tags) or (if_confirmed and not request.is_hook):
            return {"scope": []}
        scope = list(self.variables["ansible_play_hosts"])
        if request.limit:
            inventory = self.variables["hostvars"]._inventory
            named = {host.name for host in inventory.get_hosts(split_host_pattern(request.limit))}
            scope = [host for host in scope if host in named]
        plan = self.plan if "plan" in self.variables.get(PLAN, {}) else make(self.site)
        return {"scope": scope, "plan": (plan if despite_errors else checked(plan)).as_data()}


class Survey(Step):
    def step(self, purpose: str = "") -> Result:
        """``purpose`` is "precheck" or "validation", each of which asks more, or empty."""
        calls = self._validation_calls() if purpose == "validation" else {}
        rows = self.plan.rows_for(self.host)
        if purpose == "precheck" or (rows and purpose == "validation"):
            asked = {"rows": rows, "spare": [], "force": False, "check": True}
            calls["firewall"] = firewalld.reconcile, asked
        calls["survey"] = self._survey_call(purpose)  # Last, since it reads the clock.
        try:
            seen = dict(zip(calls, self.all_on_host(calls.values()), strict=True))
        except AnsibleConnectionFailure as failure:
            self.warn([f"{self.host} is unreachable, and is skipped"])
            return {"seen": Seen(error=one_line(str(failure), limit=200))}
        return {"seen": seen | {"skew": seen["survey"]["time"] - time.time()}}

    def _survey_call(self, purpose: str) -> Call:
        plan, ask_qemu = self.plan, ""
        if self.host in plan.parts.hypervisors and purpose in ("precheck", "validation"):
            in_container = {"precheck": "image", "validation": "container"}[purpose]
            ask_qemu = in_container if plan.cloud.libvirt_in_container else "host"
        return survey.survey, {
            "container_engine": plan.hosts[self.host].engine,
            "folder": plan.cloud.config_directory,
            "options": [*nova.WATCHED, *scheduler.OPTIONS, "DEFAULT.host"],
            "image": plan.image.name if self.host in plan.our_nodes else "",
            "ask_qemu": ask_qemu,
            "libvirt_image": plan.cloud.libvirt_image,
        }

    def _validation_calls(self) -> dict[str, Call]:
        plan, host = self.plan, self.plan.hosts[self.host]
        calls: dict[str, Call] = {}
        if self.host in plan.our_nodes:
            calls["node"] = node.status, {"container_engine": host.engine}
        if self.host in plan.parts.hypervisors and host.address and not self.check:
            first, last = plan.settings.console_ports
            # It has to outlast this task on every other host.
            seconds = 60 + 2 * len(self.variables["ansible_play_hosts"])
            calls["beacon"] = (
                beacon.start,
                {"address": host.address, "first": first, "last": last, "seconds": seconds},
            )
        return calls
