"""``tools/lab``: a real cloud on this one machine."""

import os
import sys

from harness import cloud, hosts, install, network, site
from harness.paths import SITE
from harness.releases import NEWEST
from harness.shell import Failed, step

NEEDS_ROOT = "The lab makes namespaces and containers, so it needs root"
USAGE = """\
usage: tools/lab up | down | status
       tools/lab exec HOST COMMAND...    run a command on a lab host, as root
       tools/lab kayobe ARGS...          run Kayobe on build/lab/site/etc/kayobe
       tools/lab openstack ARGS...       run the OpenStack client, as the administrator"""


def is_up() -> bool:
    return SITE.exists() and hosts.works("controller0", "test", "-e", "/var/lib/lab-is-up")


def up() -> None:
    if is_up():
        return
    install.everything()
    NEWEST.kolla_venv()
    down()
    with step("Boot the hosts"):
        network.up()
        hosts.up(site.up())
    cloud.up()
    hosts.on("controller0", "touch", "/var/lib/lab-is-up")


def down() -> None:
    hosts.down()
    network.down()


def main(arguments: list[str]) -> int:
    match arguments:
        case ["-h" | "--help"]:
            print(USAGE)
        case _ if os.geteuid():
            raise Failed(NEEDS_ROOT)
        case ["up"]:
            up()
        case ["down"]:
            down()
        case ["status"]:
            print(f"up: {' '.join(hosts.running())}" if is_up() else "down")
            return 0 if is_up() else 1
        case ["exec" | "kayobe" | "openstack", *_] if not is_up():
            raise Failed("The lab is down: run tools/lab up")
        case ["exec", host, *command] if command and host in hosts.ALL:
            os.execvp("env", hosts.podman("exec", "-i", host, *command))
        case ["kayobe", *rest]:
            os.execvpe("ip", *site.kayobe(rest))
        case ["openstack", *rest]:
            os.execvpe("ip", *site.openstack(rest))
        case _:
            print(f"{USAGE}\nhosts: {' '.join(hosts.ALL)}", file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except Failed as failure:
        sys.exit(str(failure))
