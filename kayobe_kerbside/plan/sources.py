"""Kerbside's ``sources.yaml``: the clouds whose consoles it serves."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from kayobe_kerbside.plan import projects
from kayobe_kerbside.problems import Problem, Refused, collecting, nearest
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site

Source = dict[str, Any]

FILE = "kolla/config/kerbside/sources.yaml"
EXTRA = "kerbside_extra_sources"
_ACCOUNT = ("username", "password")
_LOGIN = ("url", *_ACCOUNT)
# Type -> (required keys, optional keys).
KEYS = {
    "openstack": (
        (*_LOGIN, "project_name", "user_domain_id", "project_domain_id"),
        ("verify", "interface", "ca_cert", "region_name"),
    ),
    "shakenfist": ((*_LOGIN, "ca_cert"), ("synthesize_host_subject",)),
    "ovirt": ((*_LOGIN, "ca_cert"), ()),
    "static": (("consoles",), ()),
}
FLAGS = ("verify", "synthesize_host_subject")
INTERFACES = ("public", "internal", "admin")


class _AsTyped(yaml.SafeLoader):
    """Leaves as text what YAML would change for good: a password such as 0123, 1.10 or no."""


def _whole_number(loader: _AsTyped, node: yaml.ScalarNode) -> int | str:
    number = loader.construct_yaml_int(node)
    return number if str(number) == node.value else str(node.value)


def _text(_: _AsTyped, node: yaml.ScalarNode) -> str:
    return str(node.value)


_AsTyped.add_constructor("tag:yaml.org,2002:int", _whole_number)
for _kind in ("bool", "float", "timestamp"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_kind}", _text)


def extra(site: Site) -> list[Source]:
    entries = [_tidy(entry) for entry in _entries(site.get(EXTRA), EXTRA)]
    if problems := [problem for entry in entries for problem in _problems(entry, EXTRA)]:
        raise Refused(*problems)
    return entries


def merged(site: Site, variables: dict[str, Any]) -> list[Source]:
    """Lists the sources, this cloud first: Kerbside stops looking at the first that fails."""
    ours, *theirs = site.files(FILE, ours=True)
    [this_cloud] = _read(site, ours, variables)
    by_name = {this_cloud["source"]: _tidy(this_cloud)}
    last_set_in: dict[str, str] = {}
    ours_as_written, names_project = by_name[this_cloud["source"]], False
    problems: list[Problem] = []
    for path in theirs:
        with collecting(problems):
            for entry in _read(site, path, variables):
                name = str(entry.get("source") or this_cloud["source"])
                by_name[name] = _tidy(by_name.get(name, {}) | entry | {"source": name})
                last_set_in[name] = site.where(path)
                names_project |= name == this_cloud["source"] and "project_name" in entry
    first = by_name[this_cloud["source"]]
    if not names_project and any(first.get(k) != ours_as_written[k] for k in _ACCOUNT):
        first["project_name"] = projects.SERVICE  # An account of the site's has no role on ours.
    for name, where in last_set_in.items():
        problems += _problems(by_name[name], where)
    with collecting(problems):
        for source in extra(site):
            if (name := source["source"]) in by_name:
                problems.append(Problem(f"two sources are named '{name}'", EXTRA, "rename one"))
            by_name[name] = source
    if problems:
        raise Refused(*problems)
    return list(by_name.values())


def _read(site: Site, path: Path, variables: dict[str, Any]) -> list[Source]:
    return _entries(site.parse(path, site.render(path, **variables), _AsTyped), site.where(path))


def _entries(value: Any, where: str) -> list[Source]:
    if not value:
        return []
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, dict) for entry in entries):
        raise Refused(Problem("it is not a list of sources", where, "make each entry a mapping"))
    return entries


def _tidy(entry: Source) -> Source:
    """Drops what is unset, and gives the rest the types that Kerbside expects."""
    tidy = {str(key): value for key, value in entry.items() if value not in (None, "")}
    for key, value in tidy.items():
        if key in FLAGS:  # Kerbside would take "no" for the path of a CA bundle.
            with suppress(ValueError):
                tidy[key] = values.flag(value)
        elif type(value) is int:
            tidy[key] = str(value)
    return tidy


def _problems(source: Source, where: str) -> Iterator[Problem]:
    """Checks a source. No message shows a value, which may be a secret."""
    subject = f"the source {source.get('source', 'with no name')}"
    if (kind := str(source.get("type", ""))) not in KEYS:
        yield Problem(f"{subject} has the type '{kind}'", where, f"use one of {', '.join(KEYS)}")
        return
    required, optional = KEYS[kind]
    known = {"source", "type", *required, *optional}
    for key, value in source.items():
        if key not in known:
            fix = f"did you mean {nearest(key, known)}? Rename it"
            yield Problem(f"Kerbside doesn't know the key {key} of {subject}", where, fix)
        elif expected := _expected_instead(key, value):
            yield Problem(f"Kerbside can't use the {key} of {subject}", where, f"give {expected}")
    if missing := [key for key in ("source", *required) if key not in source]:
        yield Problem(f"{subject} lacks {', '.join(missing)}", where, "add it")


def _expected_instead(key: str, value: Any) -> str | None:
    if key == "verify":
        usable = isinstance(value, bool) or str(value).startswith("/")
        return None if usable else "true, false or the full path of a CA bundle"
    if key in FLAGS:
        return None if isinstance(value, bool) else "true or false"
    if key == "consoles":
        return None if isinstance(value, list) else "a list"
    if key == "interface":
        return None if value in INTERFACES else f"one of {', '.join(INTERFACES)}"
    return None if isinstance(value, str) else "one piece of text, in quotes"
