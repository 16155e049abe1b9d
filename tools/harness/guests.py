"""SPICE servers that Nova doesn't know, since it would take minutes to boot a crowd of guests.

Each gets the rows that Kerbside would make from Nova's answer.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from uuid import uuid4

from harness import cloud, hosts, network
from harness.shell import each

# The firewall opens 5900 to 6031. libvirt takes the lowest, and validation's listeners the highest.
LAST_PORT = 6025
NAME = "lab guest"

_PAUSED = """
while read -r uuid port; do
    qemu-system-x86_64 -S -m 16 -nodefaults -accel tcg,tb-size=1 -uuid $uuid \
        -device VGA,vgamem_mb=1 -spice port=$port,addr=$(hostname -i),disable-ticketing=on \
        -audiodev spice,id=sound -device intel-hda -device hda-duplex,audiodev=sound \
        -device qemu-xhci -chardev spicevmc,id=a,name=usbredir -device usb-redir,chardev=a \
        -chardev spicevmc,id=b,name=usbredir -device usb-redir,chardev=b \
        -daemonize -pidfile /run/paused-$port.pid </dev/null >/dev/null
done
"""


class Guest(NamedTuple):
    uuid: str
    address: str
    port: int


@contextmanager
def paused(count: int) -> Iterator[list[Guest]]:
    """Real QEMUs, each with sound and two USB ports, and so with eight channels."""
    addresses = [network.internal(host) for host in hosts.HYPERVISORS]
    guests = [Guest(str(uuid4()), addresses[n % 2], LAST_PORT - n // 2) for n in range(count)]

    def start(host: str) -> None:
        here = [guest for guest in guests if guest.address == network.internal(host)]
        lines = "".join(f"{guest.uuid} {guest.port}\n" for guest in here)
        hosts.on(host, "sh", "-ec", _PAUSED, input=lines)

    try:
        each(start, hosts.HYPERVISORS)
        with known(guests):
            yield guests
    finally:
        for host in hosts.HYPERVISORS:
            hosts.on(
                host, "sh", "-c", "kill $(cat /run/paused-*.pid); rm /run/paused-*", check=False
            )


def running() -> int:
    """How many of the paused guests haven't crashed."""
    count = "pgrep", "--count", "--full", "^qemu-system.*/run/paused-"
    return sum(int(hosts.on(host, *count, check=False)) for host in hosts.HYPERVISORS)


@contextmanager
def known(guests: Sequence[Guest]) -> Iterator[None]:
    rows = ", ".join(f"('kolla', '{u}', NOW(), '{at}', {port}, '{NAME}')" for u, at, port in guests)
    columns = "source, uuid, discovered, hypervisor, insecure_port, name"
    cloud.sql(f"INSERT INTO kerbside.consoles ({columns}) VALUES {rows}")
    try:
        yield
    finally:
        forget()


def forget() -> None:
    cloud.sql(
        "USE kerbside; DELETE auditevents FROM consoles STRAIGHT_JOIN auditevents"
        " ON (auditevents.source, auditevents.uuid) = (consoles.source, consoles.uuid)"
        f" WHERE name = '{NAME}'; DELETE FROM consoles WHERE name = '{NAME}'"
    )


def passwords(guests: Sequence[Guest]) -> list[str]:
    """Each is good for ten minutes."""
    made = [secrets.token_hex(24) for _ in guests]
    files = [
        f"'{secrets.token_hex(6)}', '{guest.uuid}', 'kolla', UNIX_TIMESTAMP()" for guest in guests
    ]
    sessions = ", ".join(f"({file})" for file in files)
    tokens = ", ".join(
        f"({file}, UNIX_TIMESTAMP() + 600, '{password}')"
        for file, password in zip(files, made, strict=True)
    )
    cloud.sql(
        f"USE kerbside; INSERT INTO mixin_history (id, server_id, source, seen) VALUES {sessions};"
        f" INSERT INTO consoletokens (session_id, uuid, source, created, expires, token)"
        f" VALUES {tokens}"
    )
    return made


def remember(count: int, days_ago: int) -> None:
    """Past consoles, each with three events in its audit trail."""
    then = f"NOW() - INTERVAL {days_ago} DAY"
    cloud.sql(
        "INSERT INTO kerbside.consoles (source, uuid, discovered, hypervisor, insecure_port, name)"
        f" SELECT 'kolla', UUID(), {then}, '192.0.2.1', 5900, '{NAME}'"
        f" FROM kerbside.seq_1_to_{count};"
        " INSERT INTO kerbside.auditevents (source, uuid, timestamp, message)"
        " SELECT source, uuid, discovered + INTERVAL seq SECOND, 'Channel created'"
        f" FROM kerbside.consoles, kerbside.seq_1_to_3 WHERE name = '{NAME}'"
        f" AND discovered > {then} - INTERVAL 1 HOUR AND discovered <= {then}"
    )
