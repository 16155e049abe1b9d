"""How long a far user waits for the picture, in the real ``remote-viewer``."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from uuid import uuid4

from harness import bare, delay, guests, hosts, network, staff, user, viewer
from harness.benchmarks import Result
from kayobe_kerbside.common import vv

ROUNDS, ROUND_TRIP = 7, 0.1
_PORT, _TLS_PORT = guests.LAST_PORT, guests.LAST_PORT - 1
_QEMU = """
mkdir -p /run/far && cd /run/far
qemu-system-x86_64 -S -m 16 -nodefaults -uuid {uuid} -device VGA -daemonize -pidfile pid \
    -spice port={port},tls-port={tls},addr=$(hostname -i),disable-ticketing=on,x509-dir=/run/far \
    </dev/null >/dev/null
"""


def first_picture() -> Iterator[Result]:
    with user.inside(), staff.member("desk") as member:
        ours = user.download(user.console_url(member.cloud, member.server.id))
    # A bare Kerbside's file is ours without the line that we add.
    plain = "".join(line for line in ours.splitlines(True) if "secure-channels" not in line)
    with bare.beside_ours(), _qemu() as guest, user.inside("client"), ExitStack() as far:

        def way(text: str, host: str, port: int, tls_port: int) -> str:
            ports = (
                far.enter_context(delay.far_away(host, p, ROUND_TRIP)) for p in (port, tls_port)
            )
            return vv.changed(text, dict(zip(("port", "tls-port"), map(str, ports), strict=True)))

        files = [
            way(ours, network.public("vip"), 5899, 5898),
            way(plain, bare.ADDRESS, 5899, 5898),
            way(ours, guest.address, _PORT, _TLS_PORT),
        ]
        rounds = [[_seconds(text, guest) for text in files] for _ in range(ROUNDS)]
    mine, *others = map(median, zip(*rounds, strict=True))
    targets = ("bare Kerbside", 0.8), ("straight to QEMU over TLS", 1.15)
    for (name, target), theirs in zip(targets, others, strict=True):
        detail = f"medians of {ROUNDS}: {mine:.2f} s against {theirs:.2f} s"
        yield Result(f"First picture from 100 ms away / {name}", mine / theirs, target, detail)


def _seconds(text: str, guest: guests.Guest) -> float:
    [password] = guests.passwords([guest])
    with viewer.viewing(vv.changed(text, {"host": "127.0.0.1", "password": password}), 0):
        return viewer.pictures()[0] - viewer.first_connection()


@contextmanager
def _qemu() -> Iterator[guests.Guest]:
    """With TLS beside plaintext, on Kerbside's own certificate."""
    guest = guests.Guest(str(uuid4()), network.internal("compute0"), _PORT)
    names = {"ca-cert": "ca", "server-cert": "cert", "server-key": "key"}
    hosts.on("compute0", "mkdir", "-p", "/run/far")
    for name, ours in names.items():
        text = hosts.on("controller0", "cat", f"/var/lib/kerbside/config/kerbside-{ours}.pem")
        hosts.on("compute0", "tee", f"/run/far/{name}.pem", input=text)
    hosts.on("compute0", "sh", "-ec", _QEMU.format(uuid=guest.uuid, port=_PORT, tls=_TLS_PORT))
    try:
        with guests.known([guest]):
            yield guest
    finally:
        hosts.on("compute0", "sh", "-c", "kill $(cat /run/far/pid); rm -r /run/far")
