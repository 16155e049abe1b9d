"""How an open desktop feels, and how many of them a node holds."""

import resource
import socket
import ssl
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from statistics import median, quantiles
from typing import Any, cast

import requests
import websocket

from harness import cloud, desktop, guests, hosts, network, user
from harness.benchmarks import Result
from harness.benchmarks.consoles import DOOR, megabytes
from harness.shell import wait_until
from kayobe_kerbside.canary import canary
from kayobe_kerbside.common.sockets import Deadline, dial

ROUNDS, KEYS = 12, 60
REFRESH_SECONDS = 0.03  # How often QEMU looks at a guest's screen.
SESSIONS, AT_ONCE = 200, 4
HELD_SECONDS = 70  # Past a password's life, QEMU's patience and the watchdog's.
WATCHDOG_SECONDS = 30

# As Kolla publishes it: HAProxy ends the browser's TLS, in front of Nova's own proxy.
_NOVAS_PROXY = """
(umask 077 && cd /var/lib/kerbside/config && cat kerbside-cert.pem kerbside-key.pem >/run/nova.pem)
printf '%s\\n' 'listen nova' 'mode http' 'bind :6443 ssl crt /run/nova.pem' 'bind :6480' \
    'timeout connect 9s' 'timeout client 1h' 'timeout server 1h' 'server a 127.0.0.1:6082' \
    >/run/nova-proxy.cfg
dpkg-deb --extract /opt/wheels/spice-html5.deb /var/lib/lab/web
systemd-run --collect --unit=nova-proxy haproxy -db -f /run/nova-proxy.cfg
docker exec --detach nova_conductor /opt/openstack/bin/nova-spicehtml5proxy \
    --config-file /etc/lab/nova.conf --web /var/lib/lab/web/usr/share/spice-html5
"""


def key_echo() -> Iterator[Result]:
    """Each key goes at another moment between two of QEMU's looks, and every way gets the same."""
    with novas_proxy(), user.inside("controller0"), canary.canaries(user.connect()) as canaries:
        guest = canaries.settled(canaries.boot("compute0")).id

        def ours() -> desktop.Desktop:
            query = user.console_url(canaries.member, guest).partition("?")[2]
            login = {"X-Auth-Token": cast(Any, canaries.member).session.get_token()}
            text = requests.get(f"{DOOR}/nova-console.vv?{query}", headers=login, timeout=30).text
            return desktop.from_file(text)

        def straight() -> desktop.Desktop:
            row = f"SELECT hypervisor, insecure_port FROM kerbside.consoles WHERE uuid = '{guest}'"
            host, port = cloud.sql(row).split()
            return desktop.Desktop(lambda: dial([host], int(port), Deadline(5)), "")

        def novas() -> desktop.Desktop:
            query = user.console_url(canaries.member, guest, kind="spice-html5").partition("?")[2]
            url = f"wss://{network.internal('controller0')}:6443/?{query}"
            return desktop.Desktop(lambda: cast(socket.socket, WebSocket(url)), "")

        echoes: dict[object, list[float]] = {way: [] for way in (ours, straight, novas)}
        time.sleep(5)  # The guest boots.
        for turn in range(ROUNDS):
            for way in (ours, straight, novas):
                with way() as opened:
                    time.sleep(0.5)
                    opened.echo()
                    for key in range(KEYS):
                        time.sleep(REFRESH_SECONDS * (1 + (key + turn / ROUNDS) / KEYS))
                        echoes[way].append(opened.echo(0x10 + len(echoes[way]) % 7) * 1000)

    for name, pick in (("median", median), ("99th percentile", lambda x: quantiles(x, n=100)[-1])):
        mine = pick(echoes[ours])
        for what, way, target in (("straight to QEMU", straight, 1.2), ("Nova's proxy", novas, 1)):
            detail = f"{mine:.1f} ms against {pick(echoes[way]):.1f} ms"
            yield Result(f"Key to echo, {name}, / {what}", mine / pick(echoes[way]), target, detail)


@contextmanager
def novas_proxy() -> Iterator[None]:
    hosts.on("controller0", "sh", "-ec", _NOVAS_PROXY)
    try:
        wait_until(lambda: ":6082 " in hosts.on("controller0", "ss", "-ltn"), "Nova's proxy")
        yield
    finally:
        stop = "systemctl stop nova-proxy; pkill --full 'bin/[n]ova-spicehtml5proxy'"
        hosts.on("controller0", "sh", "-c", stop, check=False)


class WebSocket:
    """As much of a socket as a ``Desktop`` uses."""

    def __init__(self, url: str, headers: Sequence[str] = ()) -> None:
        options = {"cert_reqs": ssl.CERT_NONE, "check_hostname": False}
        self._socket: Any = websocket.create_connection(
            url,
            30,
            sslopt=options,
            header=list(headers),
            subprotocols=["binary"],
            suppress_origin=True,
        )
        self._unread = b""
        self.settimeout = self._socket.settimeout
        self.close: Callable[[], None] = self._socket.shutdown

    def __enter__(self) -> "WebSocket":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fileno(self) -> int:
        return int(self._socket.fileno())

    def sendall(self, data: bytes) -> None:
        self._socket.send_binary(bytes(data))

    def recv(self, size: int) -> bytes:
        with suppress(websocket.WebSocketException):
            self._unread = self._unread or self._socket.recv() or b""
        data, self._unread = self._unread[:size], self._unread[size:]
        return data


def full_node() -> Iterator[Result]:
    """All come from one address, so HAProxy puts them on one node."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    door = desktop.secure(network.public("vip"), 5898)
    with guests.paused(SESSIONS + 1) as paused, user.inside("client"), ExitStack() as held:
        *passwords, one_too_many = guests.passwords(paused)
        start = time.monotonic()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            tries = [pool.submit(desktop.Desktop, door, each, desktop.EIGHT) for each in passwords]
        took = time.monotonic() - start
        faults = Counter(str(each.exception()) for each in tries if each.exception())
        opened = [held.enter_context(each.result()) for each in tries if not each.exception()]

        start = time.monotonic()
        with ThreadPoolExecutor() as pool:
            refusal = pool.submit(desktop.Desktop, door, one_too_many).exception()
        refused = time.monotonic() - start if refusal else float("inf")

        time.sleep(HELD_SECONDS)
        peak = max(map(megabytes, hosts.CONTROLLERS))
        whole = sum(each.open_channels() == 8 for each in opened)

        with ThreadPoolExecutor(len(opened)) as pool:
            pool.map(desktop.Desktop.close, opened[1:])
        with ThreadPoolExecutor() as pool:
            after = pool.submit(desktop.Desktop, door, one_too_many).exception()
        time.sleep(WATCHDOG_SECONDS)
        harmed = bool(after) + (opened[0].open_channels() != 8)
    detail = ", ".join([f"opened in {took:.0f} s, and held for {HELD_SECONDS} s", *faults])
    yield Result(f"Failures among {SESSIONS} sessions on one node", SESSIONS - whole, 0, detail)
    yield Result("That node, in MB", peak, 768, "proportional set size")
    yield Result("Seconds to refuse one more", refused, 1, str(refusal))
    detail = "one that stays, and one that opens just then"
    yield Result("Sessions harmed when all the others end at once", harmed, 0, detail)
