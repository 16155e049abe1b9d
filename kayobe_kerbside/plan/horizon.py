"""The action "Open desktop" in Horizon: where it runs, and how it reaches Kerbside."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import kayobe_kerbside
from kayobe_kerbside.plan.door import Door
from kayobe_kerbside.plan.hosts import Host, HostGroups
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla

FILE = "_9998-kolla-settings.py"
# What Horizon runs. Kolla restarts it for any change to these, so no more is sent.
_MODULES = (
    "horizon/[a-z]*.py",
    *map(
        "common/{}.py".format,
        ("handout", "scrub", "session_facts", "sessions", "sockets", "tls", "vv", "web"),
    ),
)


@dataclass(frozen=True)
class Button:
    hosts: list[str] = field(default_factory=list)  # None, where there is to be no button.
    scheme: str = ""
    port: int = 0  # Horizon's, on each of them.
    door: dict[str, str | list[str]] = field(default_factory=dict)  # Its setting KERBSIDE_DOOR.


def plan(kolla: Kolla, door: Door, groups: HostGroups, known: dict[str, Host]) -> Button:
    if not (dashboards := groups.dashboards):
        return Button()
    there = kolla.on(dashboards, role="horizon")
    setting: dict[str, str | list[str]] = {
        "public": door.url,
        "inside": door.inside or door.url,
        "hosts": [known[host].address for host in dashboards],
        "console_tab": "" if groups.ways_round else "ours",
    }
    stamp = hashlib.sha256(repr((setting, sources())).encode()).hexdigest()[:12]
    scheme = "https" if there.flag("horizon_enable_tls_backend") else "http"
    return Button(
        dashboards, scheme, there.number("horizon_listen_port"), setting | {"stamp": stamp}
    )


@cache
def sources() -> dict[str, str]:
    package = Path(kayobe_kerbside.__file__).parent
    paths = sorted(path for pattern in _MODULES for path in package.glob(pattern))
    return {f"{path.parent.name}.{path.stem}": path.read_text() for path in paths}


def warnings(site: Site, settings: Settings, kolla: Kolla, button: Button) -> Iterator[Problem]:
    if kolla.flag("enable_skyline") and not settings.keep_novnc:
        what = "Skyline asks Nova for a VNC console alone, so with SPICE alone it has none"
        fix = "set kerbside_keep_novnc: true, or have its users run openstack console open"
        yield Problem(what, kolla.where("enable_skyline"), fix)
    shared = site.files(f"kolla/config/horizon/{FILE}")
    own = (
        path for host in button.hosts for path in site.files(f"kolla/config/horizon/{host}/{FILE}")
    )
    for path in (*filter(site.beats_ours, shared), *own) if button.hosts else ():
        what = "it takes the place of the mixin's file, so Horizon gets no action Open desktop"
        fix = "move its changes to _9999-custom-settings.py, or set kerbside_horizon_button: false"
        yield Problem(what, site.where(path), fix)
