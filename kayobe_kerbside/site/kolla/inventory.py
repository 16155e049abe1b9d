"""Kolla's inventory, read by Ansible itself: its groups, and the variables that the site adds."""

import os
import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.helpers import sort_groups
from ansible.inventory.manager import IGNORED, InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import inventory_loader

from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.problems import Problem, Refused, collecting
from kayobe_kerbside.site.config import Site, plain
from kayobe_kerbside.site.kolla.kayobe_role import site_inventories
from kayobe_kerbside.site.kolla.variables import GLOBALS, Definition, KollaYaml, Layer, layer

GROUP_VARS, HOST_VARS = "group_vars", "host_vars"


class Inventory:
    def __init__(self, site: Site, generated: str, problems: list[Problem]) -> None:
        """Takes as ``generated`` the part that Kayobe writes."""
        self._site, self._problems = site, problems
        self._folders = list(site_inventories(site))
        self._inline: dict[tuple[str, str], dict[str, Definition]] = {}
        self._files: dict[tuple[Path, str, str], list[Layer]] = {}
        sources = [path for folder in self._folders for path in _sources(folder)]
        self._manager = _parsed(generated) if sources else _parsed_once(generated)
        self._note("Kayobe's inventory for Kolla", by_site=False)
        for path in sources:
            with collecting(problems), tempfile.TemporaryDirectory() as folder:
                # As a copy, which is out of Vault, and which can't be run as a script.
                Path(folder, path.name).write_text(site.read(path))
                self._manager.parse_source(str(Path(folder, path.name)))
                self._note(site.where(path), by_site=True)
        self._manager.reconcile_inventory()
        self.groups: dict[str, list[str]] = plain(self._manager.get_groups_dict())

    def _note(self, where: str, by_site: bool) -> None:
        """Records which file set each variable, since Ansible doesn't."""
        for kind, owners in (GROUP_VARS, self._manager.groups), (HOST_VARS, self._manager.hosts):
            for owner in owners.values():
                for name, value in plain(owner.vars).items():
                    noted = self._inline.setdefault((kind, owner.name), {})
                    is_ansibles = name in ("inventory_dir", "inventory_file")
                    if not is_ansibles and (name not in noted or noted[name].value != value):
                        noted[name] = Definition(value, GLOBALS, where, by_site)

    def groups_of(self, host: str) -> list[str]:
        """Lists them without ``all``. A later one's variables win."""
        found = self._manager.hosts.get(host)
        groups = [str(group.name) for group in sort_groups(found.get_groups())] if found else []
        return [group for group in groups or ["overcloud"] if group != "all"]

    def inline(self, kind: str, *owners: str) -> list[Layer]:
        return [self._inline[kind, owner] for owner in owners if (kind, owner) in self._inline]

    def in_files(self, kind: str, *owners: str) -> list[Layer]:
        folders = (folder for folder in self._folders if (folder / kind).is_dir())
        return [
            found for top in folders for owner in owners for found in self._read(top, kind, owner)
        ]

    def _read(self, top: Path, kind: str, owner: str) -> list[Layer]:
        if (top, kind, owner) not in self._files:
            layers = self._files[top, kind, owner] = []
            for name in DataLoader().find_vars_files(str(top / kind), owner):
                with collecting(self._problems):
                    path = Path(os.fsdecode(name))
                    variables = self._site.as_mapping(path, self._site.read(path), KollaYaml)
                    layers.append(layer(variables, GLOBALS, self._site.where(path), by_site=True))
        return self._files[top, kind, owner]

    def uneven(self) -> list[Layer]:
        """Gives every layer that some hosts have and others may not."""
        groups, hosts = [name for name in self.groups if name != "all"], self.groups["all"]
        return [
            *self.inline(GROUP_VARS, *groups),
            *self.in_files(GROUP_VARS, *groups),
            *self.inline(HOST_VARS, *hosts),
            *self.in_files(HOST_VARS, *hosts),
        ]


def _parsed(text: str) -> Any:
    loader = DataLoader()
    manager = InventoryManager(loader, parse=False)
    with tempfile.NamedTemporaryFile("w") as file:
        print(text, file=file, flush=True)
        try:
            inventory_loader.get("ini").parse(manager._inventory, loader, file.name)
        except AnsibleError as error:
            what = f"Ansible can't read it: {one_line(str(error).replace(file.name, 'line'))}"
            fix = "correct the kolla_overcloud_inventory_ setting that it comes from"
            raise Refused(Problem(what.rstrip("."), "Kolla's inventory", fix)) from None
    return manager


_parsed_once = lru_cache(maxsize=4)(_parsed)


def _sources(folder: Path) -> Iterator[Path]:
    """Lists them in Ansible's order, and without the templates, which Kayobe doesn't copy."""
    for path in sorted(folder.iterdir()):
        name = path.name if isinstance(IGNORED.pattern, str) else os.fsencode(path.name)
        if not (IGNORED.search(name) or path.suffix == ".j2"):
            yield from _sources(path) if path.is_dir() else [path]
