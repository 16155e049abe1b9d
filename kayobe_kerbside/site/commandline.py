"""What the operator asked of Kayobe, where Kayobe doesn't pass it on to hooks.

On Kayobe 18 to 20 Kolla has tags and a limit of its own, which hooks never see. Nor do they
see a command's own arguments, such as ``--push``. And Kayobe runs the hooks of ``service stop`` and
``service destroy`` before it asks whether they were meant.
"""

import argparse
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kayobe_kerbside.problems import kolla_shares_options

PROGRAMS = ("kayobe", "kayobe.cmd.kayobe")
NEED_CONFIRMING = (["overcloud", "service", "stop"], ["overcloud", "service", "destroy"])
KOLLA_RUN = ("kolla", "ansible", "run")
IMAGE_BUILD = ("overcloud", "container", "image", "build")
# All that Kayobe 18 to 21 have, so that no option's value is taken for a word of the command.
WITH_A_VALUE = (
    "--config-path", "--environment", "-e --extra-vars", "-i --inventory", "-l --limit",
    "-t --tags", "--skip-tags", "-sh --skip-hooks", "--vault-password-file", "--kolla-config-path",
    "-ki --kolla-inventory", "-kl --kolla-limit", "-kp --kolla-playbook", "-kt --kolla-tags",
    "--kolla-skip-tags", "--kolla-venv",
)  # fmt: skip
SWITCHES = ("-b", "-C", "-D", "-lt", "--yes-i-really-really-mean-it")


@dataclass(frozen=True)
class Command:
    """Kayobe's command line. Empty if it can't be seen."""

    words: tuple[str, ...] = ()
    shares_options: bool = True  # Kolla gets --tags, --skip-tags and --limit too.
    unconfirmed: bool = False
    tags: frozenset[str] = frozenset()
    skip_tags: frozenset[str] = frozenset()
    kolla_tags: frozenset[str] = frozenset()
    kolla_skip_tags: frozenset[str] = frozenset()
    kolla_limit: str = ""
    kolla_variables: tuple[str, ...] = ()
    own_playbook: bool = False
    on_seed: bool = False
    config_folder: str = ""
    push: bool = False

    @property
    def is_hook(self) -> bool:
        return self.words[:1] == ("overcloud",)

    def selects(self, tags: Collection[str]) -> bool:
        """Whether a hook with these tags is to run, which Kolla's own tags decide too."""
        # Ansible has applied --tags already, and what it names is wanted whatever Kolla's are.
        chosen = not self.kolla_tags or not {"all", *tags}.isdisjoint(self.kolla_tags | self.tags)
        return chosen and "kerbside" not in self.kolla_skip_tags and not self.unconfirmed

    @property
    def kolla_words(self) -> list[str]:
        """What was typed after ``kolla ansible run``."""
        return " ".join(self.words[3:]).split() if self.words[:3] == KOLLA_RUN else []

    @property
    def ships(self) -> bool:
        return self.words[:2] == ("overcloud", "service") or self.words[:3] == KOLLA_RUN

    def builds(self, name: str) -> bool:
        """Whether a pattern chooses the image. As for kolla-build, it may match any part."""
        patterns = " ".join(self.words[4:]).split() if self.words[:4] == IMAGE_BUILD else []
        return bool(re.search("|".join(patterns), name))


def _options(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Parses with argparse, as Kayobe does, so that an abbreviated option means the same here."""
    parser = _parser()
    # Of the options that may come before or inside the command's name, only this takes a value.
    parser.add_argument("--log-file")
    rest = parser.parse_known_args(arguments)[1]
    parser = _parser()
    for names in WITH_A_VALUE:
        parser.add_argument(*names.split(), default="")
    for names in SWITCHES:
        parser.add_argument(*names.split(), action="store_true")
    parser.add_argument("-ke", "--kolla-extra-vars", action="append", default=[])
    known, rest = parser.parse_known_args(rest)
    # Only some commands have these, and they would make the others' abbreviations ambiguous.
    parser = _parser()
    parser.add_argument("--kolla-inventory-filename")
    if tuple(_words(rest)[:4]) == IMAGE_BUILD:
        parser.add_argument("--push", action="store_true")
    else:
        parser.add_argument("--node-config-dir")
    known, rest = parser.parse_known_args(rest, known)
    return known, _words(rest)


def _parser() -> argparse.ArgumentParser:
    return argparse.ArgumentParser(add_help=False, exit_on_error=False)


def parse(arguments: Sequence[str], shares_options: bool = True) -> Command:
    known, words = _options(arguments)
    return Command(
        words=tuple(words),
        shares_options=shares_options,
        unconfirmed=words[:3] in NEED_CONFIRMING and not known.yes_i_really_really_mean_it,
        tags=_names(known.tags),
        skip_tags=_names(known.skip_tags),
        kolla_tags=_names(known.kolla_tags),
        kolla_skip_tags=_names(known.kolla_skip_tags),
        kolla_limit=known.kolla_limit,
        kolla_variables=tuple(known.kolla_extra_vars),
        own_playbook=bool(known.kolla_playbook),
        on_seed=known.kolla_inventory_filename == "seed",
        config_folder=getattr(known, "node_config_dir", None) or "",
        push=getattr(known, "push", False),
    )


def current() -> Command:
    return parse(_kayobe()[1], kolla_shares_options())


def process() -> str:
    """Names this run of Kayobe, for as long as it lasts. Empty with none."""
    return _kayobe()[0]


def _kayobe() -> tuple[str, list[str]]:
    """Finds Kayobe among this process's ancestors."""
    for name, argv in _ancestors():
        for program in _words(argv)[:2]:  # The first is usually Python.
            if Path(program).name in PROGRAMS:
                return name, argv[argv.index(program) + 1 :]
    return "", []


def _ancestors() -> Iterator[tuple[str, list[str]]]:
    """Walks up to process 1, which Kayobe may be in a container, or to one that is hidden."""
    pid = os.getppid()
    with suppress(OSError):
        while pid:
            folder = Path(f"/proc/{pid}")
            status = (folder / "stat").read_text().rpartition(")")[2].split()
            parent, started = status[1], status[19]
            argv = (folder / "cmdline").read_text(errors="replace").removesuffix("\0").split("\0")
            yield f"{pid} {started}", argv
            pid = int(parent)


def _words(arguments: Sequence[str]) -> list[str]:
    return [argument for argument in arguments if not argument.startswith("-")]


def _names(listed: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, listed.split(","))))
