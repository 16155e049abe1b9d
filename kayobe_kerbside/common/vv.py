"""Read and change a virt-viewer connection file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .sockets import Fault

# Room for a whole system CA bundle, which a site with a public certificate may hand out.
MAX_SIZE = 512 * 1024

_SECTION = "virt-viewer"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "s": " ", "\\": "\\"}


@dataclass(frozen=True)
class Console:
    """Where a SPICE client connects, and whom it expects there. ``tls_port`` is 0 if absent."""

    host: str
    port: int
    tls_port: int
    password: str = field(repr=False)
    ca: str
    host_subject: str


def parse(text: str) -> Console:
    """Reads a file. Faults: too-big, not-vv. No detail quotes the file, which holds a password."""
    if len(text) > MAX_SIZE:
        raise Fault("too-big", f"it is larger than {MAX_SIZE // 1024} KiB")
    values = options(text)
    if values.get("type") != "spice":
        raise Fault("not-vv", "its type isn't spice")
    if not values.get("host"):
        raise Fault("not-vv", "it names no host")
    return Console(
        host=values["host"].strip("[]"),
        port=_port(values, "port"),
        tls_port=_port(values, "tls-port") if "tls-port" in values else 0,
        password=values.get("password", ""),
        ca=values.get("ca", ""),
        host_subject=values.get("host-subject", ""),
    )


def changed(text: str, new: Mapping[str, str]) -> str:
    """Sets options in a file of Kerbside's, which has the one section."""
    kept = [line for line in text.split("\n") if line and line.split("=")[0].strip() not in new]
    escapes = {ord(plain): f"\\{letter}" for letter, plain in _ESCAPES.items() if plain != " "}
    added = [f"{key}={value.translate(escapes)}" for key, value in new.items()]
    return "".join(f"{line}\n" for line in (*kept, *added))


def options(text: str) -> dict[str, str]:
    """Read it as GLib's key files are read: no continued lines, and backslash escapes."""
    lines = [line.strip() for line in text.removeprefix("\ufeff").split("\n")]
    if f"[{_SECTION}]" not in lines:
        raise Fault("not-vv", f"it has no [{_SECTION}] section")
    values = {}
    for line in lines[lines.index(f"[{_SECTION}]") + 1 :]:
        if line.startswith("["):
            break
        key, _, value = line.partition("=")
        values[key.strip()] = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), value.strip())
    return values


def _port(values: dict[str, str], key: str) -> int:
    text = values.get(key, "")
    if not re.fullmatch("[0-9]{1,5}", text) or not 0 < int(text) < 65536:
        raise Fault("not-vv", f"its {key} isn't a port number")
    return int(text)
