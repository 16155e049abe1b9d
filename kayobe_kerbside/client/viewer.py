"""Finds a SPICE viewer, and runs it on a console file."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

from kayobe_kerbside.common.handout import FLATPAK, VIEWERS, WITHOUT_SPICE, NoConsole

LAUNCH_SECONDS = 10
NAMES = "remote-viewer", "RemoteViewer"
# Where the installers for macOS put it, which a shell may not search.
ON_MACOS = (
    "/opt/local/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/Applications/RemoteViewer.app/Contents/MacOS",
)


def find(chosen: str | None) -> list[str]:
    """Gives the viewer's command. ``chosen`` is a program, which may have arguments."""
    if chosen is not None:
        program, *arguments = [chosen] if shutil.which(chosen) else _words(chosen)
        if found := shutil.which(program):
            return [found, *arguments]
        raise NoConsole(f"The viewer '{chosen}' is not a program that can be run here.")
    paths = None, os.pathsep.join(_folders())
    there = [p for path in paths for name in NAMES if (p := shutil.which(name, path=path))]
    if usable := next(filter(_has_spice, there), None):
        return [usable]
    flatpak = shutil.which("flatpak")
    if flatpak and not subprocess.run([flatpak, "info", FLATPAK], capture_output=True).returncode:
        return [flatpak, "run", f"--command={NAMES[0]}", FLATPAK]
    if there:
        raise NoConsole(f"{there[0]} was built without SPICE. {VIEWERS[WITHOUT_SPICE]}")
    how = "".join(f"\n  {system}: {how}" for system, how in VIEWERS.items())
    raise NoConsole(f"No viewer was found. Install one, or name it with --viewer.{how}")


def _words(command: str) -> list[str]:
    """Splits as a shell does, but keeps the backslashes of Windows's paths."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer) or [command]
    except ValueError:
        return [command]


def _has_spice(program: str) -> bool:
    """Whether a Linux binary links SPICE's library. Any other program is taken to."""
    with suppress(OSError):
        content = Path(program).read_bytes()
        is_viewer = content.startswith(b"\x7fELF") and b"libgtk-" in content
        return not is_viewer or b"libspice-client" in content
    return True


def _folders() -> Iterator[str]:
    """The installer for Windows has its version in its folder's name."""
    for variable in ("ProgramFiles", "ProgramFiles(x86)"):
        if top := os.environ.get(variable):
            found = Path(top).glob("VirtViewer*/bin")
            yield from map(str, sorted(found, key=os.path.getmtime, reverse=True))
    yield from ON_MACOS


def show(
    command: list[str],
    file_name: str,
    text: str,
    variables: Mapping[str, str] | None = None,
    is_stuck: Callable[[], bool] = lambda: False,
) -> None:
    """Returns when the viewer ends. Only this user can look into the file's folder."""
    program = command[0]
    is_confined = any(Path(word).name in ("flatpak", FLATPAK) for word in command)
    if program.lower().endswith((".bat", ".cmd")):  # Windows reads their arguments as commands.
        file_name = "desktop.vv"
    with tempfile.TemporaryDirectory(prefix="console-") as folder:
        file = Path(folder, file_name)
        file.touch(0o600)
        file.write_bytes(text.encode())
        patience = time.monotonic() + LAUNCH_SECONDS
        try:
            # A Flatpak has a /tmp of its own.
            with file.open("rb") if is_confined else nullcontext() as given:
                whole = [*command, "-" if given else str(file)]
                status = _run(whole, given, {**os.environ, **(variables or {})}, is_stuck)
        except OSError as error:
            raise NoConsole(f"{program} can't be started: {error.strerror}.") from None
        # A launcher, such as xdg-open, returns first. The viewer deletes the file as it reads it.
        while not (status or is_confined) and file.exists() and time.monotonic() < patience:
            time.sleep(0.1)
    if status:
        raise NoConsole(f"{program} ended with the status {status}.")


def _run(
    command: list[str],
    stdin: IO[bytes] | None,
    environment: Mapping[str, str],
    is_stuck: Callable[[], bool],
) -> int:
    with subprocess.Popen(command, stdin=stdin, env=environment) as viewer:
        try:
            while not is_stuck():
                with suppress(subprocess.TimeoutExpired):
                    return viewer.wait(0.2)
        finally:
            viewer.kill()
        return viewer.wait()
