"""What the operator asked of Kayobe, where Kayobe doesn't pass it on to hooks.

On Kayobe 18 and 19 Kolla has tags and a limit of its own, which hooks never see. And Kayobe runs
the hooks of ``service stop`` and ``service destroy`` before it asks whether they were meant.
"""

import argparse
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path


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


def parse(argv: Sequence[str]) -> Request:
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    parser.add_argument("-kt", "--kolla-tags", default="")
    parser.add_argument("-kl", "--kolla-limit", default="")
    parser.add_argument("--kolla-skip-tags", default="")
    parser.add_argument("--yes-i-really-really-mean-it", dest="confirmed", action="store_true")
    known, words = parser.parse_known_args(argv)
    said = f" {' '.join(words)} "
    return Request(
        is_hook=" playbook run " not in said and " overcloud " in said,
        unconfirmed=not known.confirmed
        and (" service stop " in said or " service destroy " in said),
        tags=_names(known.kolla_tags),
        skip_tags=_names(known.kolla_skip_tags),
        limit=known.kolla_limit,
    )


def current() -> Request:
    """Finds Kayobe among this process's ancestors."""
    pid = os.getppid()
    while pid > 1:
        argv = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
        if "kayobe" in (Path(word).name for word in argv[:2]):
            return parse(argv)
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return Request()


def _names(listed: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, listed.split(","))))
