"""The environment that a site with none is given, since only an environment can list a mixin.

Under an environment Kayobe looks for passwords, certificates and address allocations in the
environment's folder, and makes new ones if it finds none. So do a site's own playbooks, for files
that we can't know of. All of them go through ``kayobe_env_config_path``, so the wrapper points
that at the base config, and no file moves.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from kayobe_kerbside.attach import listing, mixin
from kayobe_kerbside.attach.changes import FileChange, FolderChange, Work
from kayobe_kerbside.attach.checkout import PASSWORDS, Checkout
from kayobe_kerbside.attach.graph import MIXIN
from kayobe_kerbside.problems import Problem, truncated_list

DEFAULT_NAME = "site"

_PIN_FILE = "use-base-config.yml"
_PIN = b"""\
---
# Written by kayobe-kerbside attach. Keep it: with this, Kayobe goes on using the passwords,
# certificates and address allocations of the base config, as it did with no environment.
kayobe_env_config_path: "{{ kayobe_config_path }}"
"""
# Kayobe's command line finds the passwords without that variable. It only reads them, which
# matters: a write would replace the link.
_LINKS = {PASSWORDS: f"../../../{PASSWORDS}"}


def existing(site: Checkout) -> str | None:
    return next((name for name in site.graph.listed if is_wrapper(site, name)), None)


def is_wrapper(site: Checkout, name: str) -> bool:
    return (site.environments / name / _PIN_FILE).is_file()


def obstacles(site: Checkout, name: str) -> Iterator[Problem]:
    """What is in the wrapper's place, and settings that it would override or be hidden by."""
    folder = site.environments / name
    if folder.is_symlink() or folder.exists():
        yield Problem("is not a folder, nor a link to one", str(folder), "remove it")
    setting = re.compile(rb"^\W*?(kayobe_environment|kayobe_env_config_path)\W?\s*:")
    for path in sorted(site.config.glob("*.y*ml")):
        for number, line in enumerate(path.read_bytes().splitlines(), start=1):
            if found := setting.match(line.partition(b"#")[0]):
                what = f"sets {found[1].decode()}, which a new environment has to set"
                fix = "remove it, or make an environment yourself and name it with --environment"
                yield Problem(what, f"{path}:{number}", fix)


def create(site: Checkout, name: str, work: Work) -> None:
    folder = site.environments / name
    summary = f"a new environment that lists {MIXIN}, and leaves all else to the base config"
    work.changes.append(FolderChange(folder, summary, {}, _files(folder), _LINKS))
    work.notes.append(
        f"Kayobe now needs the environment {name}, in pipelines too: "
        f"export KAYOBE_ENVIRONMENT={name}"
    )
    if readers := _readers_of_the_name(site):
        work.warnings.append(
            f"kayobe_environment was empty and becomes {name!r}. It is used in"
            f" {truncated_list(readers)}."
        )


def make_default(site: Checkout, name: str, work: Work) -> None:
    path = site.default_file
    if path and path.with_name("kayobe-env").exists() and not path.exists():
        work.changes.append(FileChange(path, f"kayobe-env selects {name}", None, f"{name}\n"))


def is_untouched(site: Checkout, name: str) -> bool:
    """Whether the environment holds what ``create`` wrote, and nothing of the site's."""
    folder = site.environments / name
    if not is_wrapper(site, name) or folder.is_symlink():
        return False
    found = mixin.files(folder, generated=True)
    own = {path: found[path] for path in found if not (folder / path).is_symlink()}
    links = found.keys() - own.keys()
    return mixin.hashes(own) == mixin.hashes(_files(folder)) and links <= _LINKS.keys()


def remove(site: Checkout, name: str, kolla_config: Path, work: Work) -> None:
    # Kayobe refuses to run with no environment while its generated config names one.
    for path in (kolla_config / ".environment", site.default_file):
        if path and (text := listing.read(path)) and text.strip() == name:
            work.changes.append(FileChange(path, f"removed, as it named {name}", text, None))
    folder = site.environments / name
    work.changes.append(
        FolderChange(folder, "removed the environment that attach made", _files(folder), None)
    )
    work.notes.append(
        "The site has no environment again: unset KAYOBE_ENVIRONMENT, and on other control hosts "
        "delete $KOLLA_CONFIG_PATH/.environment."
    )


def _files(folder: Path) -> dict[str, bytes]:
    return {_PIN_FILE: _PIN, listing.FILE: listing.add(None, MIXIN, folder).encode()}


def _readers_of_the_name(site: Checkout) -> list[str]:
    use = re.compile(rb"^[^#\n]*\bkayobe_environment\b", re.MULTILINE)
    return sorted(
        str(path.relative_to(site.config))
        for pattern in ("*.y*ml", "inventory/**/*", "kolla/**/*")
        for path in site.config.glob(pattern)
        if path.is_file() and use.search(path.read_bytes())
    )
