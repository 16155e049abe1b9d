"""Rows for the client's formatters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kayobe_kerbside.common.session_facts import printable

Table = tuple[Sequence[str], list[list[Any]]]


def table(columns: Mapping[str, str], found: Iterable[Mapping[str, Any]], formatter: str) -> Table:
    cell = _no_formula if formatter == "csv" else printable
    return tuple(columns), [[cell(each.get(name)) for name in columns.values()] for each in found]


def _no_formula(value: Any) -> Any:
    """Marks as text what a spreadsheet would run."""
    value = printable(value)
    return f"'{value}" if str(value).lstrip().startswith(("=", "+", "-", "@")) else value
