"""A run's name, which says who holds it and until when. All that the run makes bears that name."""

import hashlib
import json
import os
import re
import secrets
import time
from pathlib import Path

SECONDS = 1800  # Longer than a run's canaries can take within their own time limits.
_NAME = re.compile(
    r"kerbside-canary-(?P<until>[0-9]{10})-(?P<machine>[0-9a-f]{8})-(?P<pid>[0-9]{1,7})-[0-9a-f]{6}"
)


def new() -> str:
    until = int(time.time()) + SECONDS
    return f"kerbside-canary-{until}-{_digest(_machine())}-{os.getpid()}-{secrets.token_hex(3)}"


def run_of(name: str | None) -> str:
    """The run that made the instance, image or flavor of this name. Empty if it isn't ours."""
    found = re.fullmatch(rf"({_NAME.pattern})(-[0-9a-f]{{8}})?", name or "")
    return found[1] if found else ""


def is_abandoned(run: str) -> bool:
    holder = _NAME.fullmatch(run)
    return holder is not None and _has_ended(
        holder["machine"] == _digest(_machine()), int(holder["pid"]), int(holder["until"])
    )


def is_abandoned_project(description: str | None) -> bool:
    """Judges a project of an earlier release's run, by the holder in its description."""
    try:
        holder = json.loads(description or "")
        return _has_ended(holder["machine"] == _machine(), holder["pid"], holder["until"])
    except (ValueError, KeyError, TypeError):
        return False


def _has_ended(ran_here: bool, pid: int, until: int) -> bool:
    try:
        if ran_here and _machine():
            os.kill(pid, 0)
    except ProcessLookupError:
        return True
    except PermissionError:  # It is alive, and another user's.
        pass
    return until < time.time()


def _machine() -> str:
    """The same only where process ids mean the same."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return (
        f"{boot.read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
        if boot.exists()
        else ""
    )


def _digest(machine: str) -> str:
    return hashlib.sha256(machine.encode()).hexdigest()[:8]
