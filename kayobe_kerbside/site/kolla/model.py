"""What Kolla will really deploy: its defaults, under what Kayobe passes on, under the site's."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import jinja2
import yaml
from jinja2 import meta, nativetypes

from kayobe_kerbside.problems import Problem, collecting
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site

T = TypeVar("T")

# The few of Kolla's defaults that the plan depends on. A test compares them with each release.
DEFAULTS: dict[str, Any] = {
    "database_address": "{{ kolla_internal_fqdn }}",
    "database_enable_tls_internal": "{{ kolla_enable_tls_internal | bool"
    " and enable_proxysql | bool }}",
    "database_port": 3306,
    "database_user": "root",
    "docker_image_name_prefix": "",
    "docker_image_url": "{{ docker_registry ~ '/' if docker_registry else '' }}"
    "{{ docker_namespace }}/{{ docker_image_name_prefix }}",
    "docker_registry": "quay.io",
    "enable_blazar": False,
    "haproxy_single_external_frontend": False,
    "haproxy_single_external_frontend_public_port": "{{ 443"
    " if kolla_enable_tls_external | bool else 80 }}",
    "keystone_admin_project": "admin",
    "keystone_admin_user": "admin",
    "keystone_external_fqdn": "{{ kolla_external_fqdn }}",
    "keystone_internal_fqdn": "{{ kolla_internal_fqdn }}",
    "keystone_internal_port": 5000,
    "keystone_public_listen_port": 5000,
    "keystone_public_port": "{{ haproxy_single_external_frontend_public_port"
    " if haproxy_single_external_frontend | bool else keystone_public_listen_port }}",
    "kolla_enable_tls_backend": False,
    "kolla_external_fqdn": "{{ kolla_internal_fqdn"
    " if kolla_external_vip_address == kolla_internal_vip_address"
    " else kolla_external_vip_address }}",
    "kolla_external_vip_address": "{{ kolla_internal_vip_address }}",
    "mariadb_default_database_shard_id": 0,
    "mariadb_shard_root_user_prefix": "root_shard_",
    "node_config_directory": "/etc/kolla",
    "nova_console": "novnc",
    "nova_spice_html5": True,
    "nova_spice_require_secure": False,
    "openstack_region_name": "RegionOne",
    "openstack_tag": "{{ openstack_release }}-{{ kolla_base_distro }}"
    "-{{ kolla_base_distro_version }}{{ openstack_tag_suffix }}",
    "openstack_tag_suffix": "",
    "use_common_mariadb_user": False,
    "use_preconfigured_databases": False,
}
# These are a role's defaults, the only ones that an inventory's group_vars/all outranks.
ROLE_DEFAULTS = {
    "nova_libvirt_image": "{{ docker_image_url }}nova-libvirt"
    "{{ '-spice' if enable_kerbside | bool else '' }}",
    "nova_libvirt_image_full": "{{ nova_libvirt_image }}:{{ nova_libvirt_tag }}",
    "nova_libvirt_tag": "{{ nova_tag }}",
    "nova_tag": "{{ openstack_tag }}",
}
# Those that the patch with the role kerbside adds.
PATCHED_DEFAULTS = {
    "enable_kerbside": False,
    "kerbside_api_port": "{{ kerbside_port }}",
    "kerbside_api_public_port": "{{ haproxy_single_external_frontend_public_port"
    " if haproxy_single_external_frontend | bool else kerbside_api_port }}",
    "kerbside_external_fqdn": "{{ kolla_external_fqdn }}",
    "kerbside_keystone_user": "kerbside",
    "kerbside_port": 13002,
    "kerbside_prometheus_port": 13003,
    "kerbside_vdi_insecure_port": 5899,
    "kerbside_vdi_secure_port": 5898,
}
# The release that brought each variable. An earlier one ignores a site's value for it.
SINCE = {
    "nova_spice_html5": "2026.1",
    "nova_spice_image_compression": "2026.1",
    "nova_spice_jpeg_compression": "2026.1",
    "nova_spice_playback_compression": "2026.1",
    "nova_spice_require_secure": "2026.2",
    "nova_spice_streaming_mode": "2026.1",
    "nova_spice_zlib_compression": "2026.1",
}
# What Kayobe writes into globals.yml, besides each kolla_enable_X as enable_X.
FROM_KAYOBE = {
    "docker_namespace": "kolla_docker_namespace",
    "docker_registry": "kolla_docker_registry",
    "docker_registry_username": "kolla_docker_registry_username",
    "libvirt_tls": "compute_libvirt_enable_tls",
    "openstack_release": "kolla_openstack_release",
} | {
    name: name
    for name in (
        "kolla_admin_openrc_cacert", "kolla_base_distro", "kolla_base_distro_version",
        "kolla_enable_tls_external", "kolla_enable_tls_internal", "kolla_external_fqdn",
        "kolla_external_vip_address", "kolla_internal_fqdn", "kolla_internal_vip_address",
    )
}  # fmt: skip

_ALL_DEFAULTS = DEFAULTS | ROLE_DEFAULTS | PATCHED_DEFAULTS
_JINJA = nativetypes.NativeEnvironment(undefined=jinja2.StrictUndefined)
_JINJA.filters["bool"] = values.flag

Found = tuple[Any, str]  # A value, and where it is set.


@cache
def _compiled(source: str) -> tuple[set[str], jinja2.Template]:
    return meta.find_undeclared_variables(_JINJA.parse(source)), _JINJA.from_string(source)


class Kolla:
    def __init__(self, site: Site, problems: list[Problem]) -> None:
        self._site, self._problems = site, problems
        self._inventory = (
            self._group_vars("all", lambda name: name in ROLE_DEFAULTS)
            | self._group_vars("overcloud", lambda name: True)
            | self._group_vars("compute", lambda name: name in ROLE_DEFAULTS)
        )
        extra = site.get("kolla_extra_globals") or {}
        self._globals = {name: (value, "kolla_extra_globals") for name, value in extra.items()}
        for path in site.files("kolla/globals.yml"):
            with collecting(problems):
                self._globals |= self._noted(path, site.kayobes_mapping(path))

        release = str(site.get("openstack_release"))
        # A release with no number is a development branch, which sorts last.
        self.lacks = {name for name, since in SINCE.items() if release < since}
        self.warnings = []
        for name in sorted(self.lacks.intersection(self.set_by_site())):
            what = f"Kolla-Ansible ignores {name} before {SINCE[name]}, and so does the mixin"
            self.warnings.append(Problem(what, self.where(name), "remove it, or upgrade"))
            self._inventory.pop(name, None)
            self._globals.pop(name, None)

    def _group_vars(self, group: str, counts: Callable[[str], bool]) -> dict[str, Found]:
        """Kayobe copies Kolla's inventory with no pass of Jinja."""
        site = self._site
        found: dict[str, Found] = {}
        for pattern in (group, f"{group}.y*ml", f"{group}/*"):
            for path in site.files(f"kolla/inventory/group_vars/{pattern}"):
                with collecting(self._problems):
                    found |= self._noted(path, site.parse(path, site.read(path), yaml.BaseLoader))
        return {name: value for name, value in found.items() if counts(name)}

    def _noted(self, path: Path, variables: Any) -> dict[str, Found]:
        pairs = variables.items() if isinstance(variables, dict) else ()
        return {name: (value, self._site.where(path)) for name, value in pairs}

    def overrule(self, variables: Mapping[str, Any]) -> None:
        self._globals |= {name: (value, "--kolla-extra-vars") for name, value in variables.items()}

    def set_by_site(self) -> Iterator[str]:
        yield from self._inventory | self._globals

    def where(self, name: str) -> str:
        return self._find(name)[1]

    def _find(self, name: str) -> Found:
        if name in self._globals:
            return self._globals[name]
        ours = f"kolla_{name}" if name.startswith("enable_") else FROM_KAYOBE.get(name)
        # Kayobe passes on only the switches that stock Kolla has.
        if (
            ours
            and name not in PATCHED_DEFAULTS
            and (value := self._site.get(ours)) not in (None, "")
        ):
            return value, ours
        return self._inventory.get(name, (_ALL_DEFAULTS.get(name), "kolla/globals.yml"))

    def _evaluate(self, value: Any) -> Any:
        """Kolla's own pass of Jinja, as far as it can be made with no host and no facts."""
        if isinstance(value, dict):
            return {key: self._evaluate(item) for key, item in value.items()}
        if not (isinstance(value, str) and "{" in value):
            return value
        names, template = _compiled(value)
        known = {name: self._evaluate(self._find(name)[0]) for name in names}
        result = template.render({k: v for k, v in known.items() if v is not None})
        return str(result) if isinstance(result, jinja2.Undefined) else result

    def maybe(self, name: str, parse: Callable[[Any], T]) -> T | None:
        """None where only Kolla can tell, as when the value depends on a host's facts."""
        try:
            return parse(self._evaluate(self._find(name)[0]))
        except (jinja2.TemplateError, ValueError, TypeError, RecursionError):
            return None

    def _required(self, name: str, parse: Callable[[Any], T], meanwhile: T) -> T:
        if self._find(name)[0] is None:
            return meanwhile
        if (value := self.maybe(name, parse)) is None:
            what = f"the mixin needs {name}, and can't work it out from {self._find(name)[0]!r:.80}"
            self._problems.append(Problem(what, self.where(name), "give it a plain value"))
        return meanwhile if value is None else value

    def text(self, name: str) -> str:
        return self._required(name, values.text, "")

    def flag(self, name: str) -> bool:
        return self._required(name, values.flag, False)

    def number(self, name: str) -> int:
        return self._required(name, values.number(0, 65535), 0)
