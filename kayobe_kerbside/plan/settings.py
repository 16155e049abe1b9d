"""The mixin's settings. ``inventory/defaults.yml`` describes each one and holds its default."""

from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

import yaml

from kayobe_kerbside.plan import values
from kayobe_kerbside.plan.site import Site
from kayobe_kerbside.problems import Problem

PREFIX = "kerbside_"


def _mode(value: Any) -> str:
    return values.matching("managed|external|kolla", "managed, external or kolla")(
        values.text(value).lower()
    )


Flag = Annotated[bool, values.flag]
Port = Annotated[int, values.port]
Text = Annotated[str, values.text]
Users = Annotated[list[str], values.listed(values.matching(".{1,255}", "names of users"))]
Networks = Annotated[list[str], values.listed(values.network)]
# These are written into policy rules, SQL and image references.
Name = Annotated[
    str, values.matching(r"[A-Za-z0-9][\w.-]{0,63}", "a name of letters, digits, '.', '_' and '-'")
]
SqlName = Annotated[str, values.matching(r"[A-Za-z0-9_]{0,32}", "up to 32 letters, digits and '_'")]
Group = Annotated[str, values.matching(r".{1,64}", "a name of 1 to 64 characters")]
Reference = Annotated[
    str, values.matching(r"(?!.*//)[\w.:/@\[\]-]*", "an image or registry, with no scheme")
]


@dataclass(frozen=True)
class Settings:
    mode: Annotated[str, _mode]
    public_url: Text
    api_port: Port
    secure_port: Port
    insecure_port: Port
    metrics_port: Port
    keep_novnc: Annotated[bool | None, values.optional_flag]
    qemu_has_spice: Flag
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
    base_image: Reference
    database_name: SqlName
    database_user: SqlName
    restart: Flag
    drain_seconds: Annotated[int, values.number(0, 86_400)]
    validate_from: Text
    validate_every_hypervisor: Flag
    report_path: Text
    destroy_data: Flag
    destroy_force: Flag


def defaults(site: Site) -> dict[str, Any]:
    inventory = yaml.safe_load((site.mixin / "inventory/defaults.yml").read_bytes())
    return dict(inventory["all"]["vars"])


def read(site: Site, problems: list[Problem]) -> Settings:
    """A bad value counts as its default, so that the rest of the plan can still be checked."""
    parsed = {}
    for name, hint in get_type_hints(Settings, include_extras=True).items():
        [parse] = hint.__metadata__
        value = site.get(PREFIX + name)
        try:
            parsed[name] = parse(value)
        except ValueError as expected:
            problems.append(Problem(f"it is {value!r:.80}", PREFIX + name, f"set it to {expected}"))
            default = defaults(site)[PREFIX + name]
            parsed[name] = parse("" if "{{" in str(default) else default)
    return Settings(**parsed)
