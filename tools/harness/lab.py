"""``tools/lab``: a real cloud on this one machine."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import cloud, hosts, install, network, site
from harness.kolla import cloud as kolla
from harness.kolla import images
from harness.paths import SITE
from harness.shell import Failed, each, step

IS_UP = "/var/lib/lab-is-up"
NEEDS_ROOT = "The lab makes namespaces and containers, so it needs root"
USAGE = """\
usage: tools/lab up [--kolla] | down | status
       tools/lab exec HOST COMMAND...    run a command on a lab host, as root
       tools/lab kayobe ARGS...          run Kayobe on build/lab/site/etc/kayobe
       tools/lab openstack ARGS...       run the OpenStack client, as the administrator"""


def is_up() -> bool:
    return SITE.exists() and hosts.works("controller0", "test", "-e", IS_UP)


def up(by_kolla: bool = False) -> None:
    with starting(by_kolla):
        pass


@contextmanager
def starting(by_kolla: bool) -> Iterator[None]:
    """A deploy may begin within this, while the quick lab's OpenStack is still starting.

    There is one lab to a machine, so one of the other kind is taken down.
    """
    if is_up() and kolla.is_chosen() == by_kolla:
        yield
    elif by_kolla:
        _start_empty_hosts()
        yield
    else:
        install.everything()
        _boot()
        cloud.prepare()
        with ThreadPoolExecutor() as pool:
            started = pool.submit(_start_openstack)
            try:
                yield
            finally:
                started.result()


def _start_empty_hosts() -> None:
    kolla.proxysql()  # A wrong path is refused before the long build.
    install.everything()
    images.build()
    _boot(kolla.prepare)
    kolla.up()
    hosts.on("controller0", "touch", IS_UP)


def _start_openstack() -> None:
    cloud.up()
    hosts.on("controller0", "touch", IS_UP)


def _boot(prepare: Callable[[str], None] = lambda _host: None) -> None:
    down()
    with step("Boot the hosts"):
        network.up()
        hosts.create(site.up())
        each(prepare, hosts.OVERCLOUD)
        each(hosts.boot, hosts.ALL)
        each(cloud.supply, hosts.ALL)


def down() -> None:
    hosts.down()
    network.down()


def main(arguments: list[str]) -> int:
    match arguments:
        case ["-h" | "--help"]:
            print(USAGE)
        case _ if os.geteuid():
            raise Failed(NEEDS_ROOT)
        case ["up"] | ["up", "--kolla"]:
            up(by_kolla="--kolla" in arguments)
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
