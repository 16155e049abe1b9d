"""What is wrong with an operator's input, said so that they can act on it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from pathlib import Path

Finding = tuple[str, str]  # What is wrong, and the fix, for a problem that has yet to be placed.


@dataclass(frozen=True)
class Problem:
    what: str
    where: str
    fix: str

    def __str__(self) -> str:
        return f"{self.where}: {self.what}. Fix: {self.fix}."


class Refused(Exception):
    """Raised before anything changes, with every problem that was found."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


class NotYet(Refused):
    """Something that an earlier step makes is missing, which is no fault under ``--check``."""


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Notes a refusal and goes on, so that the operator hears of every problem at once."""
    try:
        yield
    except Refused as refusal:
        problems += refusal.problems


@contextmanager
def refusing() -> Iterator[list[Problem]]:
    """Refuses at its end, with all the problems that were noted meanwhile."""
    problems: list[Problem] = []
    with collecting(problems):
        yield problems
    if problems:
        raise Refused(*problems)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name that a misspelt one was most likely meant to be."""
    return next(iter(get_close_matches(name, sorted(known), n=1, cutoff=cutoff)), None)


def truncated_list(names: Iterable[str], most: int = 5) -> str:
    """A list of names that stays one line long on a cloud of any size."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def sentence(text: str) -> str:
    """A problem's fix, as a check gives one."""
    return text[0].upper() + text[1:]


def playbook(name: str) -> str:
    """The command that runs one of ours."""
    return (
        f"kayobe playbook run $KAYOBE_CONFIG_PATH/environments/kerbside/ansible/kerbside-{name}.yml"
    )


def reconfigure(tag: str, host: str = "") -> str:
    """The command that has Kolla reconfigure one of its services."""
    kolla = "" if kolla_shares_options() else "kolla-"
    limit = f" --{kolla}limit {host}" if host else ""
    return f"kayobe overcloud service reconfigure --{kolla}tags {tag}{limit}"


@cache
def kolla_shares_options() -> bool:
    """Whether Kolla gets Kayobe's --tags and --limit, as it does from Kayobe 20.

    Kayobe's code is asked, since a fork's version may be anything.
    """
    spec = find_spec("kayobe")
    folders = spec and spec.submodule_search_locations
    return bool(folders and "parsed_args.limit" in Path(folders[0], "kolla_ansible.py").read_text())
