"""The files from which a host derives a ``nova-libvirt`` whose QEMU has SPICE."""

import hashlib
import re
from importlib.resources import files
from shlex import quote

from kayobe_kerbside.agent.derive import MOUNT, SCRIPT
from kayobe_kerbside.plan import qemu
from kayobe_kerbside.plan.image import BUILD_ARGS
from kayobe_kerbside.plan.ini import FOLDER
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.store import Store

SITES = f"{FOLDER}/qemu"
MIRRORS, KEY = (".repo", ".sources", ".list"), ".asc"
# All that an RPM source may give. What these depend on comes from the image's own repositories.
PACKAGES = "qemu-* spice-* libcacard* usbredir* seabios* seavgabios* virglrenderer*"
PROXIES = ("http_proxy", "https_proxy", "no_proxy")

_UNCHECKED = re.compile(r"^[^#\n]*\b(trusted|allow-insecure)\s*[:=]\s*(?!\s|no|false)", re.I | re.M)
_REPOSITORY = """\
[kerbside-qemu]
name=QEMU with SPICE
baseurl={url}
gpgcheck=1
gpgkey={keys}
priority=1
includepkgs={packages}
skip_if_unavailable=False
"""


def script() -> str:
    return (files(__package__) / SCRIPT).read_text()


def digest(source: str) -> str:
    """Names what is done to the base. A new mirror, key or proxy leaves an image as good."""
    return hashlib.sha256(f"{source}\n{PACKAGES}\n{script()}".encode()).hexdigest()


def contents(site: Site, store: Store, source: str) -> dict[str, str]:
    """Gathers the files, which may hold a mirror's or a proxy's password."""
    theirs = _sites_own(site, store)
    variables = {"SOURCE": source, "PACKAGES": PACKAGES} | _proxies(site)
    ours = {
        SCRIPT: script(),
        "environment": "".join(f"export {name}={quote(variables[name])}\n" for name in variables),
        "ca.pem": store.site_authorities(),
    }
    if source != qemu.DISTRIBUTION:
        url, key_url = qemu.repository(source)
        keys = " ".join(f"file://{MOUNT}/{name}" for name in theirs if name.endswith(KEY))
        text = _REPOSITORY.format(url=url, keys=keys or key_url, packages=PACKAGES)
        ours["source/kerbside-qemu.repo"] = text
    return theirs | ours


def _proxies(site: Site) -> dict[str, str]:
    """Takes those of the build's arguments, or else the ones that Kayobe gives its hosts."""
    given = {str(name).lower(): value for name, value in site.get(BUILD_ARGS).items()}
    found = {name: given.get(name, site.get(name)) for name in PROXIES}
    return {name: ",".join(values.listed(str)(value)) for name, value in found.items() if value}


def _sites_own(site: Site, store: Store) -> dict[str, str]:
    found = {}
    for path in site.files(f"{SITES}/[!.]*"):
        where, text = site.where(path), store.read(path)
        if path.suffix not in (*MIRRORS, KEY) or not re.fullmatch(r"[\w.-]+", path.name, re.ASCII):
            fix = f"name it with letters and digits, and end it in one of {', '.join(MIRRORS)}"
            raise Refused(Problem("the mixin reads no such file", where, f"{fix} or {KEY}"))
        if _UNCHECKED.search(text):
            what = "it turns the check of signatures off"
            raise Refused(Problem(what, where, "take that out, and give the mirror's key"))
        found[path.name if path.suffix == KEY else f"mirrors/{path.name}"] = text
    return found
