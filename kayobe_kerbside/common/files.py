"""Reading and writing whole sets of files on a host."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path


def read(patterns: list[str]) -> dict[str, str]:
    found = (path for pattern in patterns for path in Path("/").glob(pattern.lstrip("/")))
    return {str(path): path.read_text() for path in found}


def tree(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def replace(path: Path, content: str, mode: int, owner: int = -1) -> None:
    """Replaces a file in one step, and never with wider permissions on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".kerbside-")
    try:
        with os.fdopen(descriptor, "w") as new:
            new.write(content)
            new.flush()
            os.fchown(descriptor, owner, owner)
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        # ProxySQL reads every file in its folders, so none may be left half written.
        Path(name).unlink(missing_ok=True)


def write(
    files: Mapping[str, str | None], check: bool, mode: int = 0o660, owner: int = -1
) -> list[str]:
    """Writes the files, or deletes one for None. Returns the paths that differed."""
    changed = []
    for name, content in files.items():
        path = Path(name)
        if content != (path.read_text() if path.exists() else None):
            changed.append(name)
            if check:
                continue
            if content is None:
                path.unlink()
            else:
                replace(path, content, mode, owner)
    return changed


def mirror(folder: Path, files: Mapping[str, str], check: bool, owner: int = -1) -> list[str]:
    """Makes a private folder hold these files and no others."""
    if not check:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
    wanted = {**dict.fromkeys(tree(folder)), **files}
    changed = write(
        {str(folder / name): text for name, text in wanted.items()}, check, 0o600, owner
    )
    if not check:
        for path in (folder, *filter(Path.is_dir, folder.rglob("*"))):
            os.chown(path, owner, owner)
    return [str(Path(name).relative_to(folder)) for name in changed]
