"""The parts of Kolla's cloud that Kerbside leans on: Keystone, MariaDB and QEMU."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import mode
from typing import Any

from kayobe_kerbside.plan.settings import PREFIX, Settings, defaults
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla

OLDEST, NEWEST = "2025.1", "2026.2"
NAMED_RELEASES = ("train", "ussuri", "victoria", "wallaby", "xena", "yoga", "zed")
FIRST_REGION = "RegionOne"
SPICE_TLS = "nova_spice_require_secure"
MERGING = "kolla_openstack_custom_config_environment_merging_enabled"
COMMON_ROLES = ("reader", "member", "_member_", "manager", "service")
# A deploy would change the password of an account with one of these names, and a destroy delete it.
SERVICES = (
    "aodh", "barbican", "blazar", "ceilometer", "cinder", "cloudkitty", "designate", "glance",
    "gnocchi", "grafana", "heat", "horizon", "ironic", "keystone", "magnum", "manila", "masakari",
    "neutron", "nova", "octavia", "placement", "skyline", "trove", "watcher",
)  # fmt: skip
IN_MARIADB = (
    *SERVICES, "nova_api", "nova_cell0", "backup", "haproxy", "monitor", "mysql", "sys",
    "information_schema", "performance_schema",
)  # fmt: skip


@dataclass(frozen=True)
class Cloud:
    release: str
    keystone_internal: str
    keystone_public: str
    interface: str  # Which of the two the control host uses.
    region: str
    admin_user: str
    admin_project: str
    internal_tls: bool
    backend_tls: bool
    spice_tls: bool
    config_directory: str  # Kolla's, on each host.
    libvirt_in_container: bool
    # Either is empty where only Kolla can work it out.
    libvirt_image: str  # The site's own, also where we derive another from it.
    image_distro: str
    shares_keystone: bool = False  # Another region, or nobody's Kolla, deploys it.
    odd_libvirt_images: dict[str, str] = field(default_factory=dict)  # By hypervisor.

    def on(self, host: str) -> "Cloud":
        return replace(self, libvirt_image=self.odd_libvirt_images.get(host, self.libvirt_image))

    @property
    def keystone_url(self) -> str:
        return self.keystone_public if self.interface == "public" else self.keystone_internal

    @property
    def libvirt_image_is_whole(self) -> bool:
        """With no tag an engine would take "latest", which is not what Kolla will run."""
        return ":" in self.libvirt_image.rpartition("/")[2]


@dataclass(frozen=True)
class Database:
    host: str
    port: int
    name: str
    user: str
    root_user: str  # Empty for a preconfigured database.
    tls: bool
    proxysql: bool
    hostgroup: int


def plan(site: Site, kolla: Kolla, with_spice: Sequence[str] = (), derives: bool = False) -> Cloud:
    def keystone(interface: str) -> str:
        return kolla.text(f"keystone_{interface}_url").rstrip("/").removesuffix("/v3") + "/v3"

    hypervisors = on_hypervisors(kolla, with_spice)
    images = _libvirt_images(hypervisors, derives)
    usual = mode(images.values())
    return Cloud(
        release=values.text(site.get("openstack_release")),
        keystone_internal=keystone("internal"),
        keystone_public=keystone("public"),
        interface="public" if site.get("openstack_interface") == "public" else "internal",
        region=kolla.text("openstack_region_name"),
        admin_user=kolla.text("keystone_admin_user"),
        admin_project=kolla.text("keystone_admin_project"),
        internal_tls=kolla.flag("kolla_enable_tls_internal"),
        backend_tls=kolla.flag("kolla_enable_tls_backend"),
        spice_tls=hypervisors.has(SPICE_TLS) and hypervisors.flag(SPICE_TLS),
        config_directory=kolla.text("node_config_directory"),
        libvirt_in_container=hypervisors.flag("enable_nova_libvirt_container"),
        libvirt_image=usual,
        image_distro=hypervisors.maybe("kolla_base_distro", values.text) or "",
        shares_keystone=not kolla.flag("enable_keystone"),
        odd_libvirt_images={host: image for host, image in images.items() if image != usual},
    )


def on_hypervisors(kolla: Kolla, hosts: Sequence[str] = ()) -> Kolla:
    return kolla.on(hosts or kolla.members("compute"), role="nova-cell")


def named_for_region(site: Site, chosen: Settings, cloud: Cloud) -> Settings:
    """Regions that share a Keystone would otherwise reset each other's password and members."""
    if chosen.mode == "kolla" or not cloud.shares_keystone or cloud.region == FIRST_REGION:
        return chosen
    region, usual = re.sub(r"[^a-z0-9_.-]", "-", cloud.region.lower())[:48], defaults(site)
    names: dict[str, Any] = {
        name: f"{value}-{region}"
        for name in ("keystone_user", "access_group", "admin_group")
        if (value := getattr(chosen, name)) == usual[PREFIX + name]
    }
    return replace(chosen, **names)


