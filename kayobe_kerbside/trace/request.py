"""Which option to trace, in which service, and where that service keeps its config."""

import re
from dataclasses import dataclass

from kayobe_kerbside.agent.option import Place
from kayobe_kerbside.common.ini import section_name
from kayobe_kerbside.plan import ini
from kayobe_kerbside.problems import Problem, Refused, nearest

KERBSIDE = "kerbside"
# Service -> Kolla's role. The first that the host has is the default.
NOVA_ROLES = {
    "nova-compute": "nova-cell",
    "nova-api": "nova",
    "nova-conductor": "nova-cell",
    "nova-scheduler": "nova",
    "nova-metadata": "nova",
    "nova-super-conductor": "nova",
    "nova-compute-ironic": "nova-cell",
    "nova-novncproxy": "nova-cell",
    "nova-serialproxy": "nova-cell",
    "nova-spicehtml5proxy": "nova-cell",
}
_OPTION = re.compile(r"(?:\[([\w.:-]+)\][ .]*|([\w.:-]+)\.)?(\w[\w-]*)")


@dataclass(frozen=True)
class Request:
    host: str
    service: str  # Empty for whichever of Nova's the host has.
    section: str  # Empty for whichever section has the name.
    name: str

    @classmethod
    def parse(cls, option: str, host: str, service: str = "") -> "Request":
        problems = []
        service = service.replace("_", "-")
        if service not in ("", KERBSIDE, *NOVA_ROLES):
            fix = f"did you mean {nearest(service, [KERBSIDE, *NOVA_ROLES])}? See --help"
            problems.append(Problem("it is not one of Nova's, or kerbside", "--service", fix))
        if not re.fullmatch(r"\w[\w.-]*", host):
            problems.append(
                Problem("it is not one host", "--host", "give its name in the inventory")
            )
        if not (match := _OPTION.fullmatch(option.strip())):
            fix = "write section.option, [section]option or a bare name, with no value"
            raise Refused(Problem("it is not an option's name", "OPTION", fix), *problems)
        section, name = section_name(match[1] or match[2] or ""), match[3]
        if KERBSIDE in (service, section) or (
            not (service or section) and name.lower() in ini.KEYS
        ):
            if {service, section} - {"", KERBSIDE}:
                what = "[kerbside] is Kerbside's only section, and none of Nova's"
                problems.append(Problem(what, "OPTION", "leave out the section or --service"))
            service, section, name = KERBSIDE, KERBSIDE, name.lower()
            if name not in ini.KEYS:
                fix = f"did you mean {nearest(name, ini.KEYS)}? Trace that"
                problems.append(Problem(f"Kerbside doesn't know the key {name}", "OPTION", fix))
        if problems:
            raise Refused(*problems)
        return cls(host, service, section, name)

    def places(self, folder: str) -> dict[str, Place]:
        """Lists each possible service's files. ``folder`` is Kolla's, on the host."""
        if self.service == KERBSIDE:
            generated, inside = (f"{top}/kerbside/kerbside.ini" for top in (folder, "/etc"))
            return {KERBSIDE: Place(generated=generated, container="kerbside_api", inside=inside)}
        return {
            service: Place(
                generated=f"{folder}/{service}/nova.conf",
                container=service.replace("-", "_"),
                inside="/etc/nova/nova.conf",
            )
            for service in ([self.service] if self.service else NOVA_ROLES)
        }
