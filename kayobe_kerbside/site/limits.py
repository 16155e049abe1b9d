"""Which hosts a limit means to Kolla, whose inventory has groups that Kayobe's lacks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ansible.inventory.manager import split_host_pattern

Groups = Mapping[str, Sequence[str]]

_SUBSCRIPT = re.compile(r"(.+)\[(-?\d+)(?:([:-])(\d*))?\]")


def meant(limit: str, kollas: Groups, kayobes: Groups, doubt: bool) -> set[str]:
    """Finds a limit's hosts. With ``doubt``, a name that no inventory has may mean any host."""
    everyone = set(kayobes["all"])
    terms = list(_terms(limit))

    def named(term: str) -> set[str]:
        found = [_match(term, kollas), _match(term, kayobes)]
        known = {host for hosts in found for host in hosts or ()}
        return everyone if doubt and found == [None, None] and term != "localhost" else known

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
    """Matches a pattern as Ansible does. None if it is no host's or group's."""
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
