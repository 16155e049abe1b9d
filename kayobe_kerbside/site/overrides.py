"""The options that a site sets in its own INI overrides for Nova."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from kayobe_kerbside.onhost.option import assignments
from kayobe_kerbside.site.config import Site

NAME = re.compile(r"[\w.-]+")
BLOCK = re.compile(r"\{%[-+]?\s*(end)?(?:if|for)\b")


@dataclass(frozen=True)
class Override:
    option: str  # section.name
    value: str
    where: str
    host: str  # Empty in a file for every host.
    service: str  # Empty in a file for every service.
    # False where Kolla's pass of Jinja still decides the value, or whether the line is there.
    certain: bool


def options(content: str) -> Iterator[tuple[str, str, bool]]:
    """Not configparser, because the text may still hold Jinja for Kolla."""
    lines = content.splitlines()
    opened = (sum(-1 if end else 1 for end in BLOCK.findall(line)) for line in lines)
    depths = [0, *accumulate(opened)]
    for line, section, key, value in assignments(lines):
        if NAME.fullmatch(key):
            certain = not depths[line] and "{" not in value
            yield f"{section}.{key}", value.replace("\n", " "), certain


def in_sections(settings: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Section -> name -> value, for a template to write."""
    sections: dict[str, dict[str, str]] = {}
    for option, value in settings.items():
        section, name = option.split(".")
        sections.setdefault(section, {})[name] = value
    return sections


def for_nova(site: Site) -> list[Override]:
    """In the order in which Kolla merges them: a later one wins."""
    found = []
    for pattern in (
        "global.conf",
        "nova.conf",
        "nova/nova-*.conf",
        "nova/*/nova.conf",
        "nova/*/nova-*.conf",
    ):
        for path in site.files(f"kolla/config/{pattern}"):
            host = path.parent.name if pattern.count("/") == 2 else ""
            service = path.stem if path.stem.startswith("nova-") else ""
            found += [
                Override(option, value, site.where(path), host, service, certain)
                for option, value, certain in options(site.first_pass(path))
            ]
    return found
