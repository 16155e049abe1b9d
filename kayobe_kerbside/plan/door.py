"""The front door: the URL that Nova hands out, and the ports behind it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from kayobe_kerbside.plan import values
from kayobe_kerbside.plan.kolla import Kolla
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem

PATH = "/nova-console.vv"
URL = "kerbside_public_url"
# Ports of Kolla's services, and of Ceph, which lies just above the consoles.
TAKEN = {
    22: "SSH", 80: "Horizon", 443: "Horizon", 1984: "HAProxy's statistics", 2379: "etcd",
    3000: "Grafana", 3300: "Ceph", 3306: "MariaDB", 4444: "MariaDB", 4567: "MariaDB",
    5000: "Keystone", 5601: "OpenSearch Dashboards", 5671: "RabbitMQ", 5672: "RabbitMQ",
    6032: "ProxySQL", 6070: "ProxySQL's metrics", 6080: "noVNC", 6082: "Nova's SPICE proxy",
    6083: "Nova's serial proxy", 6379: "Valkey", 6385: "Ironic", 6640: "Open vSwitch",
    6641: "OVN", 6642: "OVN", 6643: "OVN", 6644: "OVN", 6780: "Ceph's gateway", 6789: "Ceph",
    6800: "Ceph", 8000: "Heat", 8004: "Heat", 8022: "Nova's SSH", 8023: "Keystone's SSH",
    8774: "Nova", 8775: "Nova's metadata", 8776: "Cinder", 8780: "Placement", 9001: "Designate",
    9091: "Prometheus", 9093: "Alertmanager", 9100: "node_exporter", 9200: "OpenSearch",
    9292: "Glance", 9311: "Barbican", 9511: "Magnum", 9696: "Neutron", 9876: "Octavia",
    11211: "Memcached", 15672: "RabbitMQ", 16509: "libvirt", 16514: "libvirt",
    61313: "HAProxy's monitor",
}  # fmt: skip


@dataclass(frozen=True)
class Door:
    url: str  # Ends in PATH.
    api_url: str  # Where operators find the web UI and the REST API.
    host: str
    port: int  # The API's, on the external VIP.
    internal_vip: str
    external_vip: str
    balanced: bool  # The mixin puts it in Kolla's HAProxy.
    single_frontend: bool  # HAProxy has one external front end for all public APIs,
    shared: bool  # and this is one more name on it.


def plan(settings: Settings, kolla: Kolla, problems: list[Problem]) -> Door:
    cloud_name = kolla.text("kolla_external_fqdn")
    protocol = "https" if kolla.flag("kolla_enable_tls_external") else "http"
    balanced = settings.mode == "managed" and kolla.flag("enable_haproxy")
    if settings.mode == "kolla":
        protocol = "https"  # The patched role always says so.
    base = f"{protocol}://{values.in_url(cloud_name)}:{settings.api_port}"
    if settings.public_url:
        try:
            base = _base_url(settings.public_url)
        except ValueError:
            fix = (
                "give a scheme, a host and perhaps a port, as in https://console.example.com:13002"
            )
            problems.append(Problem("it is not the URL of a Kerbside", URL, fix))
    elif settings.mode == "external":
        problems.append(Problem("external mode needs it", URL, "set it to where Kerbside's API is"))

    url = urlsplit(base)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    single = kolla.flag("haproxy_single_external_frontend")
    shared = (
        balanced and single and port == kolla.number("haproxy_single_external_frontend_public_port")
    )
    if shared and host == cloud_name.lower():
        what = f"the single external front end tells services apart by name, and {host} is taken"
        problems.append(Problem(what, URL, "give Kerbside a name of its own"))
    if balanced and host == cloud_name.lower() and url.scheme != protocol:
        what = f"it says {url.scheme}, but with this kolla_enable_tls_external HAProxy speaks {protocol}"
        problems.append(Problem(what, URL, f"use {protocol}, or leave it unset"))
    if balanced and url.path:
        problems.append(Problem("HAProxy serves Kerbside at the root", URL, f"remove {url.path}"))
    # Under another name, a site's own gateway may translate the port. Under the cloud's, none can.
    if (not shared and host != cloud_name.lower()) or not balanced:
        port = settings.api_port
    internal, external = (
        kolla.text(f"kolla_{side}_vip_address") for side in ("internal", "external")
    )
    api_url = base
    if settings.mode == "managed" and internal != external:
        scheme = "https" if kolla.flag("kolla_enable_tls_internal") else "http"
        api_url = (
            f"{scheme}://{values.in_url(kolla.text('kolla_internal_fqdn'))}:{settings.api_port}"
        )
    return Door(base + PATH, api_url, host, port, internal, external, balanced, single, shared)


def _base_url(typed: str) -> str:
    url = urlsplit(typed)
    path = url.path.rstrip("/").removesuffix(PATH)
    plain = re.fullmatch(r"[A-Za-z0-9.:\[\]-]+", url.netloc) and re.fullmatch(r"[\w/.~-]*", path)
    if (
        url.scheme not in ("http", "https")
        or not (plain and url.hostname)
        or url.query
        or url.port == 0
    ):
        raise ValueError(typed)
    return f"{url.scheme}://{url.netloc.lower()}{path}"


def port_clashes(settings: Settings, door: Door, kolla: Kolla) -> Iterator[Problem]:
    taken = TAKEN | {
        port: name
        for name in kolla.set_by_site()
        if name.endswith("_port")
        and "kerbside" not in name
        and (port := kolla.maybe(name, values.port))
    }
    first, last = settings.console_ports
    if inside := [f"{owner} ({port})" for port, owner in taken.items() if first <= port <= last]:
        what = f"the firewall would close the ports of {', '.join(inside[:3])}"
        yield Problem(what, "kerbside_console_ports", "choose a range that leaves them out")
    if settings.mode == "external":
        taken = {}
    ours = {
        f"kerbside_{name}_port": getattr(settings, f"{name}_port")
        for name in ("api", "secure", "insecure", "metrics")
    }
    if door.port != settings.api_port and not door.shared:
        ours[URL] = door.port
    for name, port in ours.items():
        if port in taken:
            yield Problem(f"port {port} is also that of {taken[port]}", name, "choose another port")
        elif first <= port <= last and settings.mode != "external":
            yield Problem(
                f"port {port} is one of QEMU's, in kerbside_console_ports",
                name,
                "choose another port",
            )
        elif port < 1024 and name != URL and settings.mode == "managed":
            yield Problem(
                f"Kerbside isn't root, so it can't listen on {port}", name, "choose one above 1023"
            )
        taken[port] = name
