"""Kerbside's ``sources.yaml``: the clouds whose consoles it serves."""

from collections.abc import Iterator
from typing import Any

import yaml

from kayobe_kerbside.plan import values
from kayobe_kerbside.plan.site import Site
from kayobe_kerbside.problems import Problem, Refused, collecting, nearest

Source = dict[str, Any]

FILE = "kolla/config/kerbside/sources.yaml"
EXTRA = "kerbside_extra_sources"
_LOGIN = ("url", "username", "password")
# Type -> (required keys, optional keys).
KEYS = {
    "openstack": (
        (*_LOGIN, "project_name", "user_domain_id", "project_domain_id"),
        ("verify", "interface", "ca_cert"),
    ),
    "shakenfist": ((*_LOGIN, "ca_cert"), ("synthesize_host_subject",)),
    "ovirt": ((*_LOGIN, "ca_cert"), ()),
    "static": (("consoles",), ()),
}


def extra(site: Site) -> list[Source]:
    entries = [_tidy(entry) for entry in _entries(site.get(EXTRA), EXTRA)]
    if problems := [problem for entry in entries for problem in _problems(entry, EXTRA)]:
        raise Refused(*problems)
    return entries


def merged(site: Site, variables: dict[str, Any]) -> list[Source]:
    """This cloud comes first: Kerbside stops looking at the first source that fails."""
    by_name: dict[str, Source] = {}
    where: dict[str, str] = {}
    problems: list[Problem] = []
    for path in site.files(FILE, ours=True):
        with collecting(problems):
            # BaseLoader keeps a password such as 0123 as it was typed.
            loaded = site.parse(path, site.render(path, **variables), yaml.BaseLoader)
            for entry in _entries(loaded, site.where(path)):
                name = entry.get("source") or next(iter(by_name))
                by_name[name] = _tidy(by_name.get(name, {}) | entry)
                where[name] = site.where(path)
    for name, source in by_name.items():
        problems += _problems(source, where[name])
    with collecting(problems):
        for source in extra(site):
            if by_name.setdefault(source["source"], source) is not source:
                problems.append(
                    Problem(f"two sources are named '{source['source']}'", EXTRA, "rename one")
                )
    if problems:
        raise Refused(*problems)
    return list(by_name.values())


def _entries(value: Any, where: str) -> list[Source]:
    entries = value if isinstance(value, list) else [value] if value else []
    if not all(isinstance(entry, dict) for entry in entries):
        raise Refused(Problem("it is not a list of sources", where, "make each entry a mapping"))
    return entries


def _tidy(entry: Source) -> Source:
    tidy = {str(key): value for key, value in entry.items() if value not in (None, "")}
    for key, value in tidy.items():
        if key in ("verify", "synthesize_host_subject"):
            # Kerbside would take "no" for the path of a CA bundle.
            tidy[key] = value if "/" in str(value) else _flag_or_as_typed(value)
        elif isinstance(value, int | float):
            tidy[key] = str(value)
    return tidy


def _flag_or_as_typed(value: Any) -> Any:
    try:
        return values.flag(value)
    except ValueError:
        return value


def _problems(source: Source, where: str) -> Iterator[Problem]:
    name, kind = source.get("source", "with no name"), str(source.get("type", ""))
    if kind not in KEYS:
        yield Problem(
            f"the source {name} has the type '{kind}'", where, f"use one of {', '.join(KEYS)}"
        )
        return
    required, optional = KEYS[kind]
    known = {"source", "type", *required, *optional}
    for key in sorted(source.keys() - known):
        yield Problem(
            f"Kerbside doesn't know the key {key} of the source {name}",
            where,
            f"did you mean {nearest(key, known)}? Rename it",
        )
    if missing := [key for key in ("source", *required) if key not in source]:
        yield Problem(f"the source {name} lacks {', '.join(missing)}", where, "add it")
    if source.get("interface", "internal") not in ("public", "internal", "admin"):
        yield Problem(
            f"the source {name} has an unknown interface", where, "use public, internal or admin"
        )
