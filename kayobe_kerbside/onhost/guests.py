"""The guests that run on a hypervisor, read from QEMU's command lines."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path


def displays() -> dict[str, bool]:
    """Whether each guest has a SPICE display, by its instance's id."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It may end while we look.
            if (process / "comm").read_bytes().startswith(b"qemu"):
                words = (process / "cmdline").read_bytes().split(b"\0")
                if b"-uuid" in words:  # libvirt's own probes of QEMU have none.
                    found[words[words.index(b"-uuid") + 1].decode()] = b"-spice" in words
    return found
