"""The ports and public names that Kolla's enabled services have, by Kolla's own variables."""

from collections.abc import Iterator
from typing import NamedTuple

from kayobe_kerbside.site import values
from kayobe_kerbside.site.kolla.model import Kolla

FRONT_END = "haproxy_single_external_frontend_public_port"
# A variable's first words name its service's switch, apart from these.
_SWITCHES = {"database": "mariadb", "iscsi": "iscsid", "ovsdb": "openvswitch"}
# Kolla's groups tell where the others run.
_ON_HYPERVISORS = ("nova_ssh_", "nova_libvirt_", "ovsdb_")


class Owner(NamedTuple):
    service: str
    variable: str = ""
    on_hypervisors: bool = True

    def __str__(self) -> str:
        return f"{self.service} ({self.variable})" if self.variable else self.service


SSH = Owner("SSH")
_NOT_KOLLAS = {
    22: SSH,
    **dict.fromkeys((3300, 6789, 6800), Owner("Ceph")),
    **dict.fromkeys((16509, 16514), Owner("libvirt")),
}
_OVN_RAFT = (6643, 6644)  # Kolla has no variable for them.


def ports(kolla: Kolla) -> dict[int, Owner]:
    kolla, found = kolla.on(role="nova-cell"), dict(_NOT_KOLLAS)
    hypervisors = set(kolla.members("compute"))
    if kolla.maybe("enable_ovn", values.is_on):
        found |= dict.fromkeys(_OVN_RAFT, Owner("OVN", on_hypervisors=False))
    for name, service in _of_enabled_services(kolla, "_port"):
        if name == FRONT_END and not kolla.flag("haproxy_single_external_frontend"):
            continue
        groups = (prefix.replace("_", "-") for prefix in _prefixes(name))
        group = next((group for group in groups if group in kolla.groups), "")
        is_there = name.startswith(_ON_HYPERVISORS) or not hypervisors.isdisjoint(
            kolla.members(group)
        )
        # An unknown one is a relay's, which depends on the host. The precheck sees what listens.
        for value in kolla.each(name).values():
            if isinstance(value, str | int) and str(value).isdecimal():
                found.setdefault(int(value), Owner(service, name, is_there))
    return found


def owner_of_name(kolla: Kolla, ours: str) -> Owner | None:
    """Finds whose requests the single front end would send to us. It matches any run of labels."""
    for name, service in _of_enabled_services(kolla, "_fqdn"):
        theirs = "" if "internal" in name else (kolla.maybe(name, values.text) or "").lower()
        if f".{ours}." in f".{theirs}.":
            return Owner(service, name)
    return None


def _of_enabled_services(kolla: Kolla, ending: str) -> Iterator[tuple[str, str]]:
    """Each variable, and its service. The shortest, which the others are made of, come first."""
    known = kolla.names()
    for name in sorted((n for n in known if n.endswith(ending)), key=lambda n: (len(n), n)):
        services = (_SWITCHES.get(prefix, prefix) for prefix in _prefixes(name))
        service = next((each for each in services if f"enable_{each}" in known), "kerbside")
        # The patched role's ports are ours. A switch that only Kolla can read may be on.
        if service != "kerbside" and kolla.maybe(f"enable_{service}", values.is_on) is not False:
            yield name, service.replace("_", " ").capitalize()


def _prefixes(name: str) -> list[str]:
    words = name.split("_")
    return ["_".join(words[:length]) for length in range(len(words) - 1, 0, -1)]
