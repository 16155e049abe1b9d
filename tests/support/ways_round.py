"""The ways to a screen that don't pass the front door, on either kind of lab."""

from contextlib import contextmanager, suppress

import websocket
from harness import hosts, network, user
from harness.paths import KOLLA_CONFIG
from harness.shell import wait_until

from kayobe_kerbside.common import spice

HTML5_PORT = 6082


def console_port(lab, server):
    token = lab.console_url(server).partition("=")[2]
    return lab.admin.compute.validate_console_auth_token(token).port


def ports_are_closed(lab):
    """On the hypervisor with firewalld, on the one without, and on each node."""
    guests = {"compute0": lab.guest, "compute1": lab.boot(lab.admin, host="compute1")}
    ports = {host: [console_port(lab, guest)] for host, guest in guests.items()}
    ports |= dict.fromkeys(hosts.CONTROLLERS, (13002, 13003, 5898, 5899))
    for host, own in ports.items():
        for asker in set(network.NUMBERS) - {host}:
            verdicts = {lab.reach(asker, network.internal(host), port) for port in own}
            assert verdicts == {"open" if asker in hosts.CONTROLLERS else "refused"}, (asker, host)
    for guest in guests.values():
        assert lab.fault(lab.console_url(guest)) == ""


def html5_answers(lab, host):
    """Whether QEMU answers through Nova's proxy, for either kind of token that it takes."""
    answers = []
    for kind in ("spice-html5", "spice-direct"):
        query = user.console_url(lab.admin, lab.guest.id, kind=kind).partition("?")[2]
        url = f"ws://{network.internal(host)}:{HTML5_PORT}/?{query}"
        link = websocket.create_connection(url, 30, subprotocols=["binary"], suppress_origin=True)
        with suppress(websocket.WebSocketException, ConnectionError):
            link.send_binary(spice.request(spice.MAIN, 0, [spice.CAPABILITIES]))
            answers.append(link.recv()[:4] == spice.MAGIC)
        link.close()
    return any(answers)


@contextmanager
def novas_proxy(lab, overridden):
    """Beside the quick lab's conductor, and on its config."""
    override = (KOLLA_CONFIG / "config/nova/nova-spicehtml5proxy.conf").read_text()
    write = "docker", "exec", "-i", "nova_conductor", "tee", "/tmp/override.conf"
    hosts.on("controller0", *write, input=override if overridden else "")
    files = "--config-file /etc/lab/nova.conf --config-file /tmp/override.conf"
    program = "/opt/openstack/bin/nova-spicehtml5proxy"

    def listens():
        return f":{HTML5_PORT} " in lab.on("controller0", "ss -ltn")

    lab.on("controller0", f"docker exec --detach nova_conductor {program} {files} --web /tmp")
    try:
        wait_until(listens, "Nova's proxy")
        yield
    finally:
        lab.on("controller0", "pkill --full 'bin/[n]ova-spicehtml5proxy'")
        wait_until(lambda: not listens(), "Nova's proxy to stop")
