"""The lab as its users see it: OpenStack's APIs, and a real SPICE client on the host ``client``."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from openstack.connection import Connection

from harness import cloud, hosts, network, site
from kayobe_kerbside.api import login
from kayobe_kerbside.common import vv

# The viewer gets a screen of its own, and a picture is taken once it holds a thousand
# pixels of the grey of VGA's text.
VIEW = """
cd "$(mktemp -d)"
cat >console.vv
xvfb-run --auto-servernum --server-args='-screen 0 720x400x24' sh -c '
    remote-viewer --kiosk --kiosk-quit=on-disconnect console.vv >viewer.log 2>&1 &
    for try in $(seq 40); do
        sleep 0.5
        xwd -root -silent | xwdtopnm 2>/dev/null | pnmdepth 255 >screen.ppm
        ppmhist -noheader screen.ppm | grep -Eq "^\\s*(168\\s+){4}[0-9]{4}" && shown=yes && break
        kill -0 $! || break
    done
    kill $!
    [ "$shown" ] && pnmtopng screen.ppm >/root/console.png || { cat viewer.log >&2; exit 1; }
'
"""


@contextmanager
def inside(host: str = network.CONTROL) -> Iterator[None]:
    """Moves this thread, and those that it starts, onto a lab host's network."""
    resolve = socket.getaddrinfo

    def with_lab_names(name: str, *rest: Any, **options: Any) -> Any:
        return resolve(
            network.public("vip") if name == network.PUBLIC_NAME else name, *rest, **options
        )

    lab = Path("/run/netns", network.PREFIX + host)
    with Path("/proc/thread-self/ns/net").open() as home, lab.open() as away:
        os.setns(away, os.CLONE_NEWNET)
        try:
            with patch("socket.getaddrinfo", with_lab_names):
                yield
        finally:
            os.setns(home, os.CLONE_NEWNET)


def connect(
    user: str = "admin", password: str = cloud.PASSWORD, project: str = "admin"
) -> Connection:
    env = site.client_environment()
    auth = login.password(f"{env['OS_AUTH_URL']}/v3", user, password, project)
    return login.connect(auth, env.get("OS_CACERT", True), "internal", "RegionOne")


def console_url(
    connection: Any, server: str, protocol: str = "spice", kind: str = "spice-direct"
) -> str:
    console = {"remote_console": {"protocol": protocol, "type": kind}}
    path = f"/servers/{server}/remote-consoles"
    reply = connection.compute.post(path, json=console, microversion="2.99", raise_exc=True)
    return str(reply.json()["remote_console"]["url"])


def console_file(connection: Any, server: str, title: str) -> str:
    """Fetches it as a known user, and names its window."""
    return vv.changed(
        connection.session.get(console_url(connection, server)).text, {"title": title}
    )


def download(url: str) -> str:
    return hosts.on("client", "curl", "-fsSk", "--config", "-", input=f'url = "{url}"\n')


def picture(url: str) -> bytes:
    return picture_of(download(url))


def picture_of(console_file: str) -> bytes:
    """What remote-viewer shows, as a PNG. Fails unless the guest's grey text appears."""
    hosts.on("client", "sh", "-ec", VIEW, input=console_file)
    return (hosts.disk("client") / "root/console.png").read_bytes()
