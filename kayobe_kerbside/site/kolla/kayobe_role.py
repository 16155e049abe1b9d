"""What Kayobe's role kolla-ansible will hand to Kolla, worked out from the role's own files.

The first hooks run before it does, when what it last wrote is stale.
"""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import yaml
from kayobe.utils import get_data_files_path

from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site import partial_render
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.expressions import (
    Missing,
    Unknown,
    UnresolvedReason,
    names_in,
    reason_for,
)
from kayobe_kerbside.site.kolla.variables import (
    DEFAULT,
    GLOBALS,
    Definition,
    KollaYaml,
    Layer,
    Lazy,
    Literal,
    Variables,
    layer,
)

_INVENTORY = "kolla_overcloud_inventory"
_SECTIONS = ("top_level", "components", "services")
_HOST_VARS = f"{_INVENTORY}_pass_through_host_vars"


@cache
def _files() -> tuple[Path, Layer]:
    """The role's templates, and the variables that it has where the site sets none."""
    top = Path(get_data_files_path("ansible"))
    role = top / "roles/kolla-ansible"
    defaults, own, plays = (
        yaml.load(path.read_bytes(), KollaYaml)
        for path in (role / "defaults/main.yml", role / "vars/main.yml", top / "kolla-ansible.yml")
    )
    tasks = (task for play in plays for key in play if key.endswith("tasks") for task in play[key])
    [given] = (task["vars"] for task in tasks if {"name": role.name} in task.values())
    return role / "templates", layer(defaults | own | given, DEFAULT, "Kayobe")


@cache
def _globals_template() -> dict[str, str]:
    """Each key of the globals.yml that Kayobe writes -> the piece of its template for that key."""
    text = (_files()[0] / "kolla/globals.yml").read_text()
    return {
        key: piece for piece in partial_render.pieces(text) for key in partial_render.keys(piece)
    }


class _HostVars:
    """``hostvars``, and with a host ``hostvars[host]``."""

    def __init__(self, site: Site, host: str = "") -> None:
        self._site, self._host = site, host

    def __getitem__(self, name: str) -> Any:
        if not self._host:
            return _HostVars(self._site, name)
        value = _of_site(self._site, name, self._host)
        return Missing(name=name) if value is None else value


def _of_site(site: Site, name: str, host: str = "localhost") -> Any:
    try:
        return site.get(name, host)
    except Refused as refusal:
        reason = refusal.problems[0].what.partition(", because ")[2]
        return Unknown(unresolved=UnresolvedReason(reason, name, name))


class KayobeRole:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._templates, own = _files()
        self._has = set(site.names())
        self._own = {name: value for name, value in own.items() if name not in self._has}
        of_a_run = {"groups": site.groups, "hostvars": _HostVars(site), "lookup": self._lookup}
        self._variables = Variables(
            [self._own, Lazy(self._has, self._sites), layer(of_a_run, DEFAULT, "")]
        )

    def _sites(self, name: str) -> Definition:
        if name.startswith(f"{_INVENTORY}_custom"):
            text = f"{{{{ {name} or '' }}}}"
            value = self._site.render(self._site.base / name, text, **self._inside_role)
        else:
            value = _of_site(self._site, name)
        return Definition(Literal(value) if isinstance(value, str) else value, GLOBALS, name)

    @cached_property
    def _inside_role(self) -> dict[str, Any]:
        """What a site's inventory can use that copies, or builds on, one of the role's own."""
        role = self._templates.parent
        used = [path.read_text() for path in self._templates.glob("overcloud-*.j2")]
        used += (f"{{{{ {_INVENTORY}_default_{part} }}}}" for part in _SECTIONS)
        return self.variables_for("".join(used)) | {
            "playbook_dir": str(role.parents[1]),
            "role_path": str(role),
            "ansible_search_path": [str(role), str(role.parents[1])],
        }

    def _lookup(self, _plugin: str, template: str) -> Any:
        return self._variables.evaluate((self._templates / template).read_text())

    def variables_for(self, text: str) -> dict[str, Any]:
        """Those of the role's that a site's template names, as far as they are known."""
        names = (name for name in names_in(text) if name in self._own)
        found = {name: self._variables.get(name) for name in names}
        return {name: value for name, value in found.items() if not isinstance(value, Missing)}

    def inventory(self) -> str:
        if isinstance(text := self._variables.get(_INVENTORY), Missing):
            unresolved = reason_for(text)
            what = f"Kolla's inventory can't be worked out, because {unresolved.reason}"
            raise Refused(Problem(what, unresolved.name, "correct it"))
        return str(text)

    def globals(self) -> Layer:
        flags = (f"enable_{flag}" for flag in self._variables.get("kolla_feature_flags"))
        return Lazy([*_globals_template(), *flags], self._global)

    def _global(self, name: str) -> Definition | None:
        if not (piece := _globals_template().get(name)):
            if f"kolla_{name}" not in self._has:
                return None
            piece = f"{name}: {{{{ kolla_{name} | bool }}}}"
        sources = (n for n in self._variables.behind(names_in(piece)) if n in self._has)
        where, text = next(sources, "Kayobe's globals.yml"), self._variables.evaluate(piece)
        if isinstance(text, Missing):
            return Definition(Unknown(unresolved=reason_for(text)), GLOBALS, where)
        written = self._site.parse(self._site.base / where, text, KollaYaml) or {}
        return Definition(written[name], GLOBALS, where) if name in written else None

    @cached_property
    def host_variables(self) -> dict[str, str]:
        """Kolla's name -> Kayobe's, for each that is passed on host by host."""
        renamed = self._site.get(f"{_HOST_VARS}_map") or {}
        return {renamed.get(name, name): name for name in self._site.get(_HOST_VARS) or []}

    def of_host(self, host: str) -> Layer:
        return Lazy(self.host_variables, partial(self._of_host, host))

    def _of_host(self, host: str, name: str) -> Definition | None:
        kayobes = self.host_variables[name]
        value = _of_site(self._site, kayobes, host)
        if value is None and kayobes.startswith("kolla_") and "_interface" in kayobes:
            value = Unknown(unresolved=UnresolvedReason(f"Kayobe works {kayobes} out as it runs"))
        return None if value is None else Definition(value, GLOBALS, kayobes)


def site_inventories(site: Site) -> Iterator[Path]:
    """Finds those that Kayobe gives Kolla, which are only the ones under these two names."""
    for folder in site.layers:
        if folder.resolve().name in ("kayobe", site.layers[-1].name):
            yield from filter(Path.is_dir, [folder / "kolla/inventory"])
