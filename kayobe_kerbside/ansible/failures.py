"""The jobs that give a run its verdict when one of Ansible's own modules fails."""

from kayobe_kerbside.ansible import verdict
from kayobe_kerbside.ansible.adapter import AGAIN, AnsibleTask, reason_of
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.run.task import Reported


def rescue(task: AnsibleTask, what: str, fix: str = AGAIN) -> None:
    """Says what failed, with the module's own reason."""
    if not (failed := task.variables.get("ansible_failed_result")):
        # Ansible sends every host here when one has failed or is lost. That one has the verdict.
        raise Reported
    verdict.unless_resumed("")
    reason = "" if failed.get("msg") == verdict.POINTER else f": {reason_of(failed)}"
    raise Refused(Problem(what + reason, task.host, fix))


def unfinished(task: AnsibleTask, what: str = "") -> None:
    """Leaves a verdict for a host that is lost in the modules that follow, as no rescue then runs.

    The next job of ours takes the verdict back, as this one does when it has no ``what``.
    """
    if what:
        alone = task.variables["ansible_play_batch"] == [task.host]
        where = task.host if alone else "the host that the recap above calls unreachable"
        fix = "if the host is unreachable, bring it back; then run this again"
        lines = "This run ended before Kerbside's part did:", f"* {Problem(what, where, fix)}"
        verdict.unless_resumed("\n".join([*lines, task.failure_summary()]).strip())
