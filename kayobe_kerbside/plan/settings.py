"""The mixin's settings. ``inventory/defaults.yml`` describes each one and holds its default."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_type_hints

import yaml

from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.plan import qemu, viewer
from kayobe_kerbside.problems import Problem, Refused, collecting
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site

PREFIX = "kerbside_"
_inventory = cache(yaml.safe_load)  # Each bad setting asks for the defaults again.

# Each type carries the parser that reads it.
Flag = Annotated[bool, values.flag]
Port = Annotated[int, values.port]
Text = Annotated[str, values.text]
Users = Annotated[list[str], values.listed(values.matching(".{1,255}", "names of users"))]
Networks = Annotated[list[str], values.listed(values.network)]
Group = Annotated[str, values.matching(r".{1,64}", "a name of 1 to 64 characters")]
# These are written into policy rules, SQL and image references.
Name = Annotated[
    str, values.matching(r"[A-Za-z0-9][\w.-]{0,63}", "a name of letters, digits, '.', '_' and '-'")
]
SqlName = Annotated[str, values.matching(r"\w{0,32}", "up to 32 letters, digits and '_'")]
_REFERENCE = r"(?!.*//)[\w.:/@\[\]-]"
Image = Annotated[str, values.matching(f"{_REFERENCE}+", "an image's name, with no scheme")]
Reference = Annotated[
    str, values.matching(f"{_REFERENCE}*", "an image or registry, with no scheme")
]


@dataclass(frozen=True)
class Settings:
    mode: Annotated[str, values.one_of("managed", "external", "kolla")]
    public_url: Text
    api_port: Port
    secure_port: Port
    insecure_port: Port
    metrics_port: Port
    keep_novnc: Annotated[bool | None, values.optional_flag]
    qemu_has_spice: Flag
    qemu_source: Annotated[str, qemu.source]
    keystone_user: Name
    keystone_role: Name
    access_group: Group
    admin_group: Group
    users: Users
    admins: Users
    public_ui: Flag
    client_cidrs: Networks
    rate_limit: Annotated[int, values.number(1, 1_000_000)]
    external_addresses: Networks
    console_ports: Annotated[tuple[int, int], values.ports]
    generate_secrets: Flag
    replace_lost: Flag
    image: Reference
    image_registry: Reference
    base_image: Image
    database_name: SqlName
    database_user: SqlName
    restart: Flag
    drain_seconds: Annotated[int, values.number(0, 86_400)]
    validate_from: Text
    validate_every_hypervisor: Flag
    report_path: Annotated[str, values.matching(".*[^/]", "the path of a file")]
    destroy_data: Flag
    destroy_force: Flag
    canary: Flag
    canary_image: Text
    canary_flavor: Text
    canary_project: Text
    restart_force: Flag
    # With more, a node's one daemon would run out of its 16,384 files.
    max_sessions: Annotated[int, values.number(1, 500)]
    history_days: Annotated[int, values.number(0, 36_500)]
    horizon_button: Flag
    viewer_options: Annotated[dict[str, str], viewer.options]
    require_user: Flag
    drain_force: Flag
    drain_vip: Flag
    firewall: Annotated[str, values.one_of("mixin", "site")]


def defaults(site: Site) -> dict[str, Any]:
    return dict(_inventory((site.mixin / "inventory/defaults.yml").read_bytes())["all"]["vars"])


def read(site: Site, problems: list[Problem]) -> Settings:
    """A bad value counts as its default, so that the rest of the plan can still be checked."""
    parsed = {}
    for name, hint in get_type_hints(Settings, include_extras=True).items():
        [parse] = hint.__metadata__
        with collecting(problems):
            parsed[name] = _parsed(site, PREFIX + name, parse)
        if name not in parsed:
            parsed[name] = parse(_without_jinja(defaults(site)[PREFIX + name]))
    return Settings(**parsed)


def _parsed(site: Site, variable: str, parse: Callable[[Any], Any]) -> Any:
    value = site.get(variable)
    try:
        return parse(value)
    except ValueError as expected:
        shown = "empty" if value in (None, "") else one_line(repr(value), limit=80)
        raise Refused(Problem(f"it is {shown}", variable, f"set it to {expected}")) from None


def _without_jinja(default: Any) -> Any:
    return re.sub(r"\{\{.*\}\}", "", default) if isinstance(default, str) else default
