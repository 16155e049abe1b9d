"""Everywhere that Kolla gets a variable from, in Ansible's order of precedence."""

from functools import cached_property
from typing import Any

from kayobe_kerbside.problems import Problem, collecting
from kayobe_kerbside.site import partial_render
from kayobe_kerbside.site.config import Site, merge
from kayobe_kerbside.site.kolla import expressions, installed
from kayobe_kerbside.site.kolla.inventory import GROUP_VARS, HOST_VARS, Inventory
from kayobe_kerbside.site.kolla.kayobe_role import KayobeRole
from kayobe_kerbside.site.kolla.variables import DEFAULT, GLOBALS, PASSWORDS, Layer, layer, unknown

EXTRA = "kolla_extra_globals"
_OF_A_HOST = ("inventory_hostname", "inventory_hostname_short", "group_names")


class Layers:
    """Raises Refused with no Kolla-Ansible, or no inventory for it."""

    def __init__(self, site: Site, problems: list[Problem]) -> None:
        self._site, self._problems = site, problems
        self.top = installed.kolla_ansible(site)
        expressions.add_filters(installed.filters(self.top))
        self._role = KayobeRole(site)
        self.inventory = Inventory(site, self._role.inventory(), problems)

    def of(self, host: str, role: str = "") -> list[Layer]:
        return [*self.below_globals(host, role), *self.globals, *self._above_globals]

    def defaults(self, role: str = "") -> list[Layer]:
        return [*installed.role_defaults(self.top, role), *installed.group_vars(self.top, "all")]

    def below_globals(self, host: str, role: str = "") -> list[Layer]:
        """Stacks a host's layers, or with no host what any host of the overcloud would have."""
        inventory, groups = self.inventory, self.inventory.groups_of(host)
        own = [host, host.partition(".")[0], sorted(groups)] if host else [unknown("no host")] * 3
        magic = dict(zip(_OF_A_HOST, own, strict=True), groups=inventory.groups)
        return [
            *installed.role_defaults(self.top, role),
            *inventory.inline(GROUP_VARS, "all", *groups),
            *inventory.in_files(GROUP_VARS, "all"),
            *installed.group_vars(self.top, "all"),
            *inventory.in_files(GROUP_VARS, *groups),
            *(found for group in groups for found in installed.group_vars(self.top, group)),
            *inventory.inline(HOST_VARS, host),
            *([self._role.of_host(host), *inventory.in_files(HOST_VARS, host)] if host else []),
            layer(magic, DEFAULT, "this host"),
        ]

    @cached_property
    def globals(self) -> list[Layer]:
        """What Kayobe merges into globals.yml. Two mappings of one name become one."""
        site, layers = self._site, [self._role.globals()]
        so_far: dict[str, Any] = {}

        def add(variables: dict[str, Any], where: str, by_site: bool) -> None:
            for name, value in variables.items():
                if value == partial_render.UNKNOWN:
                    value = unknown("it needs a fact of the control host, or an undefined variable")
                so_far[name] = merge(so_far.get(name), value)
            layers.append(layer({n: so_far[n] for n in variables}, GLOBALS, where, by_site))

        with collecting(self._problems):
            add(site.get(EXTRA) or {}, EXTRA, by_site=True)
        for folder in site.layers:
            if (path := folder / "kolla/globals.yml").is_file():
                with collecting(self._problems):
                    variables = self._role.variables_for(site.read(path))
                    mapping = site.kayobes_mapping(path, **variables)
                    add(mapping, site.where(path), by_site=folder != site.mixin)
        return layers

    @cached_property
    def _above_globals(self) -> list[Layer]:
        secrets = dict.fromkeys(installed.password_names(self.top), unknown("it is a password"))
        typed = self._site.kolla_extra_vars()
        # Typed, it names a folder to generate config into, and not the one that containers read.
        typed.pop("node_config_directory", None)
        return [
            layer(secrets, PASSWORDS, "kolla/passwords.yml"),
            layer(typed, GLOBALS, "--kolla-extra-vars", by_site=True),
        ]

    @cached_property
    def uneven(self) -> set[str]:
        """The variables that may differ from host to host."""
        in_inventory = (name for found in self.inventory.uneven() for name in found)
        return {*_OF_A_HOST, *self._role.host_variables, *in_inventory}

    @cached_property
    def by_site(self) -> Layer:
        """For each variable that the site sets anywhere, the last place where it does."""
        inventory = self.inventory
        layers = (
            *inventory.inline(GROUP_VARS, "all"), *inventory.in_files(GROUP_VARS, "all"),
            *inventory.uneven(), *self.globals[1:], self._above_globals[-1],
        )  # fmt: skip
        return {name: found for each in layers for name, found in each.items() if found.by_site}
