"""Makes the hosts and the site what Kayobe's ``host configure`` would leave, with no cloud yet."""

import os
import shutil
from pathlib import Path

from harness import hosts, network
from harness.kolla import images
from harness.paths import ENVIRONMENT, KOLLA, LAB, SITE, STANDIN, STATE
from harness.releases import NEWEST
from harness.shell import Failed, each, run

MARK = STATE / "kolla"
GALERA = ("controller0", "controller1", "compute1")
PROXYSQL = "usr/local/bin/proxysql"
APIS = {"keystone_api": 5000, "placement_api": 8780, "glance_api": 9292, "nova_api": 8774}

# Everything else is Ansible's default, so there is no pipelining and no Mitogen.
ANSIBLE_CFG = """\
[defaults]
host_key_checking = false
[ssh_connection]
ssh_extra_args = -o UserKnownHostsFile=/dev/null
"""
# systemd does this at boot everywhere but in a container.
SHARE_RUN = """\
[Service]
ExecStartPre=/bin/mount --make-shared /run
"""
# A privileged container gets no say over the machine's modules, clock or power. Nor over its
# limits, a capability that Docker 20 asks for even where the machine itself lacks it.
RUNC = """\
#!/bin/sh
for word; do
    case $flag in --bundle) spec=$word/config.json ;; --process) spec=$word ;; esac
    flag=$word
done
[ -z "$spec" ] || sed -Ei 's/"CAP_SYS_(MODULE|TIME|BOOT|RESOURCE)",//g' "$spec"
exec /usr/sbin/runc "$@"
"""
RESTORE = """
cd "$(mktemp --directory)"
gunzip --stdout "$(cat /backup/last_full_file)" | mbstream --extract
mariabackup --prepare --target-dir=.
find /var/lib/mysql -mindepth 1 -delete
mariabackup --copy-back --target-dir=. --datadir=/var/lib/mysql
"""


def is_chosen() -> bool:
    return MARK.exists()


def proxysql() -> Path:
    """The program that ``LAB_PROXYSQL`` names, or else the stand-in."""
    program = Path(os.environ.get("LAB_PROXYSQL") or STANDIN / "proxysql.py")
    if not program.is_file():
        raise Failed(f"LAB_PROXYSQL names {program}, which is not a file")
    return program


def has_real_proxysql() -> bool:
    placed = hosts.disk("controller0") / PROXYSQL
    return is_chosen() and not placed.read_bytes().startswith(b"#!")


def prepare(host: str) -> None:
    """Before the host first boots."""
    images.preload(host)
    disk = hosts.disk(host)
    shutil.copy(proxysql(), disk / PROXYSQL)
    (disk / "usr/local/sbin/runc").write_text(RUNC)
    (disk / "usr/local/sbin/runc").chmod(0o755)
    (disk / "lib/modules").mkdir(exist_ok=True)
    (disk / "etc/systemd/system/docker.service.d").mkdir()
    (disk / "etc/systemd/system/docker.service.d/lab.conf").write_text(SHARE_RUN)


def up() -> None:
    MARK.touch()
    shutil.copytree(KOLLA / "site", ENVIRONMENT, dirs_exist_ok=True)
    (SITE / "ansible.cfg").write_text(ANSIBLE_CFG)
    # Kayobe's default is a virtualenv on each host, which the example site turns off.
    (ENVIRONMENT / "inventory/group_vars/overcloud/interfaces.yml").write_text(
        "internal_interface: eth0\n"
    )
    each(_configure, hosts.OVERCLOUD)
    # Kolla's set_sysctl would do this, the last for haproxy_host_ipv4_tcp_retries2. All belong to
    # the host's own network namespace.
    binds = [f"net.ipv{version}.ip_nonlocal_bind=1" for version in (4, 6)]
    for host in hosts.CONTROLLERS:
        run(*network.enter(host), "sysctl", "--write", *binds, "net.ipv4.tcp_retries2=6")


def allow_mitogen() -> None:
    """Kolla's modules import some helpers late, and Mitogen looks for those among Ansible's."""
    venv = NEWEST.kolla_venv()
    [ansibles] = venv.glob("lib/*/site-packages/ansible/module_utils")
    shutil.copytree(venv / "share/kolla-ansible/ansible/module_utils", ansibles, dirs_exist_ok=True)


def revive_apis() -> bool:
    """Restarts each that gave up, as Placement does before MariaDB is up. True once all answer."""
    statuses = []
    for name, port in APIS.items():
        url = f"http://{network.internal('controller0')}:{port}"
        curl = ["curl", "-s", "--max-time", "5", "-o", "/dev/null", "-w", "%{http_code}", url]
        statuses.append(hosts.on("controller0", *curl, check=False))
        if statuses[-1] == "500":
            hosts.on("controller0", "systemctl", "restart", f"kolla-{name}-container")
    return set(statuses) <= {"200", "300"}


def restore_database() -> None:
    """From the last full backup, as Kolla's manual has it. The cluster then needs recovering."""
    host, unit = "controller0", "kolla-mariadb-container"
    image = hosts.on(host, "docker", "inspect", "--format={{.Config.Image}}", "mariadb").strip()
    mounts = "--volumes-from=mariadb", "--volume=mariadb_backup:/backup"
    for member in GALERA:
        hosts.on(member, "systemctl", "stop", unit)
    hosts.on(host, "docker", "run", "--rm", "--network=none", *mounts, image, "sh", "-ec", RESTORE)


def _configure(host: str) -> None:
    for name in ("kayobe", "kolla-ansible"):
        venv = LAB / "kayobe/venvs" / name
        hosts.on(host, "python3", "-m", "venv", "--without-pip", "--system-site-packages", venv)
    hosts.on(host, "usermod", "--append", "--groups=docker", "stack")
    hosts.on(host, "install", "--directory", "--owner=kolla", "--group=kolla", "/etc/kolla")
    if LAB.is_relative_to("/root"):  # Ansible's users must be able to reach them.
        hosts.on(host, "chmod", "o+x", "/root")
