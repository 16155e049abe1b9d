"""The files that can set an option, in the order in which they are merged."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kayobe_kerbside.plan import ini
from kayobe_kerbside.problems import refusing
from kayobe_kerbside.site import ini_template, overrides
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.installed import kolla_ansible
from kayobe_kerbside.site.kolla.variables import DEFAULT
from kayobe_kerbside.site.overrides import CONFIG
from kayobe_kerbside.trace.model import OVERRIDE
from kayobe_kerbside.trace.request import KERBSIDE, NOVA_ROLES

# What Kolla reads beside Nova's overrides, for other programs.
_NOT_NOVAS = re.compile(r"(qemu|libvirtd|auth|sasl|multipath|ceph.*|.*wsgi.*)\.conf|api-paste\.ini")


@dataclass(frozen=True)
class Source:
    layer: str
    where: str
    environment: str
    # Files with the same one reach Kolla as one file, in which a repeated key keeps each value.
    joined_as: str
    settings: list[ini_template.Setting]


def override_names(service: str, host: str) -> list[str]:
    """Lists the files within ``kolla/config``. A later one wins."""
    if service == KERBSIDE:
        return ["kerbside/kerbside.ini", f"kerbside/{host}/kerbside.ini"]
    return overrides.names("nova", service, host, per_host=NOVA_ROLES[service] == "nova-cell")


def for_nova(site: Site, service: str, host: str) -> list[Source]:
    found = [_kollas_template(site, service)]
    joined = site.get("kolla_openstack_custom_config_ini_merge_strategy_default") != "merge_configs"
    with refusing() as problems:
        for piece in overrides.pieces(site, override_names(service, host), problems, ours=True):
            settings = ini_template.settings(piece.path or Path(piece.name), piece.text)
            environment = environment_of(site, piece.path) if piece.path else ""
            joined_as = piece.name if joined else piece.where
            found.append(Source(OVERRIDE, piece.where, environment, joined_as, settings))
    return found


def last_generated(site: Site, service: str, host: str) -> list[Source]:
    """The overrides as Kayobe last handed them to Kolla, on this control host."""
    found = [_kollas_template(site, service)]
    for name in override_names(service, host):
        if (path := Path(site.get("kolla_node_custom_config_path"), name)).is_file():
            settings = ini_template.settings(path, path.read_text(errors="replace"))
            found.append(Source(OVERRIDE, "", "", str(path), settings))
    return found


def for_kerbside(site: Site, host: str) -> list[Source]:
    """Finds Kerbside's, unrendered, since their Jinja holds secrets."""
    ours = site.mixin / ini.FOLDER / "kerbside.ini"
    theirs = (
        path for name in override_names(KERBSIDE, host) for path in site.files(f"{CONFIG}/{name}")
    )
    return [
        _source(site, path, site.read(path), str(path), DEFAULT if path == ours else OVERRIDE)
        for path in (ours, *theirs)
    ]


def ignored(site: Site, service: str) -> Iterator[Source]:
    """Files that look meant for the service, at a path that is read for no service and no host."""
    word, services = (KERBSIDE, [KERBSIDE]) if service == KERBSIDE else ("nova", list(NOVA_ROLES))
    hosts = set(site.members("overcloud"))
    for path in site.files("kolla/**/*"):
        name = path.relative_to(_layer(site, path)).as_posix().removeprefix(f"{CONFIG}/")
        host = path.parent.name if path.parent.name in hosts else ""
        numberless = re.sub(r"(?<=nova-compute-ironic)-\w+", "", name)
        if (
            word in name.lower()
            and {".conf", ".ini", ".cfg"} & set(path.suffixes)
            and not _NOT_NOVAS.fullmatch(path.name)
            and not any(numberless in override_names(other, host) for other in services)
        ):
            yield _source(site, path, site.read(path), "")


def environment_of(site: Site, path: Path) -> str:
    layer = _layer(site, path)
    return "base" if layer == site.base else layer.name


def _layer(site: Site, path: Path) -> Path:
    return next(layer for layer in reversed(site.layers) if path.is_relative_to(layer))


def _kollas_template(site: Site, service: str) -> Source:
    path = kolla_ansible(site) / "roles" / NOVA_ROLES[service] / "templates/nova.conf.j2"
    where = f"Kolla's roles/{NOVA_ROLES[service]}/templates"
    return Source(DEFAULT, where, "", str(path), ini_template.settings(path, path.read_text()))


def _source(site: Site, path: Path, text: str, joined_as: str, layer: str = OVERRIDE) -> Source:
    settings = ini_template.settings(path, text)
    return Source(layer, site.where(path), environment_of(site, path), joined_as, settings)
