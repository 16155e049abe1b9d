"""Running programs, and showing progress."""

import fcntl
import hashlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class Failed(Exception):
    """A step of the harness that didn't work, with what the program printed."""


def run(*command: object, check: bool = True, **options: Any) -> str:
    words = [str(word) for word in command]
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if check and done.returncode:
        raise Failed(f"{' '.join(words)} exited {done.returncode}\n{done.stdout}{done.stderr}")
    return str(done.stdout)


def succeeds(*command: object) -> bool:
    try:
        run(*command)
    except (Failed, FileNotFoundError):
        return False
    return True


def wait_until(ready: Callable[[], object], what: str, seconds: float = 120) -> float:
    """Returns how long it took."""
    start = time.monotonic()
    while not ready():
        if time.monotonic() - start > seconds:
            raise Failed(f"Gave up after {seconds} s of waiting for {what}")
        time.sleep(0.5)
    return time.monotonic() - start


def each(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, items))


@contextmanager
def step(title: str) -> Iterator[None]:
    start = time.monotonic()
    print(f"==> {title}", file=sys.stderr, flush=True)
    yield
    print(f"    {title}: {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)


@contextmanager
def alone(lock: Path) -> Iterator[None]:
    """For what the renders and the lab's tests both install, since they may run side by side."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def once(folder: Path, recipe: object, title: str, make: Callable[[], object]) -> Path:
    """Makes a folder unless it was already made, whole, from the same recipe."""
    stamp = folder.with_name(f"{folder.name}.made")
    wanted = hashlib.sha256(repr(recipe).encode()).hexdigest()
    with alone(folder.with_name(f"{folder.name}.lock")):
        if not (folder.exists() and stamp.exists() and stamp.read_text() == wanted):
            with step(title):
                stamp.unlink(missing_ok=True)
                run("rm", "-rf", "--one-file-system", folder)
                folder.mkdir()
                make()
                stamp.write_text(wanted)
    return folder
