"""The options that a site sets in its own INI overrides for Nova."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kayobe_kerbside.plan.site import Site
from kayobe_kerbside.problems import Refused

OPTION = re.compile(r"\s*([\w.-]+)\s*[=:]\s*(.*?)\s*")
SECTION = re.compile(r"\s*\[(.+?)\]\s*")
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
    section, depth = "DEFAULT", 0
    for line in content.splitlines():
        if header := SECTION.fullmatch(line):
            section = header[1] if header[1] == "DEFAULT" else header[1].lower()
        elif option := OPTION.fullmatch(line):
            value = option[2].strip("\"'")
            yield f"{section}.{option[1]}", value, not depth and "{" not in value
        depth += sum(-1 if end else 1 for end in BLOCK.findall(line))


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
                for option, value, certain in options(_first_pass(site, path))
            ]
    return found


def _first_pass(site: Site, path: Path) -> str:
    try:
        return site.render(path)
    except Refused:  # It uses what only Kayobe's own role defines.
        return site.read(path)
