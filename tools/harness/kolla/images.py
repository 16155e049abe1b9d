"""Builds Kolla's images with ``kolla-build``, once, into a Docker store that each host copies."""

import configparser
import inspect
import shutil
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import horizon, hosts, install
from harness.paths import BUILD, CACHE, KOLLA
from harness.releases import NEWEST
from harness.shell import Failed, each, once, run, wait_until

NAMESPACE = "localhost/kolla"
TAG = "lab"
IMAGES = """
    cron kolla-toolbox haproxy keepalived proxysql mariadb-server memcached rabbitmq
    keystone-api keystone-fernet keystone-ssh glance-api placement-api neutron-server
    nova-api nova-conductor nova-scheduler nova-compute nova-libvirt nova-ssh
    nova-novncproxy nova-spicehtml5proxy horizon
"""
SUITE = "trixie"
# What kolla-toolbox would take from Ansible Galaxy.
COLLECTIONS = """
    ansible/mariadb ansible/mysql ansible/posix openstack/cloud community/general
    community/library_inventory_filtering_v1 community/mysql community/rabbitmq
"""
# Kolla's sources that come from elsewhere than PyPI. The lab uses none of them.
PLUGINS = """
    mariadb-server-plugin-mariadb-docker nova-base-plugin-blazar
    neutron-base-plugin-neutron-fwaas neutron-base-plugin-networking-baremetal
    neutron-base-plugin-networking-generic-switch neutron-base-plugin-networking-sfc
    neutron-base-plugin-tap-as-a-service neutron-base-plugin-vpnaas-agent
    neutron-server-plugin-neutron-dynamic-routing
"""
DASHBOARDS = """
    blazar-dashboard cloudkitty-dashboard designate-dashboard fwaas-dashboard heat-dashboard
    ironic-ui magnum-ui manila-ui masakari-dashboard mistral-dashboard neutron-vpnaas-dashboard
    octavia-dashboard tacker-dashboard trove-dashboard watcher-dashboard
"""
PROJECTS = {
    pin.split("==")[0].removeprefix("openstack-"): pin
    for pin in (*install.OPENSTACK_PACKAGES, *horizon.RELEASES["newest"])
    if "==" in pin
}

HOME = CACHE / "kolla-images"
DEBIAN = HOME / "debian"
SOURCES = HOME / "sources"
TOOL = HOME / "kolla-build"
STORE = DEBIAN / "store"  # It outlives a failed build, so that the next starts from its layers.
LOGS = HOME / "logs"
SOCKET = HOME / "run/docker.sock"
SPICE, MIRROR = "qemu-system-modules-spice", install.IMAGES / "debian-mirror"

# Processes must leave a container's top cgroup before Docker can make any beneath it.
DOCKERD = f"""
mkdir /sys/fs/cgroup/init && echo $$ >/sys/fs/cgroup/init/cgroup.procs
exec dockerd --host=unix://{SOCKET} --bridge=none --iptables=false --ip-forward=false
"""


def build() -> None:
    version, debian = NEWEST.kolla_ansible, inspect.getsource(_debian)
    each(
        lambda arguments: once(*arguments),
        [
            (DEBIAN, debian, f"Build a Debian {SUITE} tree", _debian),
            (SOURCES, (PROJECTS, COLLECTIONS), "Download OpenStack's sources", _sources),
            (TOOL, version, "Install kolla-build", lambda: _tool(version)),
        ],
    )
    recipe = [file.read_text() for file in (KOLLA / "template-overrides.j2", KOLLA / "repos.yaml")]
    once(LOGS, (version, debian, IMAGES, PROJECTS, recipe), "Build Kolla's images", _images)


def preload(host: str) -> None:
    """Gives a host that is yet to boot every image. Layers never change, so they are linked."""
    store = hosts.docker_store(host)
    run("cp", "--archive", STORE / "image", store)
    run("cp", "--archive", "--link", STORE / "overlay2", store)


def spice_package() -> None:
    """Downloads the package that gives the image's QEMU its SPICE, for a mirror in the lab."""

    def download() -> None:
        version = f"$(dpkg-query -Wf '${{Version}}' {SPICE})"
        script = f"apt-get update; cd /tmp; apt-get download {SPICE}={version}"
        command = "run", "--name=fetch", "--network=host", f"{NAMESPACE}/nova-libvirt:{TAG}"
        with _builder():
            hosts.on("builder", *_docker("rm", "--force", "fetch"), check=False)
            hosts.on("builder", *_docker(*command, "sh", "-ec", script))
            hosts.on("builder", *_docker("cp", "fetch:/tmp/.", str(SOCKET.parent)))
            hosts.on("builder", *_docker("rm", "fetch"))
        for package in SOCKET.parent.glob("*.deb"):
            shutil.move(package, MIRROR)

    build()
    once(MIRROR, LOGS.stat().st_mtime, f"Download {SPICE}", download)


