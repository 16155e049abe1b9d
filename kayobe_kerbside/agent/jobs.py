"""Finds and runs a call that the control host has named."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # Ansible ships each module that it sees imported, and a host compiles only those it runs.
    from ..common import files, probe, reach
    from . import button, database_tls, derive, firewall, listener, node, option, roll, survey, vip


class JobError(Exception):
    """A job's own account of why it couldn't be done."""


def run(module: str, job: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Runs the call. ``module`` is as the control host names it, in another package."""
    found = importlib.import_module(f"..{module.partition('.')[2]}", __package__)
    return getattr(found, job)(*arguments, **keywords)
