"""In the mode kolla the patched role deploys Kerbside, so its variables say where Kerbside is."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from kayobe_kerbside.common.sockets import in_url
from kayobe_kerbside.plan import settings
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla
from kayobe_kerbside.site.kolla.variables import DEFAULT, layer

URL = "kerbside_spice_direct_proxy_base_url"
# The mixin's setting -> the role's variable.
PORTS = {
    "api_port": "kerbside_api_port",
    "secure_port": "kerbside_vdi_secure_port",
    "insecure_port": "kerbside_vdi_insecure_port",
    "metrics_port": "kerbside_prometheus_port",
}
NAMES = PORTS | {"keystone_user": "kerbside_keystone_user", "public_url": URL}
PUBLIC_PORT = "kerbside_api_public_port"
ACCESS_GROUP = "kerbside"
ROLE = "kerbside"
# The patch is no release of Kolla's, so a control host may plan for it before it is installed.
_PATCH = {
    "kerbside_api_port": "{{ kerbside_port }}",
    PUBLIC_PORT: "{{ haproxy_single_external_frontend_public_port"
    " if haproxy_single_external_frontend | bool else kerbside_api_port }}",
    "kerbside_external_fqdn": "{{ kolla_external_fqdn }}",
    "kerbside_keystone_user": "kerbside",
    "kerbside_port": 13002,
    "kerbside_prometheus_port": 13003,
    "kerbside_vdi_insecure_port": 5899,
    "kerbside_vdi_secure_port": 5898,
}


def in_role(kolla: Kolla) -> Kolla:
    return kolla.on(role=ROLE).assuming(layer(_PATCH, DEFAULT, "the patched role"))


def warnings(chosen: settings.Settings, kolla: Kolla) -> Iterator[Problem]:
    if chosen.mode == "kolla" and not (kolla.layers.top / "roles" / ROLE).is_dir():
        what = (
            "it has no role kerbside, so the ports and names are those that the patch would bring"
        )
        yield Problem(what, str(kolla.layers.top), "install the patched Kolla-Ansible")


def follow(
    site: Site, chosen: settings.Settings, kolla: Kolla, problems: list[Problem]
) -> settings.Settings:
    """The settings as the role deploys them. One that says otherwise is a problem."""
    if chosen.mode != "kolla":
        return chosen
    kolla = in_role(kolla)
    deployed: dict[str, Any] = {name: kolla.number(theirs) for name, theirs in PORTS.items()} | {
        "keystone_user": kolla.text(NAMES["keystone_user"]),
        "public_url": _url(kolla).removesuffix("/nova-console.vv"),
        "access_group": ACCESS_GROUP,
    }
    defaults = settings.defaults(site)
    for name, value in deployed.items():
        ours = settings.PREFIX + name
        said = getattr(chosen, name)
        if name == "public_url":
            said = said.rstrip("/").removesuffix("/nova-console.vv")
        if said not in (value, defaults[ours]):
            instead = f", and set {NAMES[name]} in kolla/globals.yml" if name in NAMES else ""
            what = f"the patched role doesn't read it, and deploys {value}"
            problems.append(Problem(what, ours, f"remove it{instead}"))
    return replace(chosen, **deployed)


def spice_host(kolla: Kolla) -> str:
    """The role writes Keystone's public name into console files, whatever the URL's name is."""
    return kolla.text("keystone_external_fqdn").lower()


def port_variable(setting: str) -> str:
    """The role's variable for the port that one of the mixin's settings stands for."""
    return (PORTS | {"public_url": PUBLIC_PORT})[setting.removeprefix(settings.PREFIX)]


def _url(kolla: Kolla) -> str:
    if URL in kolla.set_by_site():
        return kolla.text(URL)
    host = in_url(kolla.text("kerbside_external_fqdn"))
    return f"https://{host}:{kolla.number(PUBLIC_PORT)}".removesuffix(":443")
