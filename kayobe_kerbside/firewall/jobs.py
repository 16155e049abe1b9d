"""The jobs that change a host's firewall."""

from dataclasses import dataclass
from functools import partial

from kayobe_kerbside.agent import firewall
from kayobe_kerbside.firewall.checks import cannot_close
from kayobe_kerbside.plan.firewall import as_text
from kayobe_kerbside.problems import Refused
from kayobe_kerbside.run.facts import HostFacts
from kayobe_kerbside.run.task import Call, Registered, Task


@dataclass(frozen=True)
class Work:
    due: list[str]  # The hosts that are up, and aren't known to be in line.
    spare: list[str]  # Addresses that may still carry consoles, whose way in must stay for now.


WORK = Registered("__kerbside_table", Work)


def show_table(task: Task, retired: bool) -> Work:
    def may_run_kerbside(host: str) -> bool:
        survey = task.facts.get(host, {}).get("survey")
        return not survey or (not retired and "kerbside_proxy" in survey["containers"])

    task.say("\n".join(as_text(task.plan.firewall)))
    spare = [host.address for name, host in task.plan.hosts.items() if may_run_kerbside(name)]
    due = [host for host, seen in task.facts.items() if _is_due(seen)]
    return Work(due, list(filter(None, spare)))


def _is_due(seen: HostFacts) -> bool:
    known = seen.get("firewall")
    in_line = known and not (known["added"] or known["removed"] or known["lacks_nftables"])
    return "survey" in seen and not in_line


def comparison(task: Task) -> Call:
    """The call that compares the host's rules with the table, and changes nothing."""
    rows, has_table = task.plan.rows_for(task.host), task.plan.settings.firewall == "mixin"
    return partial(firewall.reconcile, rows, has_table, spare=[], force=False, check=True)


def keep_rules(task: Task, may_lack: bool = False) -> firewall.Outcome:
    """Brings the host into line. With ``may_lack``, one that lacks nftables only says so."""
    work = task.result(WORK)
    call = partial(comparison(task), spare=work.spare if work else [], check=task.check)
    return _reconcile(task, call, may_lack)


def remove_rules(task: Task) -> None:
    force = task.plan.settings.destroy_force
    call = partial(
        firewall.reconcile, [], task.plan.settings.firewall == "mixin", [], force, task.check
    )
    if _reconcile(task, call, may_lack=False)["kept"]:
        what = f"{task.host} keeps its rules, since a guest there still has a SPICE display"
        fix = "Run this again once each has had a hard reboot, or set kerbside_destroy_force"
        task.warn([f"{what} with no password. {fix}"])


def _reconcile(task: Task, call: Call, may_lack: bool) -> firewall.Outcome:
    done: firewall.Outcome = task.on_host(call)
    if done["fault"] and not (done["lacks_nftables"] and (may_lack or task.check)):
        raise Refused(cannot_close(task.host, done["fault"]))
    task.changed = bool(done["added"] or done["removed"])
    return done
