"""Tells one deploy from another, so that two never work on the same nodes."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from kayobe_kerbside.agent.roll import Claim
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.run.task import Task

TURN_SECONDS = 180  # Apart from its drain.
_T = TypeVar("_T")


def run_id() -> str:
    """Names the run of Ansible, which is a task's parent."""
    return _name(os.getppid())


def claim(task: Task, ended: str = "") -> Claim:
    """Makes this run's claim on a node, for as long as the whole roll may take."""
    seconds = len(task.plan.our_nodes) * (task.plan.settings.drain_seconds + TURN_SECONDS)
    return Claim(run=run_id(), seconds=seconds, ended=ended)


def past_a_dead_deploy(task: Task, attempt: Callable[[Claim], tuple[_T, str]]) -> _T:
    """Makes the attempt, which also returns who holds the node, and again if that run has ended."""
    result, holder = attempt(claim(task))
    if holder and is_over(holder):
        result, holder = attempt(claim(task, ended=holder))
    if holder:
        raise Refused(in_the_way(holder, task.host))
    return result


def is_over(holder: str) -> bool:
    """Whether that deploy is known to have ended, which takes its being from this control host."""
    host, pid, _ = holder.rsplit(" ", 2)
    return host == socket.gethostname() and _name(int(pid)) != holder


def in_the_way(holder: str, node: str) -> Problem:
    host, pid, _ = holder.rsplit(" ", 2)
    return Problem(
        f"another deploy is replacing Kerbside's nodes (process {pid} on {host})",
        node,
        "deploy again when it has finished. If it has died, its claim lapses within minutes",
    )


def _name(pid: int) -> str:
    """Names a process, with its start time, since its number may be used again."""
    started = "ended"
    with suppress(OSError):
        status = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        started = started if status[0] == "Z" else status[19]
    return f"{socket.gethostname()} {pid} {started}"
