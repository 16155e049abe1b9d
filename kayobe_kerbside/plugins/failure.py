"""The steps that give a run its verdict where no other step of ours would."""

from kayobe_kerbside.plugins.step import Result, Step, reason_of
from kayobe_kerbside.problems import Problem, Refused


class Rescue(Step):
    def step(self, what: str, fix: str = "correct that, and run this again") -> Result:
        """For a module of Ansible's that has failed."""
        reason = reason_of(self.variables["ansible_failed_result"])
        raise Refused(Problem(f"{what}: {reason}", self.host, fix))


class AnyHost(Step):
    def step(self) -> Result:
        """Ansible would skip every play, and call that a success."""
        if not self.variables["hostvars"]._inventory.get_hosts(
            "overcloud", ignore_restrictions=True
        ):
            where = "--limit" if self.variables.get("ansible_limit") else "the inventory"
            what = "it has no host of the overcloud, so nothing was deployed or checked"
            raise Refused(Problem(what, where, "name one of the overcloud's hosts there"))
        return {}