def _debian() -> None:
    tree = DEBIAN / "tree"
    install.debootstrap(SUITE, tree)
    # Kolla adds Debian's backports of OpenStack with extrepo. The lab's come from PyPI.
    (tree / "usr/local/bin/extrepo").symlink_to("/bin/true")
    # pip trusts what the machine trusts, which a package mirror may need.
    trusted = ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt"
    shutil.copy(trusted, tree / "etc/pip-ca.crt")
    (tree / "etc/pip.conf").write_text("[global]\ncert = /etc/pip-ca.crt\n")
    run("tar", "-C", tree, "--exclude=./var/cache/apt/archives/*.deb", "-cf", DEBIAN / "tar", ".")
    run("rm", "-rf", "--one-file-system", tree)


def _sources() -> None:
    pip = [BUILD / "uv/bin/pip", "--python", NEWEST.kolla_venv(), "download", "--no-deps"]
    for project, pin in PROJECTS.items():
        run(*pip, "--no-binary", pin.split("==")[0], "--dest", SOURCES / project, pin)
    # OpenStack's constraints aren't on PyPI, so pip takes the newest of each library.
    (SOURCES / "requirements").mkdir()
    (SOURCES / "requirements/upper-constraints.txt").touch()
    [bundle] = NEWEST.kolla_venv().glob("lib/*/site-packages/ansible_collections")
    for name in COLLECTIONS.split():
        shutil.copytree(bundle / name, SOURCES / "ansible_collections" / name)


def _tool(version: str) -> None:
    run("uv", "venv", "--python", NEWEST.python, TOOL)
    run("uv", "pip", "install", "--python", TOOL, f"kolla=={version}", "docker")


def _config() -> Path:
    local = {f"{name}-base": next((SOURCES / name).iterdir()) for name in PROJECTS}
    local["horizon"] = local.pop("horizon-base")
    local["openstack-base"] = local["kolla-toolbox"] = SOURCES / "requirements"
    local["kolla-toolbox-additions-collections"] = SOURCES / "ansible_collections"
    config = configparser.RawConfigParser()
    config["DEFAULT"] = {
        "base": "debian",
        "base_image": "localhost/lab/debian",
        "base_tag": SUITE,
        "namespace": NAMESPACE,
        "tag": TAG,
        "pull": "false",
        "buildkit": "false",
        "network_mode": "host",
        "threads": "4",
        "retries": "1",
        "logs_dir": str(LOGS),
        "repos_yaml": str(KOLLA / "repos.yaml"),
        "template_override": str(KOLLA / "template-overrides.j2"),
    }
    config.read_dict({name: {"type": "local", "location": path} for name, path in local.items()})
    unused = *PLUGINS.split(), *(f"horizon-plugin-{name}" for name in DASHBOARDS.split())
    config.read_dict({name: {"enabled": False} for name in unused})
    with (HOME / "kolla-build.conf").open("w") as file:
        config.write(file)
    return Path(file.name)


@contextmanager
def _builder() -> Iterator[None]:
    """Docker from the hosts' tree, on the machine's network, where it can reach packages."""
    for folder in (STORE, SOCKET.parent):
        folder.mkdir(exist_ok=True)
    SOCKET.unlink(missing_ok=True)
    hosts.configure_podman()
    run(*hosts.podman(
        "run", "--detach", "--replace", "--name=builder", "--privileged", "--network=host",
        f"--volume={STORE}:/var/lib/docker", f"--volume={SOCKET.parent}:{SOCKET.parent}",
        f"--volume={DEBIAN}/tar:/tar:ro", "--rootfs", f"{install.ROOTFS}:O", "sh", "-c", DOCKERD,
    ))  # fmt: skip
    try:
        wait_until(lambda: hosts.works("builder", *_docker("info")), "Docker to start")
        yield
    finally:
        run(*hosts.podman("rm", "--force", "builder"))


def _docker(*arguments: str) -> list[str]:
    return ["docker", f"--host=unix://{SOCKET}", *arguments]


def _images() -> None:
    base = f"localhost/lab/debian:{SUITE}"
    with _builder():
        if not hosts.works("builder", *_docker("inspect", base)):
            hosts.on("builder", *_docker("import", "/tar", base))
        wanted = [f"^{name}$" for name in IMAGES.split()]
        command = ["env", f"DOCKER_HOST=unix://{SOCKET}", f"{TOOL}/bin/kolla-build"]
        with (LOGS / "kolla-build.log").open("w") as log:
            done = subprocess.run(
                [*command, f"--config-file={_config()}", *wanted], stdout=log, stderr=log
            )
        if done.returncode:
            raise Failed(f"kolla-build failed. Each image has a log in {LOGS}")
        hosts.on("builder", *_docker("image", "prune", "--force"))
