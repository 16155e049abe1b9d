"""What is wrong with an operator's input, said so that they can act on it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches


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


def some(names: Iterable[str], most: int = 5) -> str:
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
