"""Tries an image's QEMU before libvirt gets it: it must lose nothing, and show a SPICE display."""

from __future__ import annotations

import re
import secrets
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from ..common import ticket
from ..common.scrub import one_line
from ..common.sockets import Deadline, Fault
from . import engine, qemu

SECONDS = 60
_MOST_NAMED = 8

# QEMU lists a storage driver whether or not its module can be loaded, so each one is asked for.
_DESCRIBE = f"""{qemu.FIND}
echo "== libvirt"; libvirtd --version
echo "== version"; "$qemu" -version
echo "== machine type"; "$qemu" -machine help
echo "== device model"; "$qemu" -device help
echo "== CPU model"; "$qemu" -cpu help
echo "== storage driver"
for name in $("$qemu" -drive format=help | sed 's/.*://' | tr ' ' '\\n' | sort -u); do
    echo quit | "$qemu" -machine none -display none -monitor stdio -drive "if=none,driver=$name" \\
        2>&1 | grep -q 'Unknown driver' || echo "$name"
done
"""
_NAMES = {
    "storage driver": r"^(\S+)$",
    "machine type": r"^(?!Supported )(\S+) ",
    "device model": r'^name "([^"]+)"',
    "CPU model": r"^(?:x86 |  )(\S+)(?: {2,}\S.*| *)$",
}
# With what libvirt gives a guest of Nova's. The time limit ends one that is abandoned.
_SHOW = f"""{qemu.FIND}
[ "$(uname -m)" = x86_64 ] && machine=q35 || machine=virt
"$qemu" -device help | grep -q '"qxl-vga"' && qxl="-device qxl-vga"
exec timeout {2 * SECONDS} "$qemu" -machine $machine,accel=tcg -m 64 -nodefaults -display none \\
    $qxl -device virtio-gpu-pci -audiodev spice,id=sound -chardev spicevmc,id=agent,name=vdagent \\
    -spice unix=on,addr=/mnt/spice,disable-ticketing=on
"""
# A hypervisor may lack Python's cryptography, and every image of Kolla's has OpenSSL.
_ENCRYPT = (
    "printf '\\0' | openssl pkeyutl -encrypt -pubin -keyform DER -inkey /mnt/key -out /mnt/ticket"
    " -pkeyopt rsa_padding_mode:oaep"
)


class Abilities(NamedTuple):
    libvirt: str
    version: tuple[int, ...]
    names: dict[str, set[str]]  # By kind.


def fault(tool: str, image: str, earlier: Sequence[str]) -> str:
    """Says why the image can't take the place of the ``earlier`` ones, or nothing."""
    new = _abilities(tool, image)
    if not new.version:
        return "its QEMU doesn't start"
    lost = (loss for old in earlier if old != image for loss in losses(_abilities(tool, old), new))
    return "; ".join(dict.fromkeys(lost)) or _spice_fault(tool, image)


def losses(old: Abilities, new: Abilities) -> Iterator[str]:
    if new.version < old.version:
        mine, theirs = (".".join(map(str, each.version)) for each in (new, old))
        yield f"its QEMU, {mine}, is older than {theirs}"
    if new.libvirt != old.libvirt:
        yield f"it would change libvirt from {old.libvirt} to {new.libvirt or 'none'}"
    for kind, names in old.names.items():
        if lost := sorted(names - new.names[kind], key=lambda name: (name != "rbd", name)):
            shown = ", ".join("rbd (Ceph's)" if n == "rbd" else n for n in lost[:_MOST_NAMED])
            rest = f" and {len(lost) - _MOST_NAMED} more" if lost[_MOST_NAMED:] else ""
            yield f"it would lose the {kind}{'s' if lost[1:] else ''} {shown}{rest}"


def parse(text: str) -> Abilities:
    parts = re.split(r"^== (.*)\n", text, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2]))
    sections["CPU model"] = sections.get("CPU model", "").partition("\n\n")[0]  # Flags follow.
    libvirt, version = (
        "".join(re.findall(r"\d+\.\d+\.\d+", sections.get(name, ""))[:1])
        for name in ("libvirt", "version")
    )
    names = {
        kind: set(re.findall(pattern, sections.get(kind, ""), re.MULTILINE))
        for kind, pattern in _NAMES.items()
    }
    return Abilities(libvirt, tuple(map(int, re.findall(r"\d+", version))), names)


def _abilities(tool: str, image: str) -> Abilities:
    return parse(engine.run(*qemu.shell_in(tool, image), "-c", _DESCRIBE, seconds=2 * SECONDS)[1])


def _spice_fault(tool: str, image: str) -> str:
    """Starts QEMU with no network, and logs in through a socket in a folder that only root has."""
    name = f"kerbside_qemu_{secrets.token_hex(4)}"
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        log = held.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        shell = qemu.shell_in(tool, image, f"--name={name}", f"--volume={folder}:/mnt:z")
        guest = held.enter_context(
            subprocess.Popen(
                [*shell, "-c", _SHOW], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        )
        held.callback(engine.run, tool, "kill", name)

        def connect() -> socket.socket:
            sock = held.enter_context(socket.socket(socket.AF_UNIX))
            sock.connect(str(folder / "spice"))
            return sock

        def encrypt(_password: str, public_key: bytes) -> bytes:
            (folder / "key").write_bytes(public_key)
            status, _, error = engine.run(tool, "exec", name, "sh", "-c", _ENCRYPT)
            if status:
                raise OSError(error)
            return (folder / "ticket").read_bytes()

        deadline = Deadline(SECONDS)
        deadline.until(lambda: (folder / "spice").exists() or guest.poll() is not None, 0.1)
        try:
            ticket.see_picture(connect, "", deadline, encrypt)
        except (Fault, OSError) as failure:
            Deadline(2).until(lambda: guest.poll() is not None, 0.1)
            log.seek(0)
            why = log.read()[-400:] or getattr(failure, "detail", str(failure))
            return f"its QEMU shows no SPICE display: {one_line(why, limit=400)}"
    return ""
