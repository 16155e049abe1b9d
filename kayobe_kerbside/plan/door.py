"""The front door: the URL that Nova hands out, and the ports behind it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from kayobe_kerbside.common.sockets import in_url
from kayobe_kerbside.plan import patched, taken
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site.kolla.model import Kolla

PATH = "/nova-console.vv"
URL = "kerbside_public_url"
DEFAULT_PORTS = {"http": 80, "https": 443}
# The nodes aren't root, so for a port below 1024 they listen this much higher.
HIGH = 13000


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
    # Whose certificate the public side has. With one VIP, Kolla's own APIs have the internal one.
    side: str = "external"
    node_ports: tuple[int, ...] = ()  # The API's, the secure and the insecure one, on each node.
    # The same as ``url``, but not through a gateway of the site's.
    inside: str = ""


class _Url(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str = ""
    shows_port: bool = True

    def __str__(self) -> str:
        port = f":{self.port}" if self.shows_port else ""
        return f"{self.scheme}://{in_url(self.host)}{port}{self.path}"


def plan(
    settings: Settings, kolla: Kolla, problems: list[Problem], warnings: list[Problem] | None = None
) -> Door:
    internal_vip = kolla.text("kolla_internal_vip_address")
    external_vip = kolla.text("kolla_external_vip_address")
    typed = _sites_url(settings, problems)
    balanced = settings.mode == "managed" and kolla.flag("enable_haproxy")
    single = kolla.flag("haproxy_single_external_frontend")
    shared = (
        balanced
        and single
        and (typed.port if typed else settings.api_port) == kolla.number(taken.FRONT_END)
    )

    one_vip = internal_vip == external_vip
    inner = _clouds_url(kolla, "internal", settings.api_port)
    clouds, side = _clouds_url(kolla, "external", settings.api_port), "external"
    if balanced and one_vip and inner.scheme == "https" and not shared:
        clouds, side = clouds._replace(scheme="https"), "internal"
    url = typed or clouds
    # Under another name, a site's own gateway may translate the port and end TLS.
    outer_names, inner_names = (clouds.host, external_vip), (inner.host, internal_vip)
    is_outer = url.host in outer_names or (one_vip and url.host in inner_names)
    direct = balanced and (shared or is_outer)

    if shared and (owner := "Kolla" if is_outer else taken.owner_of_name(kolla, url.host)):
        what = (
            f"the single external front end tells APIs apart by name, and {url.host} is {owner}'s"
        )
        problems.append(Problem(what, URL, "give Kerbside a name of its own"))
    if balanced and not direct and url.host in inner_names:
        if url[:3] != (inner.scheme, url.host, inner.port):
            what = f"that is the internal VIP, where Kerbside is at {inner._replace(host=url.host)}"
            problems.append(Problem(what, URL, "use that, or leave it unset"))
    elif balanced and url.scheme != clouds.scheme:
        what = f"it says {url.scheme}, but HAProxy's external side speaks {clouds.scheme}"
        if direct or url.scheme == "http":
            problems.append(Problem(what, URL, f"use {clouds.scheme}, or leave it unset"))
        elif warnings is not None:
            fix = f"unless a gateway of the site's ends TLS for {url.host}, use http"
            warnings.append(Problem(what, URL, fix))
    if balanced and url.path:
        problems.append(Problem("HAProxy serves Kerbside at the root", URL, f"remove {url.path}"))

    host, port = url.host, url.port if direct else settings.api_port
    if settings.mode == "kolla":
        host, port, shared = (
            patched.spice_host(kolla),
            patched.in_role(kolla).number(patched.PUBLIC_PORT),
            single,
        )

    inside = url
    if balanced and not one_vip:
        inside = inner
    elif balanced and not direct:
        inside = clouds

    public = settings.api_port, settings.secure_port, settings.insecure_port
    return Door(
        url=f"{url}{PATH}",
        api_url=str(inner if settings.mode == "managed" and not one_vip else url),
        host=host,
        port=port,
        internal_vip=internal_vip,
        external_vip=external_vip,
        balanced=balanced,
        single_frontend=single,
        shared=shared,
        side=side,
        node_ports=tuple(each + HIGH if balanced and each < 1024 else each for each in public),
        inside=f"{inside}{PATH}",
    )


def on_a_node(door: Door, nodes: Mapping[str, str], backend_tls: bool) -> Iterator[Problem]:
    """Checks a URL that names a node's own address, where no gateway of the site's can be."""
    url = urlsplit(door.url)
    spoken = "https" if backend_tls else "http"
    for name, address in nodes.items():
        if url.hostname == address and url.scheme != spoken:
            what = f"it says {url.scheme}, but that is {name}, where Kerbside speaks {spoken}"
            yield Problem(what, URL, f"use {spoken}, or leave it unset")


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
