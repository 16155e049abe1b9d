"""Reads INI files as Nova and Kolla do."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Assignment(NamedTuple):
    line: int  # Counted from 0.
    section: str
    key: str
    value: str


def assignments(lines: Iterable[str]) -> Iterator[Assignment]:
    """Gives each in turn. Unlike with configparser, a repeated key keeps each value."""
    section, last = "DEFAULT", None
    for number, line in enumerate([*map(str.rstrip, lines), ""]):
        if last and line.startswith((" ", "\t")):
            last = last._replace(value=f"{last.value}\n{line.strip()}")
            continue
        if last:
            yield last._replace(value=unquoted(last.value))
            last = None
        if line.startswith("["):
            section = section_name(line.strip("[]"))
        elif line and not line.startswith(("#", ";")):
            key, value, *_ = *re.split("[=:]", line, maxsplit=1), ""
            last = Assignment(number, section, key.strip(), value.strip())


def section_name(typed: str) -> str:
    return "DEFAULT" if typed.upper() == "DEFAULT" else typed.lower()


def unquoted(value: str) -> str:
    """Takes off the quotes, which Kerbside would take for part of the value."""
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", value.strip())
