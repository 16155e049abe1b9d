"""Keep one program running, with its output in the log, until the container is stopped."""

import ctypes
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from . import settings
from .log import Log

# Within the ten seconds that Docker and Podman allow.
STOP_SECONDS = 5
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 8.0
SETTLED_SECONDS = 60

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_PR_SET_NO_NEW_PRIVS = 38

# Returns once the child has exited or ought to be killed.
Watch = Callable[["subprocess.Popen[bytes]", Log], object]


def supervise(
    part: str, argv: list[str], watch: Watch = lambda child, _: child.wait(), name: str = ""
) -> NoReturn:
    ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    log = Log(part)
    for number in _STOP_SIGNALS:
        signal.signal(number, _leave)
    pause = FIRST_PAUSE
    while True:
        started = time.monotonic()
        with _running(argv, log) as child:
            watch(child, log)
        if time.monotonic() - started > SETTLED_SECONDS:
            pause = FIRST_PAUSE
        log.note(
            f"{name or argv[0]} ended with status {child.returncode}, and starts again in"
            f" {pause:g} s; its output is in {log.path}"
        )
        time.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE)


def _leave(*_: object) -> NoReturn:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit


@contextmanager
def _running(argv: list[str], log: Log) -> Iterator[subprocess.Popen[bytes]]:
    child = subprocess.Popen(
        argv,
        # glibc would give each thread a heap of its own, up to eight for each core of the host.
        env={"MALLOC_ARENA_MAX": "2"} | settings.environment() | {"PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    copier = threading.Thread(target=log.copy, args=[child.stdout], daemon=True)
    try:
        copier.start()
        yield child
    except SystemExit:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(STOP_SECONDS)
        raise
    finally:
        # The whole group, or an orphan would keep the ports from the next start.
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        copier.join(1)
