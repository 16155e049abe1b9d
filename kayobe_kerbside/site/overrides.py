"""The site's INI overrides for a service, in the order in which Kolla merges them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kayobe_kerbside.problems import Problem, collecting
from kayobe_kerbside.site import ini_template
from kayobe_kerbside.site.config import Site

CONFIG = "kolla/config"
# Kayobe writes these variables into an override, ahead of the site's files of that name.
KAYOBES_OWN = {"global.conf": "kolla_extra_global", "nova.conf": "kolla_extra_nova"}
NAME = re.compile(r"[\w.-]+")


@dataclass(frozen=True)
class Override:
    option: str  # section.name
    value: str
    where: str
    host: str  # Empty in a file for every host.
    service: str  # Empty in a file for every service.
    # False where Kolla's pass of Jinja still decides the value, or whether the line is there.
    certain: bool


class Piece(NamedTuple):
    """One of the texts that Kayobe joins into an override."""

    name: str  # Within CONFIG.
    where: str
    path: Path | None  # None for a variable.
    text: str


def names(project: str, service: str, host: str, per_host: bool = True) -> list[str]:
    """What Kolla reads for a service on a host. A later one wins."""
    found = [f"{project}/{service}.conf", f"{project}/{host}/{project}.conf"]
    own = [f"{project}/{host}/{service}.conf"] if per_host else []
    return ["global.conf", f"{project}.conf", *found, *own]


def pieces(
    site: Site, patterns: Sequence[str], problems: list[Problem], ours: bool = False
) -> Iterator[Piece]:
    for pattern in patterns:
        with collecting(problems):
            if (variable := KAYOBES_OWN.get(pattern)) and (text := site.get(variable)):
                yield Piece(pattern, variable, None, text)
        for folder in (layer / CONFIG for layer in site.layers if ours or layer != site.mixin):
            for path in filter(Path.is_file, sorted(folder.glob(pattern))):
                with collecting(problems):
                    name = str(path.relative_to(folder))
                    yield Piece(name, site.where(path), path, site.first_pass(path))


def read(
    site: Site, project: str, patterns: Sequence[str], problems: list[Problem]
) -> list[Override]:
    found = []
    for piece in pieces(site, patterns, problems):
        *folders, stem = piece.name.removesuffix(".conf").split("/")
        host, service = "".join(folders[1:]), stem if stem.startswith(f"{project}-") else ""
        found += [
            Override(option, value, piece.where, host, service, certain)
            for option, value, certain in options(piece.text)
        ]
    return found


def for_nova(site: Site, problems: list[Problem] | None = None) -> list[Override]:
    return read(site, "nova", names("nova", "nova-*", "*"), [] if problems is None else problems)


def options(content: str) -> Iterator[tuple[str, str, bool]]:
    """Each option with its value, and whether that is certain."""
    for line in ini_template.settings(Path(), content):
        if NAME.fullmatch(line.key) and not line.is_nameless:
            certain = not (line.conditions or line.holes)
            yield f"{line.section}.{line.key}", line.typed.replace("\n", " "), certain


def in_sections(settings: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Groups the options by section, for a template to write."""
    sections: dict[str, dict[str, str]] = {}
    for option, value in settings.items():
        section, name = option.split(".")
        sections.setdefault(section, {})[name] = value
    return sections
