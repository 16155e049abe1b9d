"""Tells one deploy from another, so that two never work on the same nodes."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from kayobe_kerbside.problems import Problem, Refused


def this() -> str:
    """For a task, whose parent is the run of Ansible."""
    return _name(os.getppid())


def refuse_unless_over(holder: str, node: str) -> None:
    """Only of a deploy from this same control host can that be known."""
    host, pid, _ = holder.rsplit(" ", 2)
    if host != socket.gethostname() or _name(int(pid)) == holder:
        raise Refused(in_the_way(holder, node))


def in_the_way(holder: str, node: str) -> Problem:
    host, pid, _ = holder.rsplit(" ", 2)
    return Problem(
        f"another deploy is replacing Kerbside's nodes (process {pid} on {host})",
        node,
        "deploy again when it has finished. If it has died, its claim lapses within minutes",
    )


def _name(pid: int) -> str:
    """With the process's start time, since its number may be used again."""
    started = "ended"
    with suppress(OSError):
        status = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        started = started if status[0] == "Z" else status[19]
    return f"{socket.gethostname()} {pid} {started}"
