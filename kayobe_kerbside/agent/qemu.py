"""What a hypervisor's QEMU can do, and which ports its guests hold."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from .engine import run, transfer

FIND = """
qemu=/usr/libexec/qemu-kvm
[ -x $qemu ] || qemu=/usr/bin/qemu-system-$(uname -m)
"""
# A QEMU without SPICE, or without its module, refuses the option instead of explaining it.
_ASK = FIND + '"$qemu" -spice help 2>&1; echo asked'


class Pulled(TypedDict):
    fault: str
    qemu: bool | None


def has_spice(*where: str) -> bool | None:
    """Asks the QEMU that the command prefix leads to. None if it couldn't be asked."""
    _, output, _ = run(*where, "-c", _ASK)
    return "spice options:" in output if "asked" in output else None


def on_host() -> bool | None:
    return has_spice("sh")


def in_image(engine: str, image: str) -> bool | None:
    return has_spice(*shell_in(engine, image))


def shell_in(engine: str, image: str, *options: str) -> list[str]:
    """Gives the command for a shell in a new container, which has no network."""
    isolated = "--rm", "--pull=never", "--network=none"
    return [engine, "run", *isolated, *options, "--entrypoint=sh", image]


def in_pulled_image(engine: str, image: str, login: dict[str, str]) -> Pulled:
    fault = transfer(engine, "pull", image, login)
    return Pulled(fault=fault, qemu=None if fault else in_image(engine, image))


def in_container(engine: str, name: str) -> bool | None:
    return has_spice(engine, "exec", name, "sh")


def spice_ports() -> list[int]:
    displays = (words[words.index("-spice") + 1] for words in _guests() if "-spice" in words)
    return sorted(int(port) for display in displays for port in re.findall(r"port=(\d+)", display))


def displays() -> dict[str, bool]:
    """Whether each guest has a SPICE display, by its instance's id."""
    return {words[words.index("-uuid") + 1]: "-spice" in words for words in _guests()}


def with_vnc() -> list[str]:
    """Gives the instance of each guest that has a VNC display."""
    return [words[words.index("-uuid") + 1] for words in _guests() if "-vnc" in words]


def _guests() -> Iterator[list[str]]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It may end while we look.
            if (process / "comm").read_bytes().startswith(b"qemu"):
                words = (process / "cmdline").read_text(errors="replace").split("\0")
                if "-uuid" in words:  # Probes of QEMU, libvirt's and ours, have none.
                    yield words
