"""The files that can set an option, in the order in which they are merged."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kayobe_kerbside.plan import ini
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site import ini_template
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.trace.model import DEFAULT, OVERRIDE
from kayobe_kerbside.trace.request import KERBSIDE, NOVA_ROLES

CONFIG = "kolla/config"
KAYOBES_OWN = {"global.conf": "kolla_extra_global", "nova.conf": "kolla_extra_nova"}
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


def kolla_ansible(site: Site) -> Path:
    folder = Path(site.get("kolla_ansible_venv"), "share/kolla-ansible/ansible")
    if not folder.is_dir():
        fix = "source the site's kayobe-env, or run kayobe control host bootstrap"
        raise Refused(Problem("Kolla-Ansible is not installed there", str(folder), fix))
    return folder


def override_names(service: str, host: str) -> list[str]:
    """Within ``kolla/config``. A later one wins."""
    if service == KERBSIDE:
        return ["kerbside/kerbside.ini", f"kerbside/{host}/kerbside.ini"]
    names = ["global.conf", "nova.conf", f"nova/{service}.conf", f"nova/{host}/nova.conf"]
    return [*names, f"nova/{host}/{service}.conf"] if NOVA_ROLES[service] == "nova-cell" else names


def for_nova(site: Site, service: str, host: str) -> list[Source]:
    found = [_kollas_template(site, service)]
    joined = site.get("kolla_openstack_custom_config_ini_merge_strategy_default") in (
        None,
        "concat",
    )
    for name in override_names(service, host):
        if name in KAYOBES_OWN and (text := site.get(KAYOBES_OWN[name])):
            settings = ini_template.settings(Path(name), text)
            found.append(Source(OVERRIDE, KAYOBES_OWN[name], "", name if joined else "", settings))
        for path in (layer / CONFIG / name for layer in site.layers):
            if path.is_file():
                found.append(
                    _source(site, path, site.first_pass(path), name if joined else str(path))
                )
    return found


def last_generated(site: Site, service: str, host: str) -> list[Source]:
    """The overrides as Kayobe last handed them to Kolla, on this control host."""
    paths = (
        Path(site.get("kolla_node_custom_config_path"), name)
        for name in override_names(service, host)
    )
    return [
        _kollas_template(site, service),
        *(
            Source(
                OVERRIDE,
                "",
                "",
                str(path),
                ini_template.settings(path, path.read_text(errors="replace")),
            )
            for path in paths
            if path.is_file()
        ),
    ]


def for_kerbside(site: Site, host: str) -> list[Source]:
    """Unrendered, since their Jinja holds secrets."""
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
