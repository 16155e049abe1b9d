"""Settings that would be ignored in silence: misspelt, or in a place that Kayobe doesn't read."""

import re
from collections.abc import Iterator
from pathlib import Path

from kayobe_kerbside.plan import settings
from kayobe_kerbside.plan.site import Site
from kayobe_kerbside.problems import Problem, nearest
from kayobe_kerbside.store import SECRETS

ASSIGNMENT = re.compile(r"^[^#;\n]*?\b(kerbside_\w+)[\"']?[ \t]*[:=](?!=)", re.MULTILINE)
# The mixin's files that Kayobe doesn't merge: of two with one name, the later replaces the other.
UNMERGED = ("kolla/config/haproxy/services.d/*", "kolla/config/fluentd/input/*", "hooks/*/*/*")


def find(site: Site, mode: str) -> Iterator[Problem]:
    known = set(settings.defaults(site))
    home = site.where(site.layers[-1] / "kerbside.yml")
    for name in sorted(set(site.names()) - known):
        if name in SECRETS:
            fix = f"move it to {site.where(site.environment / 'kolla/passwords.yml')}"
            yield Problem("secrets are not read from Kayobe's variables", name, fix)
        elif name.startswith("ker") and (meant := _meant(name, known)):
            yield Problem("there is no such setting", name, f"did you mean {meant}? Rename it")
    for path, why in _unread(site, mode):
        for name in dict.fromkeys(ASSIGNMENT.findall(path.read_text(errors="replace"))):
            if meant := _meant(name, known):
                yield Problem(
                    f"{name} is set here, {why}", site.where(path), f"move it to {home}, as {meant}"
                )
    for pattern in UNMERGED:
        for ours in site.mixin.glob(pattern):
            for theirs in site.files(str(ours.relative_to(site.mixin))):
                if not site.beats_ours(theirs):
                    yield Problem(
                        f"{site.where(ours)} would replace it", site.where(theirs), "rename it"
                    )


def _meant(name: str, known: set[str]) -> str | None:
    """Compares what follows the prefix too, since the prefix alone makes any two names alike."""
    meant = nearest(name, known, cutoff=0.8)
    ending = name.partition("_")[2]
    return meant if meant and nearest(ending, [meant.removeprefix(settings.PREFIX)], 0.7) else None


def _unread(site: Site, mode: str) -> Iterator[tuple[Path, str]]:
    for path in site.files("inventory/**/*"):
        folder, owner = (
            *path.parts[path.parts.index("inventory", len(site.base.parts)) + 1 :],
            "",
        )[:2]
        if folder in ("group_vars", "host_vars"):
            if Path(owner).stem not in ("all", "localhost"):
                yield path, "for some hosts only, but the mixin's settings are for the whole cloud"
        elif not site.beats_ours(path):
            yield path, "where the mixin's default beats it"
    if mode != "kolla":  # The patched role reads variables of the same names there.
        for path in site.files("kolla/globals.yml"):
            yield path, "where only Kolla sees it"
