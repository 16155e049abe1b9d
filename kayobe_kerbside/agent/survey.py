"""One look at a host, which changes nothing there and brings back no secret."""

from __future__ import annotations

import hmac
import os
import re
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Optional, TypedDict

from ..common import files
from ..common.ini import assignments
from . import engine, node, qemu

NOVA = {
    "nova_compute": "nova-compute",
    "nova_conductor": "nova-conductor",
    "nova_scheduler": "nova-scheduler",
}
HTML5_PROXY, SERIAL_PROXY = "nova_spicehtml5proxy", "nova_serialproxy"
# As a proxy's database, this leaves it no token to accept.
NO_DATABASE = "sqlite://"
HAPROXY_FILE = "services.d/kerbside.cfg"
PATCHED_FILE = "services.d/kerbside_proxy.cfg"
_SALT = os.urandom(16)

Options = Optional[dict[str, str]]


class ConfigCopies(TypedDict):
    """Some of a service's options, as Kolla wrote them and as its container took them."""

    generated: Options
    running: Options


class Listener(TypedDict):
    address: str
    port: int
    program: str


class Survey(TypedDict):
    hostname: str
    distro: str
    time: float
    containers: dict[str, engine.Container]
    nova: dict[str, ConfigCopies]
    haproxy: ConfigCopies
    patched_haproxy: ConfigCopies  # The patched Kolla role's front ends.
    proxysql: ConfigCopies
    html5_is_open: bool  # Nova's SPICE proxy for browsers runs, and can look a token up.
    listeners: list[Listener]
    spice_ports: list[int]
    guests: dict[str, bool]  # Whether each running guest has a SPICE display.
    vnc_guests: list[str]
    staged: bool  # It has Kerbside's config,
    pending_restart: list[str]  # and runs on other versions of these files.
    has_image: bool
    runs_another_image: bool
    qemu: bool | None
    lacks_libvirt_image: bool  # Only where that image was to be asked.
    engine_fault: str


def survey(
    container_engine: str,
    folder: str,
    options: list[str],
    image: str,
    ask_qemu: str,
    libvirt_image: str,
) -> Survey:
    """Looks at the host. ``ask_qemu`` is "host", "image" (the next one), "container", or empty."""
    found = engine.containers(
        container_engine, *NOVA, *node.CONTAINERS, "haproxy", "proxysql", "nova_libvirt",
        HTML5_PROXY, SERIAL_PROXY,
    )  # fmt: skip

    def layers(
        name: str, generated: str, copied: str, parse: Callable[[str], Options]
    ) -> ConfigCopies:
        alive = name in found and found[name]["running"]
        written = engine.read(f"{folder}/{generated}")
        taken = engine.read(copied, found[name]) if alive else None
        return ConfigCopies(
            generated=None if written is None else parse(written),
            running=None if taken is None else parse(taken),
        )

    asks_image = ask_qemu == "image" and bool(libvirt_image)
    libvirt_id = engine.image_id(container_engine, libvirt_image) if asks_image else ""
    our_id, api = (
        engine.image_id(container_engine, image) if image else "",
        found.get("kerbside_api"),
    )
    staged = files.tree(Path(folder, "kerbside"))
    return Survey(
        hostname=socket.gethostname(),
        distro="".join(
            re.findall(r'^ID="?(\w+)', engine.read("/etc/os-release") or "", re.MULTILINE)
        ),
        containers=found,
        nova={
            service: layers(
                container,
                f"{service}/nova.conf",
                "/etc/nova/nova.conf",
                lambda text: _pick(text, options),
            )
            for container, service in NOVA.items()
        },
        haproxy=layers(
            "haproxy", f"haproxy/{HAPROXY_FILE}", f"/etc/haproxy/{HAPROXY_FILE}", _stamp
        ),
        patched_haproxy=layers(
            "haproxy", f"haproxy/{PATCHED_FILE}", f"/etc/haproxy/{PATCHED_FILE}", lambda _: {}
        ),
        proxysql=layers(
            "proxysql",
            "proxysql/users/kerbside.yaml",
            "/etc/proxysql/users/kerbside.yaml",
            _login,
        ),
        html5_is_open=_finds_tokens(found.get(HTML5_PROXY)),
        listeners=_listeners(),
        spice_ports=qemu.spice_ports(),
        guests=qemu.displays(),
        vnc_guests=qemu.with_vnc(),
        staged="runtime.json" in staged,
        pending_restart=node.pending_restart(staged),
        has_image=bool(our_id),
        runs_another_image=bool(
            api and api["ours"] and api["running"] and api["image_id"] != our_id
        ),
        qemu=_ask_qemu(ask_qemu, container_engine, libvirt_id, found.get("nova_libvirt")),
        lacks_libvirt_image=asks_image and not libvirt_id,
        engine_fault="" if found else engine.fault(container_engine),
        time=time.time(),
    )


def _ask_qemu(
    where: str, container_engine: str, image_id: str, libvirt: engine.Container | None
) -> bool | None:
    if where == "host":
        return qemu.on_host()
    # A container that runs the very image answers sooner than a new one would.
    if where == "container" or (libvirt and libvirt["running"] and libvirt["image_id"] == image_id):
        return qemu.in_container(container_engine, "nova_libvirt")
    return qemu.in_image(container_engine, image_id) if image_id else None


def _pick(text: str, options: list[str]) -> dict[str, str]:
    """Picks the options out. Of a repeated key the last counts, as it does for Nova."""
    held = {f"{line.section}.{line.key}": line.value for line in assignments(text.splitlines())}
    return {option: held[option] for option in options if option in held}


def _finds_tokens(proxy: engine.Container | None) -> bool:
    text = proxy and proxy["running"] and engine.read("/etc/nova/nova.conf", proxy)
    option = "database.connection"
    return bool(text and _pick(text, [option]).get(option) != NO_DATABASE)


def _stamp(text: str) -> dict[str, str]:
    return {"stamp": "".join(re.findall(r"^# Stamp: (\w+)", text, re.MULTILINE))}


def _login(text: str) -> Options:
    """Digests the file with this survey's salt, so that the result is no clue to the password."""
    digest = hmac.new(_SALT, text.encode(), "sha256").hexdigest()[:12]
    return {"login": digest} if "username:" in text else None


def _listeners() -> list[Listener]:
    lines = engine.run("ss", "--no-header", "--listening", "--tcp", "--numeric", "--processes")[1]
    found = re.findall(
        r'^\S+\s+\d+\s+\d+\s+(\S+):(\d+)\s+\S+(?: +users:\(\("([^"]*))?', lines, re.MULTILINE
    )
    return [
        Listener(address=address.strip("[]"), port=int(port), program=program)
        for address, port, program in found
    ]
