"""Finds a SPICE viewer, and runs it on a console file."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from kayobe_kerbside.common.handout import VIEWERS, NoConsole

LAUNCH_SECONDS = 10
USUAL = "remote-viewer"
# Where the installers for macOS put it, which a shell may not search.
ON_MACOS = (
    "/opt/local/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/Applications/RemoteViewer.app/Contents/MacOS",
)


def find(chosen: str | None) -> str:
    if chosen is not None:
        if found := shutil.which(chosen):
            return found
        raise NoConsole(f"The viewer '{chosen}' is not a program that can be run here.")
    for path in (None, os.pathsep.join(_folders())):
        for name in (USUAL, "RemoteViewer"):
            if program := shutil.which(name, path=path):
                return program
    how = "".join(f"\n  {system}: {how}" for system, how in VIEWERS.items())
    raise NoConsole(f"No viewer was found. Install one, or name it with --viewer.{how}")


def _folders() -> Iterator[str]:
    """The installer for Windows has its version in its folder's name."""
    for variable in ("ProgramFiles", "ProgramFiles(x86)"):
        if top := os.environ.get(variable):
            found = Path(top).glob("VirtViewer*/bin")
            yield from map(str, sorted(found, key=os.path.getmtime, reverse=True))
    yield from ON_MACOS


def show(
    program: str,
    file_name: str,
    text: str,
    variables: Mapping[str, str] | None = None,
    is_stuck: Callable[[], bool] = lambda: False,
) -> None:
    """Returns when the viewer ends. Only this user can look into the file's folder."""
    if program.lower().endswith((".bat", ".cmd")):  # Windows reads their arguments as commands.
        file_name = "desktop.vv"
    with tempfile.TemporaryDirectory(prefix="console-") as folder:
        file = Path(folder, file_name)
        file.touch(0o600)
        file.write_bytes(text.encode())
        patience = time.monotonic() + LAUNCH_SECONDS
        try:
            status = _run([program, str(file)], {**os.environ, **(variables or {})}, is_stuck)
        except OSError as error:
            raise NoConsole(f"{program} can't be started: {error.strerror}.") from None
        # A launcher, such as xdg-open, returns first. The viewer deletes the file as it reads it.
        while not status and file.exists() and time.monotonic() < patience:
            time.sleep(0.1)
    if status:
        raise NoConsole(f"{program} ended with the status {status}.")


def _run(command: list[str], environment: Mapping[str, str], is_stuck: Callable[[], bool]) -> int:
    with subprocess.Popen(command, env=environment) as viewer:
        try:
            while not is_stuck():
                with suppress(subprocess.TimeoutExpired):
                    return viewer.wait(0.2)
        finally:
            viewer.kill()
        return viewer.wait()
