"""What the mixin adds to nova-compute's config, and where the site's own stands against it."""

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from kayobe_kerbside.common.sessions import BROWSER
from kayobe_kerbside.plan.door import PATH
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site.kolla.model import Kolla
from kayobe_kerbside.site.overrides import Override, in_sections
from kayobe_kerbside.site.values import is_on

ENABLED = "spice.enabled"
BASE_URL = "spice.spice_direct_proxy_base_url"
BROWSER_URL = "spice.html5proxy_base_url"
ADDRESS = "spice.server_proxyclient_address"
LISTEN = "spice.server_listen"
VNC = "vnc.enabled"
TOKEN_TTL = "consoleauth.token_ttl"
_COMPRESSION = "spice.image_compression"
WATCHED = (ENABLED, BASE_URL, ADDRESS, LISTEN, VNC)
# Any of these shows that the site has thought about how long a token should live.
LIFETIME = (TOKEN_TTL, "DEFAULT.console_token_ttl", "consoleauth.enforce_session_timeout")
OUR_TOKEN_SECONDS, NOVAS_TOKEN_SECONDS = 60, 600
HTML5 = "nova_spice_html5"

# Kolla fills these in for each host.
OWN_ADDRESS = "{{ api_interface_address }}"
BESIDE_NOVNC = (
    "require_secure", "image_compression", "jpeg_compression", "zlib_compression",
    "playback_compression", "streaming_mode",
)  # fmt: skip


@dataclass(frozen=True)
class Nova:
    compute: dict[str, dict[str, str]]  # Section -> option -> value.
    only_on: list[str]  # Empty where every hypervisor gets it.
    # The site's own values for the options that validation reads, to name the file at fault.
    overrides: list[Override]
    token_seconds: int  # The longest that a console's URL lives, on any hypervisor.
    keeps_html5: bool  # The site has asked for Nova's SPICE proxy for browsers.
    without_vnc: list[str] = field(default_factory=list)  # Those that a profile keeps from noVNC.

    def override_of(self, option: str, host: str) -> Override | None:
        """The one that wins on that host. Kolla merges a host's own files last."""
        return self._last.get((option, host)) or self._last.get((option, ""))

    @cached_property
    def _last(self) -> dict[tuple[str, str], Override]:
        return {(override.option, override.host): override for override in self.overrides}


def plan(
    settings: Settings, kolla: Kolla, base_url: str, only_on: list[str], overrides: list[Override]
) -> Nova:
    ours = {BASE_URL: base_url, ADDRESS: OWN_ADDRESS}
    if settings.mode == "managed" and not keeps_html5(kolla):
        ours[BROWSER_URL] = base_url.removesuffix(PATH) + BROWSER
    if settings.keep_novnc:
        ours = {ENABLED: "true"} | ours | {LISTEN: OWN_ADDRESS}
        for name in BESIDE_NOVNC:
            if kolla.has(variable := f"nova_spice_{name}"):
                ours[f"spice.{name}"] = f"{{{{ {variable} }}}}"
    if not any(override.option in LIFETIME for override in overrides):
        ours[TOKEN_TTL] = str(OUR_TOKEN_SECONDS)
    theirs = [override for override in overrides if override.service in ("", "nova-compute")]
    already = {override.option for override in theirs if _stands_in_for_ours(override)}
    compute = in_sections({option: ours[option] for option in ours if option not in already})
    watched = [override for override in theirs if override.option in WATCHED]
    return Nova(compute, only_on, watched, _token_seconds(overrides), keeps_html5(kolla))


def keeps_html5(kolla: Kolla) -> bool:
    """Whether the site itself has asked for that proxy. Kolla's default is no choice."""
    chosen, _ = kolla.sites_own(HTML5) or (False, "")
    return is_on(str(chosen))


def _token_seconds(overrides: list[Override]) -> int:
    """A line that may not hold on every hypervisor leaves Nova's default on the others."""
    theirs = [override for override in overrides if override.option in LIFETIME]
    lives = [each for each in theirs if each.option.endswith("ttl") and each.value.isdecimal()]
    seconds = [int(each.value) for each in lives]
    if not any(each.certain and not each.host for each in lives):
        seconds.append(NOVAS_TOKEN_SECONDS if theirs else OUR_TOKEN_SECONDS)
    return max(seconds)


