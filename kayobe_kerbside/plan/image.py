"""Which image Kerbside runs from, and where it comes from."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla

REPOSITORY = "kayobe-kerbside"
BUILD_ARGS, CLIENT_URL = "kerbside_image_build_args", "SPICE_HTML5_URL"
CONTEXT = "ansible/roles/kerbside_image/files"
# Kerbside imports these only for a source of that type. oVirt's is compiled when it is installed.
CLIENTS = {"shakenfist": "shakenfist-client==0.8.3", "ovirt": "ovirt-engine-sdk-python==4.6.3"}


@dataclass(frozen=True)
class Image:
    name: str
    source: str  # "nodes": built on each. "registry": built once and pushed. "site": only pulled.
    build_args: dict[str, str]
    namespace: str  # Where the images that we build are in the site's registry, if it has one.


def plan(site: Site, settings: Settings, kolla: Kolla, source_types: set[str]) -> Image:
    registry = settings.image_registry.rstrip("/")
    namespace = registry and f"{registry}/{kolla.text('docker_namespace')}"
    if settings.image:
        return Image(settings.image, "site", {}, namespace)
    clients = " ".join(CLIENTS[kind] for kind in sorted(source_types & CLIENTS.keys()))
    build_args = {"BASE_IMAGE": settings.base_image, "SOURCE_CLIENTS": clients}
    given = site.get(BUILD_ARGS)
    # An image that was built without spice-html5 is built again once it has a way to it.
    has_a_way = isinstance(given, dict) and CLIENT_URL in given
    tag = _tag(site.mixin / CONTEXT, *build_args.values(), has_a_way)
    name = f"{namespace or 'localhost'}/{REPOSITORY}:{tag}"
    return Image(name, "registry" if registry else "nodes", build_args, namespace)


def problems(site: Site) -> Iterator[Problem]:
    """The build arguments may hold a proxy's password, so they stay out of the plan."""
    if not isinstance(site.get(BUILD_ARGS), dict):
        yield Problem("it is not a mapping", BUILD_ARGS, "write it as {PIP_INDEX_URL: ...}, or {}")


def _tag(context: Path, *inputs: object) -> str:
    """Digests everything that goes into the image, so that the tag never has to move."""
    pins = (context / "requirements.txt").read_text()
    recipe = [(context / name).read_text() for name in ("Containerfile", "add-spice-html5.sh")]
    [version] = re.findall(r"^kerbside==(\S+)", pins, re.MULTILINE)
    digest = hashlib.sha256(repr((pins, recipe, *inputs)).encode())
    return f"{version}-{digest.hexdigest()[:12]}"
