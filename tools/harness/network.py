"""The lab's two networks. They live in namespaces of their own and lead nowhere else."""

import os
import shutil
from pathlib import Path

from harness.shell import run

PREFIX = "kerbside-lab-"
SWITCH = "switch"
CONTROL = "control"  # Where Kayobe runs.
PUBLIC_NAME = "cloud.example.test"

# The last byte of each address, on both networks.
NUMBERS = {
    CONTROL: 5, "controller0": 10, "controller1": 11, "compute0": 20, "compute1": 21, "client": 50,
}  # fmt: skip
VIP = 2
# The client has a leg on the internal network so that it can show what the firewall refuses.
ON_PUBLIC = (CONTROL, "controller0", "controller1", "client")
# The networks in which the machine's own programs run, and must resolve the lab's names.
_NAMES = [Path("/etc/netns", PREFIX + host) for host in (CONTROL, "client")]


def internal(host: str) -> str:
    return f"198.51.100.{NUMBERS.get(host, VIP)}"


def internal6(host: str) -> str:
    return f"2001:db8::{NUMBERS[host]}"


def public(host: str) -> str:
    return f"203.0.113.{NUMBERS.get(host, VIP)}"


def hosts_file() -> str:
    lines = ["127.0.0.1 localhost", f"{public('vip')} {PUBLIC_NAME}"]
    return "\n".join(lines + [f"{internal(host)} {host}" for host in NUMBERS]) + "\n"


def enter(host: str = CONTROL) -> list[str]:
    """What to put before a command so that it runs on the machine's files, in a lab network."""
    return ["ip", "netns", "exec", PREFIX + host]


def ip(host: str, *commands: str) -> None:
    run("ip", "-netns", PREFIX + host, "-batch", "-", input="\n".join(commands) + "\n")


def up() -> None:
    for name in (SWITCH, *NUMBERS):
        run("ip", "netns", "add", PREFIX + name)
    ip(SWITCH, *(f"link add {bridge} up type bridge" for bridge in ("internal", "public")))
    for host in NUMBERS:
        _plug(host, "eth0", "internal", f"{internal(host)}/24", f"{internal6(host)}/64 nodad")
        if host in ON_PUBLIC:
            _plug(host, "eth1", "public", f"{public(host)}/24")
    for names in _NAMES:
        names.mkdir(parents=True, exist_ok=True)
        (names / "hosts").write_text(hosts_file())
        (names / "resolv.conf").write_text("")


def hold_vips() -> None:
    """Keepalived's work, where it doesn't run."""
    _vips("add")


def drop_vips(host: str = "controller0") -> None:
    """A host's network outlives its power, where a real one would forget these."""
    if vip_holder() == host:
        _vips("delete", host)


def vip_holder() -> str:
    ask = "-oneline", "address", "show", "to", internal("vip")
    return "".join(host for host in ON_PUBLIC if run("ip", "-netns", PREFIX + host, *ask))


def _vips(verb: str, host: str = "controller0") -> None:
    vips = {"eth0": internal("vip"), "eth1": public("vip")}
    ip(host, *(f"addr {verb} {vip}/32 dev {device}" for device, vip in vips.items()))


def _plug(host: str, device: str, bridge: str, *addresses: str) -> None:
    port = f"{bridge}{NUMBERS[host]}"
    ip(
        SWITCH,
        f"link add {port} master {bridge} up type veth peer name {device} netns {PREFIX}{host}",
    )
    ip(
        host,
        "link set lo up",
        f"link set {device} up",
        *(f"addr add {a} dev {device}" for a in addresses),
    )


def down() -> None:
    for namespace in Path("/run/netns").glob(f"{PREFIX}*"):
        # Only the lab puts processes here: SSH masters, mostly, and a test that calls this.
        pids = set(run("ip", "netns", "pids", namespace.name, check=False).split())
        if others := pids - {str(os.getpid())}:
            run("kill", "-KILL", *others, check=False)
        run("ip", "netns", "delete", namespace.name)
    for names in _NAMES:
        shutil.rmtree(names, ignore_errors=True)
