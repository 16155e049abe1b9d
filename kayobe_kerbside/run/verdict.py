"""The job that ends a playbook which has nothing more of its own to say."""

from kayobe_kerbside.problems import truncated_list
from kayobe_kerbside.run.task import Task


def succeed(task: Task, what: str) -> None:
    lost = [host for host in task.play_hosts if "error" in task.facts.get(host, {})]
    remarks = ["--check changed nothing"] * task.check
    remarks += [f"{truncated_list(lost)} couldn't be reached"] * bool(lost)
    task.conclude(". ".join([f"Kerbside's {what}: OK", *remarks]))
