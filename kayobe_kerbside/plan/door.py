"""The front door: the URL that Nova hands out, and the ports behind it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from kayobe_kerbside.plan import patched
from kayobe_kerbside.plan.hosts import HostGroups
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem, some
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla
from kayobe_kerbside.wire.sockets import in_url

PATH = "/nova-console.vv"
URL = "kerbside_public_url"
DEFAULT_PORTS = {"http": 80, "https": 443}
# What may listen on any hypervisor,
ON_HYPERVISORS = {
    22: "SSH", 3300: "Ceph", 6640: "Open vSwitch", 6789: "Ceph", 6800: "Ceph", 8022: "Nova's SSH",
    9100: "node_exporter", 16509: "libvirt", 16514: "libvirt",
}  # fmt: skip
# and what does on controllers, load balancers and monitoring hosts.
TAKEN = ON_HYPERVISORS | {
    80: "Horizon", 443: "Horizon", 1984: "HAProxy's statistics", 2379: "etcd", 3000: "Grafana",
    3306: "MariaDB", 4444: "MariaDB", 4567: "MariaDB", 5000: "Keystone",
    5601: "OpenSearch Dashboards", 5671: "RabbitMQ", 5672: "RabbitMQ", 6032: "ProxySQL",
    6070: "ProxySQL's metrics", 6080: "noVNC", 6082: "Nova's SPICE proxy",
    6083: "Nova's serial proxy", 6379: "Valkey", 6385: "Ironic", 6641: "OVN", 6642: "OVN",
    6643: "OVN", 6644: "OVN", 6780: "Ceph's gateway", 8000: "Heat", 8004: "Heat",
    8023: "Keystone's SSH", 8774: "Nova", 8775: "Nova's metadata", 8776: "Cinder",
    8780: "Placement", 9001: "Designate", 9091: "Prometheus", 9093: "Alertmanager",
    9200: "OpenSearch", 9292: "Glance", 9311: "Barbican", 9511: "Magnum", 9696: "Neutron",
    9876: "Octavia", 11211: "Memcached", 15672: "RabbitMQ", 61313: "HAProxy's monitor",
}  # fmt: skip


@dataclass(frozen=True)
class Door:
    url: str  # Ends in PATH.
    api_url: str  # Where operators find the web UI and the REST API.
    host: str  # What SPICE clients dial, and so what the certificate has to cover.
    port: int  # The API's, on the external VIP.
    internal_vip: str
    external_vip: str
    balanced: bool  # The mixin puts it in Kolla's HAProxy.
    single_frontend: bool  # HAProxy has one external front end for all public APIs,
    shared: bool  # and this is one more name on it.


class _Url(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str = ""
    shows_port: bool = True

    def __str__(self) -> str:
        port = f":{self.port}" if self.shows_port else ""
        return f"{self.scheme}://{in_url(self.host)}{port}{self.path}"


def plan(settings: Settings, kolla: Kolla, problems: list[Problem]) -> Door:
    internal_vip = kolla.text("kolla_internal_vip_address")
    external_vip = kolla.text("kolla_external_vip_address")
    clouds = _clouds_url(kolla, "external", settings.api_port)
    url = _sites_url(settings, problems) or clouds

    balanced = settings.mode == "managed" and kolla.flag("enable_haproxy")
    single = kolla.flag("haproxy_single_external_frontend")
    shared = (
        balanced
        and single
        and url.port == kolla.number("haproxy_single_external_frontend_public_port")
    )
    # Under another name, a site's own gateway may translate the port and end TLS.
    own_name = url.host not in (clouds.host, external_vip)
    direct = balanced and (shared or not own_name)

    if shared and not own_name:
        what = f"the single external front end tells APIs apart by name, and {url.host} is taken"
        problems.append(Problem(what, URL, "give Kerbside a name of its own"))
    if balanced and url.scheme != clouds.scheme and (direct or url.scheme == "http"):
        what = f"it says {url.scheme}, but HAProxy's external side speaks {clouds.scheme}"
        problems.append(Problem(what, URL, f"use {clouds.scheme}, or leave it unset"))
    if balanced and url.path:
        problems.append(Problem("HAProxy serves Kerbside at the root", URL, f"remove {url.path}"))

    host, port = url.host, url.port if direct else settings.api_port
    if settings.mode == "kolla":
        host, port, shared = patched.spice_host(kolla), kolla.number(patched.PUBLIC_PORT), single

    has_inner_door = settings.mode == "managed" and internal_vip != external_vip
    return Door(
        url=f"{url}{PATH}",
        api_url=str(_clouds_url(kolla, "internal", settings.api_port) if has_inner_door else url),
        host=host,
        port=port,
        internal_vip=internal_vip,
        external_vip=external_vip,
        balanced=balanced,
        single_frontend=single,
        shared=shared,
    )


def _clouds_url(kolla: Kolla, side: str, port: int) -> _Url:
    scheme = "https" if kolla.flag(f"kolla_enable_tls_{side}") else "http"
    return _Url(scheme, kolla.text(f"kolla_{side}_fqdn").lower(), port)


def _sites_url(settings: Settings, problems: list[Problem]) -> _Url | None:
    if settings.public_url:
        try:
            return _parse_url(settings.public_url)
        except ValueError:
            fix = "give a scheme, a host and perhaps a port, as in https://vdi.example.com:13002"
            problems.append(Problem("it is not the URL of a Kerbside", URL, fix))
    elif settings.mode == "external":
        problems.append(Problem("external mode needs it", URL, "set it to where Kerbside's API is"))
    return None


def _parse_url(typed: str) -> _Url:
    url = urlsplit(typed)
    path = url.path.rstrip("/").removesuffix(PATH)
    # It is written into nova.conf, which Jinja and oslo.config would each read something into.
    plain = re.fullmatch(r"[\w.:\[\]-]+(/[\w/.~-]*)?", url.netloc + path, re.ASCII)
    if not (plain and url.hostname and url.scheme in DEFAULT_PORTS) or url.query or url.port == 0:
        raise ValueError(typed)
    port = url.port or DEFAULT_PORTS[url.scheme]
    return _Url(url.scheme, url.hostname, port, path, shows_port=bool(url.port))


def port_clashes(
    site: Site, settings: Settings, door: Door, parts: HostGroups, kolla: Kolla
) -> Iterator[Problem]:
    moved = _ports_set_by_site(kolla)
    control_plane = {*site.members("controllers"), *parts.balancers, *parts.monitors}
    # A large hypervisor needs a range that runs past ProxySQL's port, which it doesn't have.
    dedicated = control_plane.union(parts.console_proxies).isdisjoint(parts.hypervisors)
    yield from _closed_in(settings, (ON_HYPERVISORS if dedicated else TAKEN) | moved)
    yield from _of_ours(settings, door, {} if settings.mode == "external" else TAKEN | moved)


def _ports_set_by_site(kolla: Kolla) -> dict[int, str]:
    names = [n for n in kolla.set_by_site() if n.endswith("_port") and "kerbside" not in n]
    return {port: name for name in names if (port := kolla.maybe(name, values.port))}


def _closed_in(settings: Settings, taken: dict[int, str]) -> Iterator[Problem]:
    first, last = settings.console_ports
    if inside := [f"{taken[port]} ({port})" for port in sorted(taken) if first <= port <= last]:
        what = f"the firewall would close the ports of {some(inside, 3)}"
        yield Problem(what, "kerbside_console_ports", "choose a range that leaves them out")


def _of_ours(settings: Settings, door: Door, taken: dict[int, str]) -> Iterator[Problem]:
    first, last = settings.console_ports
    ours = {
        "kerbside_api_port": settings.api_port,
        "kerbside_secure_port": settings.secure_port,
        "kerbside_insecure_port": settings.insecure_port,
        "kerbside_metrics_port": settings.metrics_port,
    }
    if door.port != settings.api_port and not door.shared:
        ours[URL] = door.port
    if settings.mode == "kolla":
        ours = {patched.port_variable(name): port for name, port in ours.items()}
    for name, port in ours.items():
        if port in taken:
            yield Problem(f"port {port} is also that of {taken[port]}", name, "choose another port")
        elif first <= port <= last and settings.mode != "external":
            what = f"port {port} is one of QEMU's, in kerbside_console_ports"
            yield Problem(what, name, "choose another port")
        elif port < 1024 and name != URL and settings.mode == "managed":
            what = f"Kerbside isn't root, so it can't listen on {port}"
            yield Problem(what, name, "choose one above 1023")
        taken = taken | {port: name}
