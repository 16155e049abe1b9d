"""The step that every playbook starts with."""

from ansible.inventory.manager import split_host_pattern

from kayobe_kerbside import commandline
from kayobe_kerbside.plan.make import checked, make
from kayobe_kerbside.plugins.step import PLAN, Result, Step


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
