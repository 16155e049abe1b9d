"""Reads a setting that is a list of mappings, and names the entry and the key of each problem."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, TypeVar

from kayobe_kerbside.problems import Problem, Refused, collecting, nearest

T = TypeVar("T")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def parse_each(
    entries: list[Any], where: str, parse: Callable[[Any, str], T], problems: list[Problem]
) -> Iterator[T]:
    for index, entry in enumerate(entries):
        with collecting(problems):
            if entry is not ...:
                yield parse(entry, f"{where}[{index}]")


def parse_fields(
    entry: Any,
    where: str,
    parsers: dict[str, Callable[[Any], Any]],
    problems: list[Problem],
    optional: Container[str] = (),
) -> dict[str, Any]:
    """Gives those that are good. One that is ``optional`` and missing is left out."""
    keys = ", ".join(parsers)
    if not isinstance(entry, dict):
        raise Refused(Problem(f"it is {entry!r:.80}", where, f"make it a mapping of {keys}"))
    for key in [str(key) for key in entry if key not in parsers]:
        meant = nearest(key, parsers, cutoff=0.6)
        fix = f"did you mean {meant}? Rename it" if meant else f"use only {keys}"
        problems.append(Problem("there is no such key", f"{where}.{key}", fix))
    fields = {}
    for key, parse in parsers.items():
        if key in optional and key not in entry:
            continue
        try:
            fields[key] = parse(entry.get(key))
        except ValueError as expected:
            what = f"it is {entry[key]!r:.80}" if key in entry else "it is missing"
            problems.append(Problem(what, f"{where}.{key}", f"set it to {expected}"))
    return fields


def claimed_twice(claims: Iterable[tuple[str, str]]) -> dict[str, tuple[str, str]]:
    """Each thing that is claimed again, with the first claimant and a later one."""
    first: dict[str, str] = {}
    found = {}
    for thing, claimant in claims:
        if thing in first:
            found[thing] = first[thing], claimant
        first.setdefault(thing, claimant)
    return found
