"""The schema revisions that the installed Kerbside ships."""

from __future__ import annotations

import importlib.util
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from . import settings
from .settings import Failure


class Revisions(NamedTuple):
    known: frozenset[str]
    head: str


def shipped() -> Revisions:
    package = importlib.util.find_spec("kerbside")
    if not package or not package.origin:
        raise Failure("This image's python3 has no Kerbside")
    from alembic.script import ScriptDirectory

    folder = Path(package.origin).with_name("migrations")
    scripts = ScriptDirectory(str(folder))
    if len(heads := scripts.get_heads()) != 1:
        raise Failure(f"The migrations in {folder} have {len(heads)} heads, not one")
    return Revisions(frozenset(script.revision for script in scripts.walk_revisions()), *heads)


def head() -> str:
    """Kept for as long as the container lasts, since Alembic takes a second to load."""
    kept = settings.path("tmp/schema-head")
    if found := kept.exists() and kept.read_text():
        return found
    found = shipped().head
    with suppress(OSError):
        kept.write_text(found)
    return found
