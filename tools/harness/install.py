"""Installs what the lab is made of: one Debian tree, OpenStack, and Kerbside's wheels."""

import inspect
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from harness import horizon
from harness.paths import BUILD, CACHE, ROOT
from harness.releases import NEWEST
from harness.shell import alone, each, once, run, step

APT_LOCK = CACHE / "apt.lock"
ROOTFS = CACHE / "rootfs"
IMAGES = CACHE / "images"
OPENSTACK = CACHE / "openstack"
WHEELS = CACHE / "wheels"

SUITE = "bookworm"
MACHINE_PACKAGES = (
    "debootstrap",
    "iproute2",
    "openssh-client",
    "podman",
    "python3",
    "rsync",
    "runc",
)
BASE_PACKAGES = "python3 python3-venv"
HOST_PACKAGES = """
    systemd systemd-sysv dbus openssh-server sudo iproute2 iputils-ping procps curl ca-certificates
    firewalld nftables iptables docker.io docker-registry podman runc catatonit
    python3-docker python3-cryptography python3-libvirt python3-wsproto
    haproxy mariadb-server rabbitmq-server
    libvirt-daemon-system libvirt-clients qemu-system-x86 qemu-utils
    virt-viewer xvfb xauth x11-apps netpbm openbox xclip xdotool python3-gi gir1.2-gtk-3.0
    gstreamer1.0-plugins-base slapd python3-ldap python3-ldappool tinyproxy-bin
"""
OPENSTACK_PACKAGES = (
    "keystone==30.*", "nova==34.*", "openstack-placement==16.*", "glance==33.*", "neutron==29.*",
    "eventlet", "gunicorn", "pymysql",
)  # fmt: skip
# A privileged container shares the machine's kernel, so nothing that touches it may start.
# The cloud's daemons are masked because they run in the stand-ins for Kolla's containers.
MASKED = """
    systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket
    systemd-udev-trigger.service systemd-sysctl.service systemd-modules-load.service
    systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-timesyncd.service
    systemd-logind.service systemd-remount-fs.service systemd-pstore.service
    systemd-random-seed.service sys-kernel-config.mount sys-kernel-debug.mount
    sys-kernel-tracing.mount getty.target console-getty.service swap.target fstrim.timer
    apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service
    haproxy.service mariadb.service rabbitmq-server.service epmd.socket epmd.service
    libvirtd.service libvirtd.socket libvirtd-ro.socket libvirtd-admin.socket
    libvirt-guests.service virtlogd.socket virtlockd.socket slapd.service
"""


def apt(*packages: str) -> None:
    missing = [
        name
        for name in packages
        if run("dpkg-query", "-Wf", "${db:Status-Status}", name, check=False) != "installed"
    ]
    if missing:
        with alone(APT_LOCK), step(f"Install {' '.join(missing)}"):
            quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            run("apt-get", "update", check=False)  # One dead source of the machine's is no fault.
            run("apt-get", "install", "-y", "--no-install-recommends", *missing, env=quiet)


def everything() -> None:
    apt(*MACHINE_PACKAGES)
    recipe = (SUITE, BASE_PACKAGES, HOST_PACKAGES, MASKED, inspect.getsource(_rootfs))
    pins = (ROOT / "ansible/roles/kerbside_image/files/requirements.txt").read_text()
    mirror()  # Before anything else has apt's lock.
    # The tree takes longest, so the rest give way to it.
    lesser: list[Callable[[], object]] = [
        lambda: once(OPENSTACK, OPENSTACK_PACKAGES, "Install OpenStack", _openstack),
        lambda: once(WHEELS, pins, "Download Kerbside's wheels", lambda: _wheels(pins)),
        lambda: apt("chromium"),
        horizon.install,
        NEWEST.kolla_venv,
    ]
    with ThreadPoolExecutor() as pool:
        tree = pool.submit(once, ROOTFS, recipe, "Build the hosts' Debian tree", _rootfs)
        each(_gently, lesser)
        tree.result()


