"""What the two containers tell each other, through the folder that they share."""

import time
from contextlib import suppress

from . import settings

# Outlasts one missed beat, and not two.
FRESH_SECONDS = 8

_HEARTBEAT = "run/kerbside/heartbeat"
_LOGIN = "run/kerbside/login"
_DRAIN = "run/kerbside/drain"
_DRAINED = "run/kerbside/drained"
_PROVEN = "run/kerbside/proven"
_RESTART_PENDING = "run/kerbside/restart-pending"


def beat() -> None:
    settings.path(_HEARTBEAT).touch()


def stop_beating() -> None:
    settings.path(_HEARTBEAT).unlink(missing_ok=True)


def proxy_answers() -> bool:
    return _is_fresh(_HEARTBEAT)


def note_login() -> None:
    with suppress(OSError):  # A full disk must not refuse it.
        settings.path(_LOGIN).touch()


def is_admitting_viewers() -> bool:
    """Whether a channel has just logged in, which shows that the node is busy and not hung."""
    return _is_fresh(_LOGIN)


def _is_fresh(name: str) -> bool:
    try:
        return abs(time.time() - settings.path(name).stat().st_mtime) < FRESH_SECONDS
    except OSError:
        return False


def set_proven(proven: bool) -> None:
    if proven:
        settings.path(_PROVEN).touch()
    else:
        settings.path(_PROVEN).unlink(missing_ok=True)


def is_proven() -> bool:
    """Whether a login has worked since the daemon started."""
    return settings.path(_PROVEN).exists()


def is_drained() -> bool:
    """Whether an operator has taken the node out of service."""
    return settings.path(_DRAINED).exists()


def is_restart_pending() -> bool:
    """Whether a deploy has staged something that the node doesn't run on yet."""
    return settings.path(_RESTART_PENDING).exists()


def draining() -> bool:
    """A drain has a deadline, so a deploy that is cut off can't leave a node out for ever."""
    try:
        return time.time() < float(settings.path(_DRAIN).read_bytes())
    except (OSError, ValueError):
        return False
