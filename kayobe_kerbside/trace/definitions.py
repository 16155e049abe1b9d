"""Where Kolla gets its variables from, in Ansible's order of precedence."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import FROM_KAYOBE
from kayobe_kerbside.trace.model import DEFAULT, GLOBALS, PASSWORDS
from kayobe_kerbside.trace.request import NOVA_ROLES
from kayobe_kerbside.trace.sources import kolla_ansible
from kayobe_kerbside.trace.variables import UNKNOWN, Definition

Layer = dict[str, Definition]
_FROM_KAYOBE = FROM_KAYOBE | {"openstack_logging_debug": "kolla_openstack_logging_debug"}


def below_globals(site: Site, service: str, host: str, address: str) -> list[Layer]:
    top = kolla_ansible(site)
    defaults = [
        f"roles/{NOVA_ROLES[service]}/defaults/main.yml",
        "group_vars/all.yml",
        "group_vars/all/*.yml",
    ]
    of_host = {"inventory_hostname": host, "service_name": service}
    return [
        *(
            _layer(_load(path), DEFAULT, f"Kolla's {path.relative_to(top)}")
            for pattern in defaults
            for path in sorted(top.glob(pattern))
        ),
        _layer(of_host | {"api_interface_address": address or UNKNOWN}, DEFAULT, "this host"),
        *_inventory(site),
    ]


def site_globals(site: Site) -> list[Layer]:
    flags = (name for name in site.names() if name.startswith("kolla_enable_"))
    passed_on = _FROM_KAYOBE | {name.removeprefix("kolla_"): name for name in flags}
    return [
        {
            name: Definition(value, GLOBALS, f"Kayobe's {kayobes}")
            for name, kayobes in passed_on.items()
            if (value := site.get(kayobes)) not in (None, "")
        },
        _layer(site.get("kolla_extra_globals") or {}, GLOBALS, "kolla_extra_globals"),
        *(
            _layer(site.mapping(path), GLOBALS, site.where(path))
            for path in (layer / "kolla/globals.yml" for layer in site.layers)
            if path.is_file()
        ),
    ]


def last_generated_globals(site: Site) -> Layer | None:
    path = Path(site.get("kolla_config_path"), "globals.yml")
    return _layer(_load(path), GLOBALS, "") if path.is_file() else None


def passwords(site: Site) -> Layer:
    path = site.environment / "kolla/passwords.yml"
    stored = site.parse(path, site.read(path)) if path.is_file() else None
    return _layer(stored or {}, PASSWORDS, site.where(path)) | _layer(
        site.get("kolla_ansible_custom_passwords") or {},
        PASSWORDS,
        "kolla_ansible_custom_passwords",
    )


def _inventory(site: Site) -> Iterator[Layer]:
    """Which of these apply to a host depends on Kolla's own groups, so they are only named."""
    for path in site.files("kolla/inventory/**/*"):
        names = re.findall(r"(\w+) *[:=]", site.read(path))
        yield _layer(dict.fromkeys(names, UNKNOWN), GLOBALS, site.where(path))
    where = "kolla_overcloud_inventory_pass_through_host_vars_extra"
    yield _layer(dict.fromkeys(site.get(where) or [], UNKNOWN), GLOBALS, where)


def _layer(variables: Mapping[str, Any], layer: str, where: str) -> Layer:
    return {name: Definition(value, layer, where) for name, value in variables.items()}


def _load(path: Path) -> dict[str, Any]:
    return yaml.safe_load(path.read_bytes()) or {}
