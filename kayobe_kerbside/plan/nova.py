"""What the mixin adds to nova-compute's config, and where the site's own config stands against it."""

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass

from kayobe_kerbside.plan import values
from kayobe_kerbside.plan.kolla import Kolla
from kayobe_kerbside.plan.overrides import Override
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem

ENABLED = "spice.enabled"
BASE_URL = "spice.spice_direct_proxy_base_url"
ADDRESS = "spice.server_proxyclient_address"
LISTEN = "spice.server_listen"
VNC = "vnc.enabled"
TOKEN_TTL = "consoleauth.token_ttl"
WATCHED = (ENABLED, BASE_URL, ADDRESS, LISTEN, VNC)
# Any of these shows that the site has thought about how long a token should live.
LIFETIME = (TOKEN_TTL, "DEFAULT.console_token_ttl", "consoleauth.enforce_session_timeout")

# Kolla fills these in for each host.
OWN_ADDRESS = "{{ api_interface_address }}"
BESIDE_NOVNC = {LISTEN: OWN_ADDRESS} | {
    f"spice.{name}": f"{{{{ nova_spice_{name} }}}}"
    for name in (
        "require_secure", "image_compression", "jpeg_compression", "zlib_compression",
        "playback_compression", "streaming_mode",
    )
}  # fmt: skip


@dataclass(frozen=True)
class Nova:
    compute: dict[str, dict[str, str]]  # Section -> option -> value.
    only_on: list[str]  # Empty where every hypervisor gets it.
    # The site's own values for the options that validation reads, to name the file at fault.
    overrides: list[Override]

    def override_of(self, option: str, host: str) -> Override | None:
        matches = [o for o in self.overrides if o.option == option and o.host in ("", host)]
        return matches[-1] if matches else None


def plan(settings: Settings, base_url: str, only_on: list[str], overrides: list[Override]) -> Nova:
    ours = {BASE_URL: base_url, ADDRESS: OWN_ADDRESS}
    if settings.keep_novnc:
        ours = {ENABLED: "true"} | ours | BESIDE_NOVNC
    if not any(override.option in LIFETIME for override in overrides):
        ours[TOKEN_TTL] = "60"
    theirs = [override for override in overrides if override.service in ("", "nova-compute")]
    already = {
        o.option
        for o in theirs
        if not o.host and (o.certain or o.option not in (ENABLED, BASE_URL))
    }
    compute: dict[str, dict[str, str]] = {}
    for option, value in ours.items():
        if option not in already:
            section, name = option.split(".")
            compute.setdefault(section, {})[name] = value
    return Nova(compute, only_on, [override for override in theirs if override.option in WATCHED])


def is_local(address: str) -> bool:
    """Whether Kerbside, told to dial this, would dial itself."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address in ("", "localhost")
    return parsed.is_loopback or parsed.is_unspecified


def is_loopback(address: str) -> bool:
    return is_local(address) and address not in ("0.0.0.0", "::")


def is_on(value: str) -> bool:
    try:
        return values.flag(value)
    except ValueError:
        return False


def conflicts(
    nova: Nova, settings: Settings, base_url: str, hypervisors: list[str]
) -> Iterator[Problem]:
    ours = {"", *hypervisors}
    for override in nova.overrides:
        option, value = override.option, override.value
        why = {
            ENABLED: not is_on(value) and "which turns SPICE off",
            BASE_URL: value != base_url and f"but Kerbside is at {base_url}",
            ADDRESS: is_local(value) and "so Kerbside would dial itself",
            LISTEN: is_loopback(value) and "where Kerbside can't reach QEMU",
            VNC: settings.keep_novnc
            and not is_on(value)
            and not override.host
            and "but kerbside_keep_novnc is true",
        }[option]
        if why and override.certain and override.host in ours:
            section, name = option.split(".")
            what = f"it sets [{section}] {name} to '{value}' for {override.host or 'every host'}, {why}"
            yield Problem(what, override.where, f"remove {name} from that file")


def switch_conflicts(kolla: Kolla, settings: Settings) -> Iterator[Problem]:
    """The mixin sets nova_console too, and must not overrule the site in silence."""
    wanted = "novnc" if settings.keep_novnc else "spice"
    if "nova_console" in kolla.set_by_site() and (theirs := kolla.text("nova_console")) != wanted:
        keep = (
            "set kerbside_keep_novnc: true to keep noVNC beside SPICE, or "
            if theirs == "novnc"
            else ""
        )
        what = (
            f"nova_console is '{theirs}', but with this kerbside_keep_novnc it must be '{wanted}'"
        )
        yield Problem(what, kolla.where("nova_console"), f"{keep}remove nova_console")
    if kolla.flag("nova_spice_require_secure") and not kolla.flag("libvirt_tls"):
        what = "nova_spice_require_secure is on without libvirt_tls, whose certificates QEMU needs"
        fix = "set compute_libvirt_enable_tls: true, or turn nova_spice_require_secure off"
        yield Problem(what, kolla.where("nova_spice_require_secure"), fix)
