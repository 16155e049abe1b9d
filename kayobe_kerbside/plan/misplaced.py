"""What would be lost in silence: a misspelt or misplaced setting, or a file that ours replaces."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from kayobe_kerbside.plan import settings
from kayobe_kerbside.plan.ini import FOLDER
from kayobe_kerbside.problems import Problem, nearest
from kayobe_kerbside.site.config import MOST_BYTES, Site
from kayobe_kerbside.site.store import SECRETS

ASSIGNMENT = re.compile(r"^[^#;\n]*?\b(kerbside_\w+)[\"']?[ \t]*[:=](?!=)", re.MULTILINE)
OTHER_CONSOLE = re.compile(
    r"^[^#;\n]*\bnova_console[\"']?\s*[:=][ \"']*(novnc|none)\b", re.MULTILINE
)
# The mixin's files that Kayobe doesn't merge: of two with one name, the later replaces the other.
UNMERGED = ("kolla/config/haproxy/services.d/*", "kolla/config/fluentd/input/*", "hooks/*/*/*")
OF_SETTINGS = (".cfg", ".conf", ".ini", ".j2", ".json", ".yaml", ".yml")
CUSTOM_CONFIG = "kolla_openstack_custom_config"
MERGE_SWITCHES = {
    ".conf": f"{CUSTOM_CONFIG}_merge_configs_enabled",
    ".yaml": f"{CUSTOM_CONFIG}_merge_yaml_enabled",
}


def find(site: Site, chosen: settings.Settings, nodes: Sequence[str] = ()) -> Iterator[Problem]:
    yield from _settings(site, chosen.mode)
    if chosen.mode != "kolla":  # There the patched role reads overrides of its own.
        yield from _unread_overrides(site, nodes or [settings.PREFIX.rstrip("_")])
    yield from _replaced_files(site)
    if not chosen.keep_novnc:
        yield from _overruled_consoles(site)


def _settings(site: Site, mode: str) -> Iterator[Problem]:
    known = set(settings.defaults(site))
    home = site.where(site.layers[-1] / "kerbside.yml")
    for name in sorted(set(filter(_is_ours, site.names())) - known):
        if name in SECRETS:
            fix = f"move it to {site.where(site.environment / 'kolla/passwords.yml')}"
            yield Problem("secrets are not read from Kayobe's variables", name, fix)
        elif not _is_used(site, name):
            meant = nearest(name.lower(), known)
            yield Problem("there is no such setting", name, f"did you mean {meant}? Rename it")
    for path, why in _unread(site, mode):
        for name in dict.fromkeys(ASSIGNMENT.findall(_scanned(path))):
            if meant := _meant(name, known):
                fix = f"move it to {home}, as {meant}"
                yield Problem(f"{name} is set here, {why}", site.where(path), fix)


def _is_ours(name: str) -> bool:
    """Whether its first word is "kerbside" with at most a slip of the finger, as kerberos isn't."""
    word = re.split(r"[_.-]", name.lower())[0]
    return word.startswith("k") and bool(nearest(word, ["kerbside"], cutoff=0.85))


def _is_used(site: Site, name: str) -> bool:
    """A variable of the site's own, which some Jinja of the site's reads."""
    use = re.compile(rf"\{{[{{%][^}}]*\b{re.escape(name)}\b")
    patterns = ("*.y*ml", "inventory/**/*", "kolla/**/*", "ansible/**/*")
    return any(use.search(_scanned(path)) for pattern in patterns for path in site.files(pattern))


def _scanned(path: Path) -> str:
    """Reads a file, unless it is too large to be anyone's settings."""
    return path.read_text(errors="replace") if path.stat().st_size <= MOST_BYTES else ""


def _unread_overrides(site: Site, nodes: Sequence[str]) -> Iterator[Problem]:
    """A file of settings for Kerbside, at a path that the mixin doesn't read."""
    known = [f"{FOLDER}/{path.name}" for path in (site.mixin / FOLDER).iterdir()]
    known += (f"{FOLDER}/{host}/kerbside.ini" for host in (*nodes, *site.members("overcloud")))
    for layer in (layer for layer in site.layers if layer != site.mixin):
        tops = [*layer.glob("kolla/*"), *layer.glob("kolla/config/*")]
        for top in (top for top in sorted(tops) if _is_ours(top.name)):
            for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
                name = str(path.relative_to(layer))
                if path.suffix.lower() in OF_SETTINGS and name not in known:
                    fix = f"did you mean {nearest(name, known)}? Rename it"
                    yield Problem("the mixin reads no file of that name", site.where(path), fix)


def _replaced_files(site: Site) -> Iterator[Problem]:
    for pattern in UNMERGED:
        for ours in site.mixin.glob(pattern):
            for theirs in site.files(str(ours.relative_to(site.mixin))):
                if not site.beats_ours(theirs):
                    what = f"{site.where(ours)} would replace it"
                    yield Problem(what, site.where(theirs), "rename it")
    config = site.mixin / "kolla/config"
    for ours in sorted([*config.glob("nova/*"), *config.glob("keystone/*")]):
        name = str(ours.relative_to(config))
        for theirs in site.files(f"kolla/config/{name}"):
            if setting := _stops_merging(site, name):
                what = f"with this {setting}, Kayobe keeps only one of it and {site.where(ours)}"
                yield Problem(what, site.where(theirs), "let Kayobe merge the two")


def _stops_merging(site: Site, name: str) -> str | None:
    """The setting with which the site has turned Kayobe's merging off for one file."""
    rules = f"{CUSTOM_CONFIG}_rules_extra"
    for rule in site.get(rules) or []:
        matches = fnmatch(name, rule["glob"].replace("**/", "*"))
        # Kayobe's own rules for merging have the priority 2000, and the lowest number wins.
        if matches and rule.get("enabled", True) and int(rule["priority"]) < 2000:
            return rules if rule["strategy"] in ("template", "copy") else None
    switch = MERGE_SWITCHES[Path(name).suffix]
    return switch if str(site.get(switch)).lower() in ("false", "no", "off", "0") else None


def _overruled_consoles(site: Site) -> Iterator[Problem]:
    """The mixin's nova_console is in globals.yml, which beats a cell's or a host's own."""
    for path in site.files("kolla/inventory/**/*"):
        if found := OTHER_CONSOLE.search(_scanned(path)):
            what = f"it sets nova_console to {found[1]}, which the mixin would overrule"
            fix = "remove it, or set kerbside_keep_novnc: true and fill kerbside-hypervisors"
            yield Problem(what, site.where(path), fix)


def _meant(name: str, known: set[str]) -> str | None:
    """Compares what follows the prefix too, since the prefix alone makes any two names alike."""
    meant = nearest(name, known, cutoff=0.8)
    ending = name.partition("_")[2]
    return meant if meant and nearest(ending, [meant.removeprefix(settings.PREFIX)], 0.7) else None


def _unread(site: Site, mode: str) -> Iterator[tuple[Path, str]]:
    for path in site.files("inventory/**/*"):
        inside = path.parts[path.parts.index("inventory", len(site.base.parts)) + 1 :]
        folder, owner, *_ = *inside, ""
        if folder in ("group_vars", "host_vars"):
            if Path(owner).stem not in ("all", "localhost"):
                yield path, "for some hosts only, but the mixin's settings are for the whole cloud"
        elif not site.beats_ours(path):
            yield path, "where the mixin's default beats it"
    if mode != "kolla":  # The patched role reads variables of the same names there.
        for path in site.files("kolla/globals.yml"):
            yield path, "where only Kolla sees it"
