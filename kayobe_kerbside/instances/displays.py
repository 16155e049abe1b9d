"""Which hosts and guests have SPICE, as validation last saw them.

Nova's API tells only by handing out a console, one instance at a time.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kayobe_kerbside.common import files
from kayobe_kerbside.plan import nova
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.run.facts import FactsByHost, own_name, reached
from kayobe_kerbside.site import values

FILE = "displays.json"


@dataclass(frozen=True)
class Sighting:
    time: float
    spice: bool  # A guest that starts on this host gets it.
    guests: dict[str, bool]  # Whether each one that was running had it.


def load(path: Path) -> dict[str, Sighting]:
    """Reads what was recorded, by the name that each nova-compute gives itself."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Sighting])
    except FileNotFoundError:
        return {}
    except (OSError, msgspec.DecodeError) as error:
        fix = "run this as the user who runs Kayobe; if it is damaged, validation writes it anew"
        raise Refused(Problem(f"it can't be read: {error}", str(path), fix)) from None


def without_spice(sightings: dict[str, Sighting]) -> list[str]:
    """The hosts that lack it, in a cloud where others have it."""
    lacking = sorted(name for name, seen in sightings.items() if not seen.spice)
    return lacking if len(lacking) < len(sightings) else []


def record(path: Path, facts: FactsByHost) -> None:
    """A host that wasn't seen, as under ``--limit``, keeps its last sighting."""
    try:
        sightings = load(path)
    except Refused:
        sightings = {}
    for host in reached(facts, list(facts)):
        survey = facts[host]["survey"]
        if (running := survey["nova"]["nova-compute"]["running"]) is not None:
            spice = values.is_on(running.get(nova.ENABLED, "")) and survey["qemu"] is not False
            time = survey["time"] - facts[host]["skew"]
            sightings[own_name(survey)] = Sighting(time, spice, survey["guests"])
    # What Ansible hands back is of its own subclasses, which msgspec turns down.
    plain = {name: vars(sighting) for name, sighting in sightings.items()}
    files.replace(path, json.dumps(plain), 0o640)
