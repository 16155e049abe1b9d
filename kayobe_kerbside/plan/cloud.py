"""The parts of Kolla's cloud that Kerbside leans on: Keystone, MariaDB and QEMU."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kayobe_kerbside.plan import values
from kayobe_kerbside.plan.kolla import Kolla
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.plan.site import Site
from kayobe_kerbside.problems import Problem

OLDEST, NEWEST = "2025.1", "2026.2"
# Roles that many users hold, and accounts that are someone else's.
COMMON_ROLES = ("reader", "member", "_member_", "manager", "service")
OTHERS_ACCOUNTS = ("nova", "glance", "neutron", "placement", "cinder", "heat", "ironic", "octavia")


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
    libvirt_image: str
    image_distro: str

    @property
    def keystone_url(self) -> str:
        return self.keystone_public if self.interface == "public" else self.keystone_internal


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


def plan(site: Site, kolla: Kolla) -> Cloud:
    def keystone(interface: str, side: str) -> str:
        if f"keystone_{interface}_url" in kolla.set_by_site():
            return kolla.text(f"keystone_{interface}_url").rstrip("/").removesuffix("/v3") + "/v3"
        scheme = "https" if kolla.flag(f"kolla_enable_tls_{side}") else "http"
        host = values.in_url(kolla.text(f"keystone_{side}_fqdn"))
        return f"{scheme}://{host}:{kolla.number(f'keystone_{interface}_port')}/v3"

    return Cloud(
        release=values.text(site.get("openstack_release")),
        keystone_internal=keystone("internal", "internal"),
        keystone_public=keystone("public", "external"),
        interface="public" if site.get("openstack_interface") == "public" else "internal",
        region=kolla.text("openstack_region_name"),
        admin_user=kolla.text("keystone_admin_user"),
        admin_project=kolla.text("keystone_admin_project"),
        internal_tls=kolla.flag("kolla_enable_tls_internal"),
        backend_tls=kolla.flag("kolla_enable_tls_backend"),
        spice_tls=kolla.flag("nova_spice_require_secure"),
        config_directory=kolla.text("node_config_directory"),
        libvirt_in_container=kolla.flag("enable_nova_libvirt_container"),
        libvirt_image=kolla.maybe("nova_libvirt_image_full", values.text)
        or kolla.maybe("nova_libvirt_image", values.text)
        or "",
        image_distro=kolla.maybe("kolla_base_distro", values.text) or "",
    )


def database(settings: Settings, kolla: Kolla) -> Database:
    preconfigured = kolla.flag("use_preconfigured_databases")
    common = preconfigured and kolla.flag("use_common_mariadb_user")
    proxysql = kolla.flag("enable_proxysql") and kolla.flag("enable_mariadb")
    shard = kolla.number("mariadb_default_database_shard_id")
    root = (
        f"{kolla.text('mariadb_shard_root_user_prefix')}{shard}"
        if proxysql
        else kolla.text("database_user")
    )
    return Database(
        host=kolla.text("database_address"),
        port=kolla.number("database_port"),
        name=settings.database_name or "kerbside",
        user=settings.database_user or (kolla.text("database_user") if common else "kerbside"),
        root_user="" if preconfigured else root,
        tls=proxysql and kolla.flag("database_enable_tls_internal"),
        proxysql=proxysql,
        hostgroup=shard * 10,
    )


def is_numbered(release: str) -> bool:
    return bool(re.match(r"\d{4}\.\d", release))


def problems(
    site: Site, cloud: Cloud, db: Database, settings: Settings, kolla: Kolla
) -> Iterator[Problem]:
    if not kolla.flag("enable_nova"):
        yield Problem("Nova is off", kolla.where("enable_nova"), "turn it on, or detach the mixin")
    for where, release in {
        "openstack_release": cloud.release,
        kolla.where("openstack_release"): kolla.maybe("openstack_release", values.text) or "",
    }.items():
        if (
            release.lower() in ("zed", "yoga", "xena", "wallaby")
            or (is_numbered(release)
            and release < OLDEST)
        ):
            yield Problem(
                f"Nova {release} has no spice-direct consoles",
                where,
                f"upgrade to {OLDEST} or later first",
            )
    if not kolla.text("kolla_internal_vip_address"):
        yield Problem(
            "it is not set", "kolla_internal_vip_address", "give the internal network a vip_address"
        )
    if kolla.flag("enable_kerbside") != (settings.mode == "kolla"):
        what = f"it is {settings.mode}, but enable_kerbside is {str(kolla.flag('enable_kerbside')).lower()}"
        yield Problem(
            what, "kerbside_mode", "use the mode kolla when, and only when, the patched role is on"
        )
    if site.get("kolla_openstack_custom_config_environment_merging_enabled") in (
        False,
        "false",
        "no",
    ):
        where = "kolla_openstack_custom_config_environment_merging_enabled"
        yield Problem("while it is off, Kayobe ignores a mixin's config", where, "turn it on")
    if settings.keystone_role.lower() in COMMON_ROLES:
        what = f"everyone with the role {settings.keystone_role} could look console tokens up"
        yield Problem(what, "kerbside_keystone_role", "name a role of Kerbside's own")
    if settings.keystone_user.lower() in (cloud.admin_user.lower(), *OTHERS_ACCOUNTS):
        yield Problem(
            "that account is not Kerbside's", "kerbside_keystone_user", "choose another name"
        )
    if settings.access_group.lower() == settings.admin_group.lower():
        yield Problem(
            "every member would be an administrator", "kerbside_admin_group", "name a second group"
        )
    for name, value in {"name": db.name, "user": db.user}.items():
        if db.root_user and (
            value in ("mysql", "keystone", "nova_api", *OTHERS_ACCOUNTS) or value.startswith("root")
        ):
            yield Problem(
                f"'{value}' is not Kerbside's", f"kerbside_database_{name}", "choose another name"
            )


def warnings(cloud: Cloud) -> Iterator[Problem]:
    if not is_numbered(cloud.release) or cloud.release[:6] > NEWEST:
        what = f"the mixin is tested up to {NEWEST}, and this is {cloud.release}"
        yield Problem(what, "openstack_release", "look for a newer kayobe-kerbside")
