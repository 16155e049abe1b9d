"""The job that every playbook starts with: the plan, and the hosts that the operator meant."""

from dataclasses import replace

from kayobe_kerbside.plan import gate, image, qemu
from kayobe_kerbside.plan.make import checked, make
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.run.task import Scope, Task
from kayobe_kerbside.site import commandline, limits
from kayobe_kerbside.site.commandline import Command
from kayobe_kerbside.site.kolla.model import Kolla

# For each purpose, the names by which Kayobe's command to build images may choose it.
_BUILT = {"": [image.REPOSITORY], "qemu": [qemu.REPOSITORY, "nova-libvirt"]}


def work_out(
    task: Task, despite_errors: bool, if_confirmed: bool, hook: str, purpose: str
) -> Scope:
    """Makes the plan, unless an earlier playbook of this run has.

    ``hook`` is "build", or one that comes before Kolla: "kolla" or a key of ``gate.ACTIONS``.
    """
    command, nothing = commandline.current(), Scope([], task.scope.plan)
    is_before_kolla, kolla_run = hook not in ("", "build"), gate.KollaRunScope()
    if is_before_kolla:
        kolla_run = gate.decide(hook, command, task.tags, task.skip_tags, _is_chosen(task, command))
        prepares = kolla_run.may_prepare and (kolla_run.nova or kolla_run.kerbside)
        is_due = kolla_run.checked if purpose == "precheck" else prepares
    elif hook == "build":
        is_due = command.selects(task.own_tags) and any(map(command.builds, _BUILT[purpose]))
    else:  # In Kayobe's interactive shell the command can't be seen, so nor can its confirmation.
        is_due = command.selects(task.own_tags) and (command.is_hook or not if_confirmed)
    if not is_due:
        return nothing

    plan = task.scope.plan or make(task.site)
    if is_before_kolla:
        folder = command.config_folder or task.site.kolla_extra_vars().get("node_config_directory")
        if gate.only_for_reading(kolla_run, str(folder or ""), plan):
            return nothing
        hidden = _hidden(task, command) if purpose == "precheck" and kolla_run.config else set()
        if problems := list(gate.hidden_hosts(plan, kolla_run, command, hidden)):
            raise Refused(*problems, *plan.errors)

    hosts = list(task.play_hosts)
    if command.kolla_limit:
        meant = _meant(task, command.kolla_limit, doubt=is_before_kolla or bool(purpose))
        hosts = [host for host in hosts if host in meant]
    scope = Scope(hosts, plan if despite_errors else checked(plan), kolla_run)
    return replace(scope, push=command.push) if hook == "build" else scope


def _is_chosen(task: Task, command: Command) -> bool:
    """Whether the operator's options select the hooks that are tagged kerbside."""
    ours = {"kerbside", *gate.EVERYTHING}
    return bool(ours & task.tags) and not ours & task.skip_tags and command.selects(["kerbside"])


def _meant(task: Task, limit: str, doubt: bool) -> set[str]:
    return limits.meant(limit, Kolla(task.site, []).groups, task.site.groups, doubt)


def _hidden(task: Task, command: Command) -> set[str]:
    """The hosts that Kolla may configure, and that Ansible's limit keeps from the hooks."""
    if not task.limit or command.words[:1] == ("playbook",):
        return set()
    kollas = command.kolla_limit or (task.limit if command.shares_options else "all")
    return _meant(task, kollas, doubt=True) - set(task.within_limit("all"))


def require_a_host(task: Task) -> None:
    """Refuses a run for which Ansible would skip every play, and call that a success."""
    if not task.within_limit("overcloud"):
        where = "--limit" if task.limit else "the inventory"
        what = "it has no host of the overcloud, so nothing was deployed or checked"
        raise Refused(Problem(what, where, "name one of the overcloud's hosts there"))