def _gently(job: Callable[[], object]) -> None:
    os.nice(19)  # On Linux this lowers the priority of one thread, and of what it starts.
    job()


@cache
def mirror() -> str:
    """The machine's own Debian mirror."""
    listing = "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"
    if not run(*listing):
        with alone(APT_LOCK):
            run("apt-get", "update", check=False)
    return run(*listing).split()[0]


def inside(tree: Path, script: str) -> None:
    mounted = f'mount -t proc proc {tree}/proc && exec chroot {tree} sh -ec "$0"'
    env = {"PATH": os.defpath + ":/usr/sbin:/sbin", "DEBIAN_FRONTEND": "noninteractive"}
    run("unshare", "--mount", "sh", "-c", mounted, script, env=env)


def debootstrap(suite: str, tree: Path) -> None:
    """The smallest Debian, set to install packages quickly and to start none of them."""
    run("debootstrap", "--variant=minbase", suite, tree, mirror())
    (tree / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (tree / "usr/sbin/policy-rc.d").chmod(0o755)
    (tree / "etc/dpkg/dpkg.cfg.d/lab").write_text(
        "force-unsafe-io\npath-exclude=/usr/share/doc/*\npath-exclude=/usr/share/locale/*\n"
    )


def _rootfs() -> None:
    debootstrap(SUITE, ROOTFS)
    install = "apt-get install -y --no-install-recommends {}; apt-get clean"
    inside(ROOTFS, "apt-get update; " + install.format(BASE_PACKAGES))
    IMAGES.mkdir(exist_ok=True)
    bulk = ["--exclude", "./usr/share/[dlm][oa][cn]*", "--exclude", "./var/lib/apt"]
    run("tar", "-C", ROOTFS, *bulk, "-cf", IMAGES / "python.tar", ".")
    inside(ROOTFS, install.format(" ".join(HOST_PACKAGES.split())))
    inside(
        ROOTFS,
        f"""
        groupadd --gid 42400 kolla
        useradd --create-home stack
        useradd --create-home --gid kolla kolla
        echo 'stack,kolla ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab
        systemctl mask {" ".join(MASKED.split())}
        systemctl disable docker-registry podman-restart podman podman.socket
        systemctl disable podman-auto-update.service podman-auto-update.timer
        rm -f /etc/libvirt/qemu/networks/autostart/* /etc/apt/sources.list
        : >/etc/resolv.conf
        """,
    )
    # The stand-ins borrow /usr from their host, so their image is little more than /etc.
    skeleton = [
        "etc",
        "bin",
        "sbin",
        "lib",
        "lib64",
        "tmp",
        "var/tmp",
        "var/run",
        "var/lock",
        "run",
    ]
    run("tar", "-C", ROOTFS, "-cf", IMAGES / "standin.tar", *skeleton)


def _openstack() -> None:
    """The hosts run this with their own Python, which is the machine's Debian one too."""
    run(
        "uv", "venv", "--relocatable", "--system-site-packages", "-p", "/usr/bin/python3", OPENSTACK
    )
    run("uv", "pip", "install", "--python", OPENSTACK, *OPENSTACK_PACKAGES)


def _wheels(pins: str) -> None:
    """Lays the wheels out in one folder, and as the package index of a site's local mirror."""
    pip = BUILD / "uv/bin/pip"
    wanted = [line for line in pins.splitlines() if not line.startswith("#")]
    flat = WHEELS / "all"
    run(pip, "--python", "/usr/bin/python3", "wheel", "--no-deps", "--wheel-dir", flat, *wanted)
    for wheel in flat.iterdir():
        project = WHEELS / re.sub(r"[_.]+", "-", wheel.name.split("-")[0]).lower()
        project.mkdir()
        (project / wheel.name).hardlink_to(wheel)
    run("apt-get", "download", "spice-html5", cwd=WHEELS)
    next(WHEELS.glob("spice-html5_*.deb")).rename(WHEELS / "spice-html5.deb")