def _libvirt_images(kolla: Kolla, derives: bool) -> dict[str, str]:
    """Names each host's image, with no tag where Kolla works the tag out from the host's facts."""
    bare, tagged = kolla.each("nova_libvirt_image"), kolla.each("nova_libvirt_image_full")
    if derives:  # The mixin has taken the full name over.
        pairs = ((host, (bare[host], tag)) for host, tag in kolla.each("nova_libvirt_tag").items())
        tagged = {host: _joined(*parts) for host, parts in pairs}
    return {
        host: next((name.strip() for name in (full, bare[host]) if isinstance(name, str)), "")
        for host, full in tagged.items()
    }


def _joined(name: object, tag: object) -> str | None:
    return f"{name}:{tag}" if isinstance(name, str) and isinstance(tag, str | int | float) else None


def database(settings: Settings, kolla: Kolla) -> Database:
    preconfigured = kolla.flag("use_preconfigured_databases")
    common = preconfigured and kolla.flag("use_common_mariadb_user")
    proxysql = kolla.flag("enable_proxysql") and kolla.flag("enable_mariadb")
    shard = kolla.number("mariadb_default_database_shard_id")
    if preconfigured:
        root_user = ""
    elif proxysql:
        root_user = f"{kolla.text('mariadb_shard_root_user_prefix')}{shard}"
    else:
        root_user = kolla.text("database_user")
    return Database(
        host=kolla.text("database_address"),
        port=kolla.number("database_port"),
        name=settings.database_name or "kerbside",
        user=settings.database_user or (kolla.text("database_user") if common else "kerbside"),
        root_user=root_user,
        tls=kolla.flag("database_enable_tls_internal"),
        proxysql=proxysql,
        hostgroup=shard * 10,
    )


def is_numbered(release: str) -> bool:
    return bool(re.match(r"\d{4}\.\d", release))


def problems(
    site: Site, cloud: Cloud, db: Database, settings: Settings, kolla: Kolla
) -> Iterator[Problem]:
    yield from _old_release(cloud, kolla)
    yield from _switches(site, settings, kolla)
    yield from _keystone_names(cloud, settings)
    if db.root_user:  # A preconfigured database is the site's to name.
        yield from _database_names(db)


def _old_release(cloud: Cloud, kolla: Kolla) -> Iterator[Problem]:
    kollas = kolla.maybe("openstack_release", values.text) or ""
    # Kolla's follows Kayobe's unless the site parts them, and then either may be too old.
    set_in = {kollas: kolla.where("openstack_release"), cloud.release: "openstack_release"}
    for release, where in set_in.items():
        if release.lower() in NAMED_RELEASES or (is_numbered(release) and release < OLDEST):
            what = f"Nova {release} has no spice-direct consoles"
            yield Problem(what, where, f"upgrade to {OLDEST} or later first")


def _switches(site: Site, settings: Settings, kolla: Kolla) -> Iterator[Problem]:
    if not kolla.flag("enable_nova"):
        yield Problem("Nova is off", kolla.where("enable_nova"), "turn it on, or detach the mixin")
    if kolla.maybe("kolla_internal_vip_address", values.text) == "":
        fix = "give the internal network a vip_address"
        yield Problem("it is not set", "kolla_internal_vip_address", fix)
    if (patched := kolla.is_defined("enable_kerbside") and kolla.flag("enable_kerbside")) != (
        settings.mode == "kolla"
    ):
        what = f"it is {settings.mode}, but enable_kerbside is {'on' if patched else 'off'}"
        fix = "use the mode kolla when, and only when, the patched role is on"
        yield Problem(what, "kerbside_mode", fix)
    if (merging := site.get(MERGING)) is not None and not values.is_on(merging):
        yield Problem("while it is off, Kayobe ignores a mixin's config", MERGING, "turn it on")


def _keystone_names(cloud: Cloud, settings: Settings) -> Iterator[Problem]:
    """Refuses names that aren't Kerbside's to use. Keystone takes no notice of case."""
    role = settings.keystone_role
    if role.lower() in COMMON_ROLES:
        what = f"everyone with the role {role} could look console tokens up"
        yield Problem(what, "kerbside_keystone_role", "name a role of Kerbside's own")
    if role.lower() == "admin" and role != "admin":
        what = f"Keystone takes {role} for its role admin"
        yield Problem(what, "kerbside_keystone_role", "write admin, or name another role")
    if settings.keystone_user.lower() in (cloud.admin_user.lower(), *SERVICES):
        what = "that account is not Kerbside's"
        yield Problem(what, "kerbside_keystone_user", "choose another name")
    if settings.access_group.lower() == settings.admin_group.lower():
        what = "every member would be an administrator"
        yield Problem(what, "kerbside_admin_group", "name a second group")


def _database_names(db: Database) -> Iterator[Problem]:
    for where, name in ("kerbside_database_name", db.name), ("kerbside_database_user", db.user):
        if name in (*IN_MARIADB, db.root_user) or name.startswith("root"):
            yield Problem(f"'{name}' is not Kerbside's", where, "choose another name")


def warnings(cloud: Cloud) -> Iterator[Problem]:
    if not is_numbered(cloud.release) or cloud.release[: len(NEWEST)] > NEWEST:
        what = f"the mixin is tested up to {NEWEST}, and this is {cloud.release}"
        yield Problem(what, "openstack_release", "look for a newer kayobe-kerbside")
