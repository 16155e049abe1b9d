"""Names a job on the control host, and finds it again on another host."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # Ansible ships each module that it sees imported, and a host compiles only those it runs.
    from . import (
        button,  # noqa: F401
        database_tls,  # noqa: F401
        files,  # noqa: F401
        firewall,  # noqa: F401
        listener,  # noqa: F401
        maintenance,  # noqa: F401
        node,  # noqa: F401
        option,  # noqa: F401
        probe,  # noqa: F401
        reach,  # noqa: F401
        roll,  # noqa: F401
        survey,  # noqa: F401
        vip,  # noqa: F401
    )


class Failure(Exception):
    """A job's own account of why it couldn't be done."""


def name_of(job: Callable[..., Any]) -> str:
    return f"{job.__module__.rpartition('.')[2]}.{job.__name__}"


def run(name: str, arguments: dict[str, Any]) -> Any:
    module, job = name.split(".")
    return getattr(importlib.import_module(f".{module}", __package__), job)(**arguments)
