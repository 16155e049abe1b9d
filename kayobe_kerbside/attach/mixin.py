"""The mixin that this package ships, and whether a site's copy is the same."""

import hashlib
import os
from collections.abc import Mapping
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path
from typing import Literal

import msgspec

from kayobe_kerbside.attach import graph, listing
from kayobe_kerbside.problems import Problem, Refused, truncated_list

PACKAGE = "kayobe-kerbside"
# It has no extension because Kayobe loads an environment's *.json and *.yml as variables.
MANIFEST = ".kerbside-manifest"

_GENERATED = (MANIFEST, listing.FILE, graph.SPACERS)
_LITTER = ("__pycache__", ".ansible", ".DS_Store", "*.pyc", "*.retry", ".*.sw?", "*~")


class Manifest(msgspec.Struct):
    """What attach copied, which is how a hand edit is told from an older release."""

    format: Literal[1]
    version: str
    files: dict[str, str]

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self, order="sorted")) + b"\n"


def version() -> str:
    return metadata.version(PACKAGE)


def shipped() -> Path:
    """The mixin's folder: inside the package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    packaged = package / "environment"
    return packaged if packaged.is_dir() else package.parent / "environments" / graph.MIXIN


def files(root: Path, *, generated: bool = False) -> dict[str, bytes]:
    """A mixin's files by relative path, through links, and on request those that attach adds."""
    skipped = _LITTER if generated else _LITTER + _GENERATED

    def wanted(names: list[str]) -> list[str]:
        return sorted(name for name in names if not any(fnmatch(name, skip) for skip in skipped))

    found = {}
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = wanted(folders)
        for path in (Path(folder, name) for name in wanted(names)):
            # A broken link counts as a file that differs from any of ours.
            content = path.read_bytes() if path.exists() else bytes(path.readlink())
            found[path.relative_to(root).as_posix()] = content
    return found


def hashes(contents: Mapping[str, bytes]) -> dict[str, str]:
    """A hash for each file, which git's conversion of line endings doesn't change."""
    return {
        name: hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
        for name, content in contents.items()
    }


def manifest(copy: Path) -> Manifest | None:
    """The copy's manifest, or None if attach didn't make it."""
    path = copy / MANIFEST
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Manifest)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError):
        what = f"is damaged, or comes from a release newer than {PACKAGE} {version()}"
        fix = f"install the site's release, or delete {copy} and run {PACKAGE} attach"
        raise Refused(Problem(what, str(path), fix)) from None


def hand_edits(copy: Path, found: Mapping[str, str], *known: Mapping[str, str]) -> list[Problem]:
    """The files in the copy whose hash is none of the known ones."""
    return [
        Problem(
            f"was {'edited' if any(name in each for each in known) else 'added'} by hand",
            str(copy / name),
            "move the change to the same path in the site's own environment, "
            f"delete this file and run {PACKAGE} attach",
        )
        for name, digest in found.items()
        if all(each.get(name) != digest for each in known)
    ]


def mismatches(copy: Path) -> list[Problem]:
    """Lists every way in which ``<config>/environments/kerbside`` isn't this package's mixin."""
    attach = f"run {PACKAGE} attach, and commit the result"
    if not copy.is_dir():
        return [Problem("is missing", str(copy), attach)]
    try:
        recorded = manifest(copy)
    except Refused as refused:
        return refused.problems
    found, ours = hashes(files(copy)), hashes(files(shipped()))
    differing = sorted({name for name, _ in found.items() ^ ours.items()})
    if recorded is None:
        what = f"differs from the mixin of {PACKAGE} {version()} in {truncated_list(differing)}"
        fix = f"install the package from the same checkout, or move this away and {attach}"
        return [Problem(what, str(copy), fix)] if differing else []

    problems = hand_edits(copy, found, recorded.files, ours)
    if recorded.version != version():
        what = f"was copied from {PACKAGE} {recorded.version}, but {version()} is installed"
        problems.append(Problem(what, str(copy), f"install {recorded.version}, or {attach}"))
    elif recorded.files != ours:
        what = f"was copied from another build of {PACKAGE} {version()} than the installed one"
        problems.append(Problem(what, str(copy), attach))
    elif missing := sorted(ours.keys() - found.keys()):
        fix = f"{attach}; see that no .gitignore hides a file"
        problems.append(Problem(f"lacks {truncated_list(missing)}", str(copy), fix))
    return problems + graph.smuggled(copy)