def _stands_in_for_ours(override: Override) -> bool:
    """The two options that Kerbside can't do without are left only to a line that surely holds."""
    return not override.host and (override.certain or override.option not in (ENABLED, BASE_URL))


def is_local(address: str) -> bool:
    """Whether Kerbside, told to dial this, would dial itself."""
    parsed = _ip(address)
    return is_loopback(address) or bool(parsed and parsed.is_unspecified)


def is_loopback(address: str) -> bool:
    parsed = _ip(address.removeprefix("::ffff:"))
    return parsed.is_loopback if parsed else address.lower() in ("", "localhost")


def _ip(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(address.strip("[]"))
    except ValueError:
        return None


def conflicts(
    nova: Nova, settings: Settings, base_url: str, hypervisors: list[str]
) -> Iterator[Problem]:
    ours = {"", *hypervisors}
    winners = {(o.option, o.host): o for o in nova.overrides if o.certain and o.host in ours}
    for override in winners.values():
        if harm := _harm(override, settings, base_url):
            section, name = override.option.split(".")
            hosts = override.host or "every host"
            what = f"it sets [{section}] {name} to '{override.value}' for {hosts}, {harm}"
            yield Problem(what, override.where, f"remove {name} from that file")


def _harm(override: Override, settings: Settings, base_url: str) -> str | None:
    option, value = override.option, override.value
    if option == ENABLED and not is_on(value):
        return "which turns SPICE off"
    if option == BASE_URL and value != base_url:
        return f"but Kerbside is at {base_url}"
    if option == ADDRESS and is_local(value):
        return "so Kerbside would dial itself"
    if option == LISTEN and is_loopback(value):
        return "where Kerbside can't reach QEMU"
    if option == VNC and settings.keep_novnc and not (override.host or is_on(value)):
        return "but kerbside_keep_novnc is true"
    return None


def vnc_conflicts(nova: Nova) -> Iterator[Problem]:
    for override in filter(None, (nova.override_of(VNC, host) for host in nova.without_vnc)):
        if is_on(override.value):
            what = "it turns VNC on in a pool that holds a restricted project"
            yield Problem(what, override.where, "remove enabled from that file's [vnc]")


def switch_conflicts(kolla: Kolla, settings: Settings) -> Iterator[Problem]:
    """The mixin sets nova_console too, and must not overrule the site in silence."""
    wanted = "novnc" if settings.keep_novnc else "spice"
    theirs, where = kolla.sites_own("nova_console") or (wanted, "")
    if isinstance(theirs, str) and theirs != wanted:
        what = f"nova_console is '{theirs}', but this kerbside_keep_novnc needs '{wanted}'"
        fix = "remove nova_console"
        if theirs == "novnc":
            fix = f"set kerbside_keep_novnc: true to keep noVNC beside SPICE, or {fix}"
        yield Problem(what, where, fix)
    secure = "nova_spice_require_secure"
    if kolla.has(secure) and kolla.flag(secure) and not kolla.flag("libvirt_tls"):
        what = "nova_spice_require_secure is on without libvirt_tls, whose certificates QEMU needs"
        fix = "set compute_libvirt_enable_tls: true, or turn nova_spice_require_secure off"
        yield Problem(what, kolla.where(secure), fix)


def compression_conflicts(kolla: Kolla, overrides: list[Override]) -> Iterator[Problem]:
    """Refuses compression that is off. A screen is one message, and the proxy's limit is 16 MiB."""
    variable = "nova_spice_image_compression"
    theirs = [(each.value, each.where) for each in overrides if each.option == _COMPRESSION]
    if not theirs and kolla.has(variable):
        theirs = [(str(kolla.maybe(variable, str)), kolla.where(variable))]
    for where in {where for value, where in theirs if value.lower() in ("off", "false")}:
        what = "with SPICE's image compression off, Kerbside can't carry a screen of 4 megapixels"
        yield Problem(what, where, "remove that setting, or set it to auto_glz")


def warnings(kolla: Kolla) -> Iterator[Problem]:
    for name in (f"nova_spice_{name}" for name in BESIDE_NOVNC):
        if (found := kolla.layers.by_site.get(name)) and not kolla.has(name):
            what = f"this release of Kolla-Ansible ignores {name}, and so does the mixin"
            yield Problem(what, found.where, "remove it, or upgrade")
