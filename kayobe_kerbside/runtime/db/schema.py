"""The two schemas in the database: the installed Kerbside's, and the mixin's own."""

from __future__ import annotations

import importlib.util
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .. import settings
from ..settings import CommandError
from . import migrations

if TYPE_CHECKING:
    import sqlalchemy

_OURS = Path(migrations.__file__).parent


class Revisions(NamedTuple):
    known: frozenset[str]
    head: str


def shipped() -> Revisions:
    """Reads Kerbside's revisions."""
    package = importlib.util.find_spec("kerbside")
    if not package or not package.origin:
        raise CommandError("This image's python3 has no Kerbside")
    return _revisions(Path(package.origin).with_name("migrations"))


def ours() -> Revisions:
    return _revisions(_OURS)


def _revisions(folder: Path) -> Revisions:
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(folder))
    if len(heads := scripts.get_heads()) != 1:
        raise CommandError(f"The migrations in {folder} have {len(heads)} heads, not one")
    return Revisions(frozenset(script.revision for script in scripts.walk_revisions()), *heads)


def heads() -> str:
    """Gives both, and keeps them while the container lasts, since Alembic is slow to load."""
    kept = settings.path("tmp/schema-head")
    if found := kept.exists() and kept.read_text():
        return found
    found = f"{shipped().head} {ours().head}"
    with suppress(OSError):
        kept.write_text(found)
    return found


def upgrade(engine: sqlalchemy.Engine) -> None:
    """Migrates the mixin's own tables."""
    from alembic import command, config

    with engine.begin() as connection:
        given = {"connection": connection, "version_table": migrations.VERSION_TABLE}
        alembic = config.Config(attributes=given)
        alembic.set_main_option("script_location", str(_OURS))
        command.upgrade(alembic, "head")
