"""The lab's hosts: Podman containers that boot systemd, with SSH, firewalld and Docker."""

import json
import os
from pathlib import Path

from harness import horizon, install, network
from harness.paths import GUEST, STANDIN, STATE
from harness.shell import run, succeeds, wait_until

CONTROLLERS = ("controller0", "controller1")
HYPERVISORS = ("compute0", "compute1")
OVERCLOUD = (*CONTROLLERS, *HYPERVISORS)
ALL = (*OVERCLOUD, "client")
WITHOUT_FIREWALLD = ("compute1", "client")  # Kayobe's default is to have none.

CONTAINERS_CONF = """\
[containers]
default_ulimits = ["nofile=20000:20000", "nproc=4096:4096"]
cgroupns = "private"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""
# As Kolla sets Docker up.
DAEMON_JSON = {
    "bridge": "none",
    "iptables": False,
    "ip-forward": False,
    "default-cgroupns-mode": "private",
    "insecure-registries": ["client:5000"],
}
REGISTRIES_CONF = '[[registry]]\nlocation = "client:5000"\ninsecure = true\n'
# Nested Podman needs a private cgroup namespace, and doesn't take that from containers.conf.
# Given any limit, it also forgets that file's, and asks for more processes than the machine allows.
PODMAN = """\
#!/bin/sh
export BUILDAH_ISOLATION=chroot
[ "$1" = container ] && case $2 in run | create) shift ;; esac
case $* in *--ulimit*) more=--ulimit=nproc=4096 ;; esac
case $1 in run | create) verb=$1 && shift && set -- "$verb" --cgroupns=private $more "$@" ;; esac
exec /usr/bin/podman "$@"
"""
OPENSTACK_PORTS = (80, 443, 5000, 8774, 8780, 9292, 9696)


def podman(*arguments: object) -> list[str]:
    """Podman with a store of the lab's own, so that the machine's containers are never touched."""
    store = ["--root", f"{STATE}/podman", "--runroot", "/run/kerbside-lab", "--storage-driver=vfs"]
    return [
        "env",
        f"CONTAINERS_CONF={STATE}/containers.conf",
        "podman",
        *store,
        *map(str, arguments),
    ]


def on(host: str, *command: object, check: bool = True, input: str = "") -> str:
    return run(*podman("exec", "-i", host, *command), check=check, input=input)


def works(host: str, *command: object) -> bool:
    return succeeds(*podman("exec", host, *command))


def disk(host: str) -> Path:
    """The host's root folder, as the machine sees it."""
    return STATE / host / "root"


def pid(host: str) -> int:
    return int(run(*podman("inspect", "--format={{.State.Pid}}", host)))


def running() -> list[str]:
    if not (STATE / "containers.conf").exists():
        return []
    return [host for host in ALL if works(host, "true")]


def docker_store(host: str) -> Path:
    return STATE / host / "docker"


def configure_podman() -> None:
    STATE.mkdir(parents=True, exist_ok=True)
    (STATE / "containers.conf").write_text(CONTAINERS_CONF)


def create(public_key: str) -> None:
    configure_podman()
    for host in ALL:
        _lay_disk(host, public_key)
        _create(host)


def _lay_disk(host: str, public_key: str) -> None:
    for folder in ("root", "upper", "work", "docker", "containers"):
        (STATE / host / folder).mkdir(parents=True)
    layers = f"lowerdir={install.ROOTFS},upperdir={STATE / host}/upper,workdir={STATE / host}/work"
    run("mount", "-t", "overlay", "overlay", "-o", layers, disk(host))
    ports = "".join(f'<port protocol="tcp" port="{port}"/>' for port in OPENSTACK_PORTS)
    files = {
        "etc/hostname": host,
        "etc/hosts": network.hosts_file(),
        "etc/machine-id": os.urandom(16).hex() + "\n",
        "etc/docker/daemon.json": json.dumps(DAEMON_JSON),
        "etc/containers/containers.conf": CONTAINERS_CONF,
        "etc/containers/registries.conf": REGISTRIES_CONF,
        "etc/firewalld/zones/trusted.xml": '<zone target="ACCEPT"><interface name="eth0"/></zone>',
        "etc/firewalld/zones/public.xml": f'<zone><interface name="eth1"/>{ports}</zone>',
        "usr/local/bin/podman": PODMAN,
        "home/stack/.ssh/authorized_keys": public_key,
        "home/kolla/.ssh/authorized_keys": public_key,
    }
    for name, text in files.items():
        (disk(host) / name).parent.mkdir(parents=True, exist_ok=True)
        (disk(host) / name).write_text(text)
    (disk(host) / "usr/local/bin/podman").chmod(0o755)
    if host in WITHOUT_FIREWALLD:
        (disk(host) / "etc/systemd/system/firewalld.service").symlink_to("/dev/null")


def _create(host: str) -> None:
    volumes = {
        docker_store(host): "/var/lib/docker",
        STATE / host / "containers": "/var/lib/containers",
        STANDIN: "/opt/standin:ro",
        install.OPENSTACK: "/opt/openstack",  # Writable, so that its bytecode is compiled once.
        horizon.HOME: "/opt/horizon",
        GUEST: "/opt/guest:ro",
        install.IMAGES: "/opt/images:ro",
        install.WHEELS: "/opt/wheels:ro",
    }
    run(*podman(
        "create", "--name", host, "--hostname", host, "--no-hosts", "--dns=none",
        "--systemd=always", "--privileged", "--cgroupns=private", "--env", "container=podman",
        "--network", f"ns:/run/netns/{network.PREFIX}{host}",
        *(f"--volume={source}:{target}" for source, target in volumes.items()),
        "--rootfs", disk(host), "/sbin/init",
    ))  # fmt: skip


def boot(host: str) -> None:
    run(*podman("start", host))
    # The host's own copy. While it sees one that doesn't work, libvirt starts a QEMU to ask about
    # it at every call, and a guest takes twelve seconds longer to boot.
    on(host, "rm", "--force", "/dev/kvm")
    wait_until(
        lambda: works(host, "systemctl", "is-active", "multi-user.target"), f"{host} to boot"
    )


def power_off(host: str) -> None:
    run(*podman("stop", "--time=0", "--ignore", host))


def down() -> None:
    if (STATE / "containers.conf").exists():
        run(*podman("rm", "--all", "--force", "--time=0"), check=False)
    mounts = run("findmnt", "--list", "--noheadings", "--output=TARGET").splitlines()
    for mount in sorted(mounts, reverse=True):
        if mount.startswith((f"{STATE}/", "/run/kerbside-lab/")):
            run("umount", "--lazy", mount, check=False)
    # Podman tidies up after a container in a process of its own, which may still write here.
    remove = "rm", "-rf", "--one-file-system", STATE, "/run/kerbside-lab"
    wait_until(lambda: succeeds(*remove), f"{STATE} to be removed", 30)
