"""The schema revisions that the installed Kerbside ships, read without importing it."""

from __future__ import annotations

import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

from .settings import Failure


class Revisions(NamedTuple):
    known: frozenset[str]
    head: str


def shipped() -> Revisions:
    package = importlib.util.find_spec("kerbside")
    if not package or not package.origin:
        raise Failure("This image's python3 has no Kerbside")
    folder = Path(package.origin).with_name("migrations") / "versions"
    source = "\n".join(script.read_text(encoding="utf-8") for script in folder.glob("*.py"))
    known = _assigned("revision", source)
    heads = known - _assigned("down_revision", source)
    if len(heads) != 1:
        raise Failure(f"The migrations in {folder} have {len(heads)} heads, not one")
    return Revisions(known, *heads)


def _assigned(name: str, source: str) -> frozenset[str]:
    values = re.findall(rf"^{name}\b[^=\n]*=(.*)", source, re.MULTILINE)
    return frozenset(re.findall(r"""["'](\w+)["']""", " ".join(values)))
