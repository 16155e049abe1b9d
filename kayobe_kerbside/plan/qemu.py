"""Where a QEMU with SPICE comes from, for a ``nova-libvirt`` image that lacks one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site import values
from kayobe_kerbside.site.kolla.model import Kolla

SETTING = "kerbside_qemu_source"
DISTRIBUTION = "distribution"
# The mixin's kolla/globals.yml gives Kolla this name, with the tag of the site's image.
LOCAL_NAME = "localhost/kerbside/nova-libvirt"
REPOSITORY = "nova-libvirt-kerbside"  # In the site's registry.
FULL_NAME = "nova_libvirt_image_full"


class Repository(NamedTuple):
    url: str
    key_url: str


_ALMALINUX = "https://repo.almalinux.org/almalinux"
_LIGENIX = "https://download.copr.fedorainfracloud.org/results/ligenix/enterprise-qemu-spice"
NAMED = {
    "almalinux": Repository(
        f"{_ALMALINUX}/$releasever/AppStream/$basearch/os/",
        f"{_ALMALINUX}/RPM-GPG-KEY-AlmaLinux-$releasever",
    ),
    "ligenix": Repository(f"{_LIGENIX}/epel-$releasever-$basearch/", f"{_LIGENIX}/pubkey.gpg"),
}
# A part of the image's tag -> the source that suits it. AlmaLinux has SPICE only from 10.
_SUITED = {"rocky-9": "ligenix", "debian": DISTRIBUTION, "ubuntu": DISTRIBUTION}
_url = values.matching(
    r"https?://[\w.:\[\]-]+(/[\w.~%$+:/-]*)?",
    "almalinux, ligenix, distribution, or the URL of an RPM repository, with no login in it",
)


def source(value: Any) -> str:
    """Parses the setting."""
    word = values.text(value).lower()
    return word if word in ("", DISTRIBUTION, *NAMED) else _url(value)


def repository(chosen: str) -> Repository:
    """Finds an RPM source. A key that came over plain HTTP would prove nothing, so none does."""
    beside = f"{chosen.rstrip('/')}/repodata/repomd.xml.key"
    return NAMED.get(chosen) or Repository(chosen, beside if chosen.startswith("https:") else "")


def suited_to(image: str, distro: str) -> str:
    """Recommends a source for the image."""
    tag = image.rpartition("/")[2]
    otherwise = _SUITED.get(distro, "almalinux")
    by_tag = (*_SUITED.items(), ("rocky", "almalinux"))
    return next((name for part, name in by_tag if part in tag), otherwise)


def problems(chosen: str, hypervisors: Kolla, image: str) -> Iterator[Problem]:
    if not chosen:
        return
    if not hypervisors.flag("enable_nova_libvirt_container"):
        what = "it changes the image nova-libvirt, and this cloud runs libvirt on its hosts"
        yield Problem(what, SETTING, "leave it unset, and install a QEMU with SPICE on the hosts")
    elif own := hypervisors.sites_own(FULL_NAME):
        what = f"it sets {FULL_NAME}, as {SETTING} has to"
        yield Problem(what, own[1], "set nova_libvirt_image and nova_libvirt_tag in its place")
    elif ":" not in image.rpartition("/")[2]:
        what = "only Kolla can work out the name of the image that it is to start from"
        fix = "give nova_libvirt_image and nova_libvirt_tag plain values in kolla/globals.yml"
        yield Problem(what, SETTING, fix)
    elif chosen == "almalinux" and "rocky-9" in image.rpartition(":")[2]:
        yield Problem("the QEMU of AlmaLinux 9 has no SPICE", SETTING, "set it to ligenix")
