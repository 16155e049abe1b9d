"""What the operator asked of Kayobe, where Kayobe doesn't pass it on to hooks.

On Kayobe 18 to 20 Kolla has tags and a limit of its own, which hooks never see. And Kayobe runs
the hooks of ``service stop`` and ``service destroy`` before it asks whether they were meant.
"""

import argparse
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = ("kayobe", "kayobe.cmd.kayobe")
NEED_CONFIRMING = (["overcloud", "service", "stop"], ["overcloud", "service", "destroy"])


@dataclass(frozen=True)
class Request:
    is_hook: bool = False
    unconfirmed: bool = False
    tags: frozenset[str] = frozenset()
    skip_tags: frozenset[str] = frozenset()
    limit: str = ""

    def selects(self, tags: Collection[str]) -> bool:
        chosen = not self.tags or "all" in self.tags or not self.tags.isdisjoint(tags)
        return chosen and "kerbside" not in self.skip_tags and not self.unconfirmed


def parse(arguments: Sequence[str]) -> Request:
    """With argparse, as Kayobe does, so that an abbreviated option means the same here."""
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    parser.add_argument("-t", "--tags", default="")
    parser.add_argument("-kt", "--kolla-tags", default="")
    parser.add_argument("-kl", "--kolla-limit", default="")
    parser.add_argument("--kolla-skip-tags", default="")
    parser.add_argument("--yes-i-really-really-mean-it", dest="confirmed", action="store_true")
    # Of the options that may come before or inside the command's name, only this takes a value.
    parser.add_argument("--log-file")
    known, rest = parser.parse_known_args(arguments)
    command = _words(rest)[:3]
    return Request(
        is_hook=command[:1] == ["overcloud"],
        unconfirmed=command in NEED_CONFIRMING and not known.confirmed,
        # Ansible has applied --tags already, and what it names is wanted whatever Kolla's are.
        tags=_names(f"{known.kolla_tags},{known.tags}") if known.kolla_tags else frozenset(),
        skip_tags=_names(known.kolla_skip_tags),
        limit=known.kolla_limit,
    )


def current() -> Request:
    """Finds Kayobe among this process's ancestors."""
    for argv in _ancestors():
        for program in _words(argv)[:2]:  # The first is usually Python.
            if Path(program).name in PROGRAMS:
                return parse(argv[argv.index(program) + 1 :])
    return Request()


def _ancestors() -> Iterator[list[str]]:
    """Up to process 1, which Kayobe may be in a container, or to one that is hidden from us."""
    pid = os.getppid()
    with suppress(OSError):
        while pid:
            process = Path(f"/proc/{pid}")
            yield (process / "cmdline").read_text(errors="replace").split("\0")
            _, parent, *_ = (process / "stat").read_text().rpartition(")")[2].split()
            pid = int(parent)


def _words(arguments: Sequence[str]) -> list[str]:
    return [argument for argument in arguments if not argument.startswith("-")]


def _names(listed: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, listed.split(","))))
