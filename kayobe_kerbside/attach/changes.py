"""Changes to a site, planned first so that they can be shown, refused or made.

Each takes effect by a rename, so a run that is cut off leaves no half-written file or folder.
"""

import contextlib
import difflib
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kayobe_kerbside.problems import Problem, Refused

_SCRATCH = "kerbside-scratch"


@dataclass(frozen=True)
class FileChange:
    """One file's text before and after. None stands for no file."""

    path: Path
    summary: str
    old: str | None
    new: str | None

    def diff(self) -> Iterator[str]:
        return _diff(self.path, self.old, self.new)

    def apply(self) -> None:
        if self.new is None:
            self.path.unlink()
            return
        staged = _scratch(self.path, "new")
        staged.write_bytes(self.new.encode())
        if self.old is not None:
            shutil.copymode(self.path, staged)
        staged.replace(self.path)


@dataclass(frozen=True)
class FolderChange:
    """A folder that is replaced whole, or removed if ``new`` is None."""

    path: Path
    summary: str
    old: Mapping[str, bytes]
    new: Mapping[str, bytes] | None
    links: Mapping[str, str] = field(default_factory=dict)
    # The whole mixin, coming or going, would bury the few lines that change in the site's files.
    bulky: bool = False

    def diff(self) -> Iterator[str]:
        new = self.new or {}
        for name in [] if self.bulky else sorted({*self.old, *new}):
            yield from _diff(self.path / name, _text(self.old.get(name)), _text(new.get(name)))

    def apply(self) -> None:
        staged, retired = _scratch(self.path, "new"), _scratch(self.path, "old")
        for name, content in (self.new or {}).items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
        for name, target in self.links.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).symlink_to(target)
        if self.path.exists():
            self.path.rename(retired)
        if self.new is not None:
            staged.rename(self.path)


@dataclass
class Work:
    """What a command will do, in order, and what the operator should know."""

    changes: list[FileChange | FolderChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def apply(self, environments: Path) -> None:
        holders = (next(filter(Path.exists, change.path.parents)) for change in self.changes)
        if problems := [
            Problem("can't be written to", str(holder), "run this as the user who owns it")
            for holder in holders
            if not os.access(holder, os.W_OK)
        ]:
            raise Refused(*problems)
        _sweep(environments)
        for change in self.changes:
            change.apply()
        _sweep(environments)


def _scratch(path: Path, purpose: str) -> Path:
    return path.with_name(f".{path.name}.{purpose}.{_SCRATCH}")


def _sweep(environments: Path) -> None:
    for folder in environments.glob(f".*.{_SCRATCH}"):
        shutil.rmtree(folder)
    # It goes only if it is empty, as after detach on a site that had no environment.
    with contextlib.suppress(OSError):
        environments.rmdir()


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="replace")


def _diff(path: Path, old: str | None, new: str | None) -> Iterator[str]:
    return difflib.unified_diff(
        (old or "").splitlines(),
        (new or "").splitlines(),
        os.devnull if old is None else str(path),
        os.devnull if new is None else str(path),
        lineterm="",
    )
