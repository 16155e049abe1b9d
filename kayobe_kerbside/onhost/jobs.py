"""Everything that the control host can ask of another host, by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import beacon, files, firewalld, knock, node, option, reach, survey

JOBS: dict[str, Callable[..., Any]] = {
    f"{job.__module__.rpartition('.')[2]}.{job.__name__}": job
    for job in (
        beacon.start, files.read, files.write, firewalld.reconcile, knock.knock,
        node.activate, node.await_health, node.database, node.drain, node.stage, node.status,
        option.read, reach.reach, survey.survey,
    )
}  # fmt: skip


def name_of(job: Callable[..., Any]) -> str:
    return next(name for name, known in JOBS.items() if known is job)
