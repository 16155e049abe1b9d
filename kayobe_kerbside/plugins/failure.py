"""The steps that give a run its verdict where no other step of ours would."""

from kayobe_kerbside.plugins import verdict
from kayobe_kerbside.plugins.step import AFTER_KOLLA, Result, Step, reason_of
from kayobe_kerbside.problems import Problem, Refused


class Rescue(Step):
    resumes = False

    def step(self, what: str, fix: str = "correct that, and run this again") -> Result:
        """For a module of Ansible's that has failed."""
        if failed := self.variables.get("ansible_failed_result"):
            verdict.unless_resumed("")
            raise Refused(Problem(f"{what}: {reason_of(failed)}", self.host, fix))
        # Ansible sends every host here when one has failed or is lost. That one has the verdict.
        return {"failed": True, "msg": verdict.POINTER}


class Unfinished(Step):
    def step(self, what: str = "") -> Result:
        """Goes before Ansible's modules, since no rescue runs for a host that is lost in one.

        The next step of ours takes the verdict back, as this one does when it has no ``what``.
        """
        if what:
            alone = self.variables["ansible_play_batch"] == [self.host]
            where = self.host if alone else "the host that the recap above calls unreachable"
            fix = "if the host is unreachable, bring it back; then run this again"
            lines = ["This run ended before Kerbside's part did:", f"* {Problem(what, where, fix)}"]
            if AFTER_KOLLA in self.variables and not self.check:
                lines.append(self._aftermath())
            verdict.unless_resumed("\n".join(lines))
        return {}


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
