"""Starts the lab's OpenStack, as it is before Kayobe has deployed anything."""

import csv
import hashlib

from harness import hosts, install, network
from harness.hosts import on
from harness.kolla import cloud as kolla
from harness.paths import CACHE, STANDIN
from harness.releases import RELEASES
from harness.shell import each, once, step

# These open nothing but the lab, which nothing outside its namespaces can reach.
PASSWORD = "lab-password"
BASE_IMAGE = "localhost/lab/python:3"
SNAPSHOT = CACHE / "databases"
DATABASES = ("keystone", "nova_api", "nova_cell0", "nova", "placement", "glance", "neutron")

# The precheck runs the QEMU in Kolla's image. The hypervisors get their own under that name.
LIBVIRT_IMAGE = "quay.io/openstack.kolla/nova-libvirt:{}-ubuntu-noble"
QEMU_ALONE = r"""
programs="/bin/sh /usr/bin/uname /usr/bin/qemu-system-$(uname -m) /usr/lib/*/qemu/ui-*"
image=$(tar -ch $programs $(ldd $programs | grep -Po '\s\K/\S+' | sort -u) | docker import -)
for name; do docker tag "$image" "$name"; done
"""
_STATS = """
import socket
sock = socket.socket(socket.AF_UNIX)
sock.connect("/var/lib/docker/volumes/haproxy_socket/_data/haproxy.sock")
sock.sendall(b"show stat\\n")
print(sock.makefile().read())
"""


def standin(host: str, *arguments: str) -> str:
    return on(host, "python3", "/opt/standin/containers.py", *arguments)


def sql(statements: str, check: bool = True, host: str = "controller0") -> str:
    client = ["mariadb", "--batch", "--skip-column-names", "--default-character-set=utf8mb4"]
    if kolla.is_chosen():
        client = ["docker", "exec", "-i", "mariadb", *client, "-uroot", f"-p{PASSWORD}"]
    return on(host, *client, input=statements, check=check)


def refused_logins() -> int:
    return int(sql("SHOW GLOBAL STATUS LIKE 'Access_denied_errors'").split()[1])


def requests_to(*apis: str) -> int:
    """As HAProxy counts them. The lab's own services don't go through it."""
    rows = csv.DictReader(on("controller0", "python3", "-c", _STATS).splitlines())
    fronts = (row for row in rows if row["svname"] == "FRONTEND")
    return sum(int(row["req_tot"]) for row in fronts if row["# pxname"].startswith(apis))


def supply(host: str) -> None:
    """What Kerbside's image is built from. The client plays the site's package mirror."""
    if host == "client":
        on(host, "systemd-run", "python3", "-m", "http.server", "--directory=/opt/wheels", "8080")
    if host in hosts.CONTROLLERS:
        on(host, "docker", "import", "/opt/images/python.tar", BASE_IMAGE)


def prepare() -> None:
    network.hold_vips()
    with step("Load the stand-ins' images"):
        each(_load_images, hosts.OVERCLOUD)


def up() -> None:
    """HAProxy is last, so a first precheck finds no Keystone, as on a new cloud."""
    try:
        with step("Start MariaDB and RabbitMQ"):
            standin("controller0", "up", "mariadb", "rabbitmq")
        _fill_databases()
        with step("Start Keystone, Placement, Glance, Neutron, Nova and HAProxy"):
            standin("controller0", "up", "control-plane")
            standin("controller0", "up", "haproxy")
    finally:  # The stand-in for Kolla's playbook waits for this.
        on("controller0", "touch", "/var/lib/lab-has-settled")


def _load_images(host: str) -> None:
    on(host, "docker", "import", "/opt/images/standin.tar", "localhost/lab/standin")
    if host in hosts.HYPERVISORS:
        names = [LIBVIRT_IMAGE.format(release) for release in RELEASES]
        on(host, "sh", "-ec", QEMU_ALONE, "sh", *names)


def _fill_databases() -> None:
    """Creating the schemas takes a minute, and loading a dump of them a few seconds."""
    for user in ("lab", "root", "root_shard_0"):
        sql(f"GRANT ALL ON *.* TO '{user}'@'%' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION")
    dump = SNAPSHOT / "dump.sql"

    def make() -> None:
        sql(";".join(f"CREATE DATABASE {name} CHARACTER SET utf8" for name in DATABASES))
        standin("controller0", "bootstrap")
        dump.write_text(on("controller0", "mariadb-dump", "--databases", *DATABASES))

    script = hashlib.sha256((STANDIN / "bootstrap.sh").read_bytes()).hexdigest()
    once(SNAPSHOT, (install.OPENSTACK_PACKAGES, script), "Create OpenStack's databases", make)
    sql(dump.read_text())


def admin_environment() -> dict[str, str]:
    url = sql(
        "SELECT url FROM keystone.endpoint WHERE interface = 'internal' AND url LIKE '%:5000%'"
    ).strip()
    return {
        "OS_AUTH_URL": url,
        "OS_INTERFACE": "internal",
        "OS_USERNAME": "admin",
        "OS_PASSWORD": PASSWORD,
        "OS_PROJECT_NAME": "admin",
        "OS_USER_DOMAIN_ID": "default",
        "OS_PROJECT_DOMAIN_ID": "default",
    }
