"""Which hosts a limit means to Kolla, whose inventory has groups that Kayobe's lacks.

Kolla's inventory is generated after the first hooks, so its groups are read from what Kayobe will
make it of.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ansible.inventory.manager import split_host_pattern

from kayobe_kerbside.problems import Refused
from kayobe_kerbside.site.config import Site

Groups = Mapping[str, Sequence[str]]

UNREAD = "?"  # In a group, it stands for a loop or a range, which may hold any host.
# Kayobe's templates use these, which only its role may define.
_IN_TEMPLATES = ("kolla_ironic_inspector_host", "kolla_nova_compute_ironic_host")
_SUBSCRIPT = re.compile(r"(.+)\[(-?\d+)(?:([:-])(\d*))?\]")


def kollas_groups(site: Site) -> dict[str, list[str]]:
    hosts = site.members("overcloud")
    members: dict[str, list[str]] = defaultdict(list, all=[*hosts], overcloud=[*hosts])
    children: dict[str, list[str]] = defaultdict(list)
    for name, row in (site.get("kolla_overcloud_inventory_top_level_group_map") or {}).items():
        children[name] += row.get("groups", [])
        members.update({group: site.members(group) for group in row.get("groups", [])})
    for text in _sources(site):
        into: list[str] = []
        for word in re.findall(r"^[ \t]*([^\s#;]+)", text, re.MULTILINE):
            if word.startswith("["):
                name, _, kind = word.strip("[]").partition(":")
                into = {"": members[name], "children": children[name]}.get(kind, [])
            else:
                into.append(UNREAD if "{" in word or "[" in word else word)

    def within(group: str, above: frozenset[str]) -> Iterator[str]:
        yield from members.get(group, [UNREAD] if group == UNREAD else [])
        for child in children.get(group, []):
            if child not in above:
                yield from within(child, above | {child})

    names = {*members, *children}
    return {name: list(dict.fromkeys(within(name, frozenset([name])))) for name in names}


def _sources(site: Site) -> Iterator[str]:
    from kayobe.utils import get_data_files_path  # It takes a while, and only a limit needs it.

    templates = Path(get_data_files_path("ansible", "roles", "kolla-ansible", "templates"))
    for part in ("", "_top_level", "_components", "_services"):
        own = None
        with suppress(Refused):
            own = site.get(f"kolla_overcloud_inventory_custom{part}")
        if own:
            yield own
        elif part in ("_components", "_services"):
            given = {name: site.get(name) for name in _IN_TEMPLATES}
            yield site.render(templates / f"overcloud-{part[1:]}.j2", **given)
    yield from map(site.first_pass, site.files("kolla/inventory/*"))


def meant(limit: str, kollas: Groups, kayobes: Groups, doubt: bool) -> set[str]:
    """With ``doubt``, a name that neither inventory is known to have may mean any host."""
    everyone = set(kayobes["all"])
    terms = list(_terms(limit))

    def named(term: str) -> set[str]:
        found = [_match(term, kollas), _match(term, kayobes)]
        known = {host for hosts in found for host in hosts or ()}
        unsure = UNREAD in known or (found == [None, None] and term != "localhost")
        return everyone if unsure and doubt else known - {UNREAD}

    chosen = [term for term in terms if term[0] not in "&!"]
    hosts = set().union(*map(named, chosen)) if chosen else set(everyone)
    for term in terms:
        if term[0] == "&":
            hosts &= named(term[1:])
        elif term[0] == "!":  # Kolla leaves nothing out for a group that only Kayobe has.
            hosts -= set(_match(term[1:], kollas) or ()) if doubt else named(term[1:])
    return hosts


def _terms(limit: str) -> Iterator[str]:
    for term in filter(None, split_host_pattern(limit)):
        if term.startswith("@") and Path(term[1:]).is_file():
            yield from Path(term[1:]).read_text().split()
        else:
            yield term


def _match(term: str, groups: Groups) -> list[str] | None:
    """As Ansible reads a pattern. None if it is no host's or group's."""
    subscript = None if term.startswith("~") else _SUBSCRIPT.fullmatch(term)
    pattern = subscript[1] if subscript else term

    def fits(name: str) -> bool:
        if not pattern.startswith("~"):
            return fnmatchcase(name, pattern)
        with suppress(re.error):
            return bool(re.match(pattern[1:], name))
        return False

    named = [group for group in groups if fits(group)]
    hosts = [*(host for group in named for host in groups[group]), *filter(fits, groups["all"])]
    if not (named or hosts):
        return None
    hosts = list(dict.fromkeys(hosts))
    if not subscript:
        return hosts
    first = int(subscript[2])
    last = int(subscript[4] or -1) if subscript[3] else first
    return hosts[first : last + 1 or None]
