"""What Kolla will really deploy: its defaults, under what Kayobe passes on, under the site's own."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import jinja2
import yaml
from jinja2 import meta, nativetypes

from kayobe_kerbside.plan import values
from kayobe_kerbside.plan.site import Site
from kayobe_kerbside.problems import Problem, collecting

T = TypeVar("T")

# The few of Kolla's defaults that the plan depends on. A test compares them with each release.
DEFAULTS: dict[str, Any] = {
    "database_address": "{{ kolla_internal_fqdn }}",
    "database_enable_tls_internal": "{{ kolla_enable_tls_internal | bool and enable_proxysql | bool }}",
    "database_port": 3306,
    "database_user": "root",
    "docker_image_name_prefix": "",
    "docker_image_url": "{{ docker_registry }}/{{ docker_namespace }}/{{ docker_image_name_prefix }}",
    "docker_registry": "quay.io",
    "enable_blazar": False,
    "enable_kerbside": False,
    "haproxy_single_external_frontend": False,
    "haproxy_single_external_frontend_public_port": "{{ 443 if kolla_enable_tls_external | bool else 80 }}",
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
    " if kolla_external_vip_address == kolla_internal_vip_address else kolla_external_vip_address }}",
    "kolla_external_vip_address": "{{ kolla_internal_vip_address }}",
    "mariadb_default_database_shard_id": 0,
    "mariadb_shard_root_user_prefix": "root_shard_",
    "node_config_directory": "/etc/kolla",
    "nova_console": "novnc",
    "nova_libvirt_image": "{{ docker_image_url }}nova-libvirt",
    "nova_libvirt_image_full": "{{ nova_libvirt_image }}:{{ nova_libvirt_tag }}",
    "nova_libvirt_tag": "{{ nova_tag }}",
    "nova_spice_html5": True,
    "nova_spice_require_secure": False,
    "nova_tag": "{{ openstack_tag }}",
    "openstack_region_name": "RegionOne",
    "openstack_tag": "{{ openstack_release }}-{{ kolla_base_distro }}"
    "-{{ kolla_base_distro_version }}{{ openstack_tag_suffix }}",
    "openstack_tag_suffix": "",
    "use_common_mariadb_user": False,
    "use_preconfigured_databases": False,
}
# What Kayobe writes into globals.yml, besides each kolla_enable_X as enable_X.
FROM_KAYOBE = {
    "docker_namespace": "kolla_docker_namespace",
    "docker_registry": "kolla_docker_registry",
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

_JINJA = nativetypes.NativeEnvironment(undefined=jinja2.StrictUndefined)
_JINJA.filters["bool"] = values.flag


class Kolla:
    def __init__(self, site: Site, problems: list[Problem]) -> None:
        self._site = site
        self._problems = problems
        # Name -> (value, where). Kayobe copies Kolla's inventory with no pass of Jinja.
        self._inventory: dict[str, tuple[Any, str]] = {}
        for pattern in ("all", "all.y*ml", "all/*"):
            for path in site.files(f"kolla/inventory/group_vars/{pattern}"):
                with collecting(problems):
                    self._inventory |= self._noted(
                        path, site.parse(path, site.read(path), yaml.BaseLoader)
                    )
        extra = site.get("kolla_extra_globals") or {}
        self._globals = {name: (value, "kolla_extra_globals") for name, value in extra.items()}
        for path in site.files("kolla/globals.yml"):
            with collecting(problems):
                self._globals |= self._noted(path, site.mapping(path))

    def _noted(self, path: Path, variables: Any) -> dict[str, tuple[Any, str]]:
        return {name: (value, self._site.where(path)) for name, value in (variables or {}).items()}

    def set_by_site(self) -> Iterator[str]:
        yield from self._inventory | self._globals

    def where(self, name: str) -> str:
        return self._find(name)[1]

    def _find(self, name: str) -> tuple[Any, str]:
        if name in self._globals:
            return self._globals[name]
        ours = f"kolla_{name}" if name.startswith("enable_") else FROM_KAYOBE.get(name)
        if ours and (value := self._site.get(ours)) not in (None, ""):
            return value, ours
        return self._inventory.get(name, (DEFAULTS.get(name), "kolla/globals.yml"))

    def _evaluate(self, value: Any) -> Any:
        """Kolla's own pass of Jinja, as far as it can be made with no host and no facts."""
        if isinstance(value, dict):
            return {key: self._evaluate(item) for key, item in value.items()}
        if not (isinstance(value, str) and "{" in value):
            return value
        names = meta.find_undeclared_variables(_JINJA.parse(value))
        known = {name: self._evaluate(self._find(name)[0]) for name in names}
        result = _JINJA.from_string(value).render({k: v for k, v in known.items() if v is not None})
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
