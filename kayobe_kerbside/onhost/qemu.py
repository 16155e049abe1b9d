"""What a hypervisor's QEMU can do, and which ports its guests hold."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from .engine import run

# A QEMU without SPICE, or without its module, refuses the option instead of explaining it.
_ASK = """
for qemu in /usr/libexec/qemu-kvm "/usr/bin/qemu-system-$(uname -m)"; do
    if [ -x "$qemu" ]; then "$qemu" -spice help 2>&1; break; fi
done
echo asked
"""


def has_spice(*where: str) -> bool | None:
    """Asks the QEMU that the command prefix leads to. None if it couldn't be asked."""
    _, output, _ = run(*where, "-c", _ASK)
    return "spice options:" in output if "asked" in output else None


def on_host() -> bool | None:
    return has_spice("sh")


def in_image(engine: str, image: str) -> bool | None:
    return has_spice(
        engine, "run", "--rm", "--pull=never", "--network=none", "--entrypoint=sh", image
    )


def in_container(engine: str, name: str) -> bool | None:
    return has_spice(engine, "exec", name, "sh")


def spice_ports() -> list[int]:
    ports: list[int] = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It may end while we look.
            if (process / "comm").read_text().startswith("qemu"):
                for display in re.findall(
                    rb"\0-spice\0([^\0]*)", (process / "cmdline").read_bytes()
                ):
                    ports += map(int, re.findall(rb"port=(\d+)", display))
    return sorted(ports)
