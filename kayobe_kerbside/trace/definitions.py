"""The model's layers for one host, with what only a trace may know: secrets, and the last run."""

from pathlib import Path

import yaml

from kayobe_kerbside.problems import refusing
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.layers import Layers
from kayobe_kerbside.site.kolla.variables import DEFAULT, GLOBALS, PASSWORDS, Layer, layer
from kayobe_kerbside.site.store import CUSTOM
from kayobe_kerbside.trace.lines import UNKNOWN
from kayobe_kerbside.trace.request import NOVA_ROLES


def below_globals(site: Site, service: str, host: str, address: str) -> list[Layer]:
    own = {"service_name": service, "api_interface_address": address or UNKNOWN}
    with refusing() as problems:
        layers = Layers(site, problems).below_globals(host, NOVA_ROLES[service])
    return [*layers, layer(own, DEFAULT, "this host")]


def site_globals(site: Site) -> list[Layer]:
    with refusing() as problems:
        return Layers(site, problems).globals


def last_generated_globals(site: Site) -> Layer | None:
    path = Path(site.get("kolla_config_path"), "globals.yml")
    return layer(yaml.safe_load(path.read_bytes()) or {}, GLOBALS, "") if path.is_file() else None


def passwords(site: Site) -> Layer:
    path = site.environment / "kolla/passwords.yml"
    stored = site.parse(path, site.read(path)) if path.is_file() else None
    return {
        **layer(stored or {}, PASSWORDS, site.where(path)),
        **layer(site.get(CUSTOM) or {}, PASSWORDS, CUSTOM),
    }
