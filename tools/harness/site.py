"""The working copy of ``etc/kayobe`` that the lab deploys, and the real Kayobe run on it."""

import os
import shutil
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen

import yaml

from harness import cloud, network
from harness.kolla import cloud as kolla
from harness.paths import ENVIRONMENT, KOLLA_CONFIG, LAB, ROOT, SITE, STANDIN
from harness.releases import NEWEST, RELEASES, Release
from harness.shell import Failed, run

KEY = LAB / "id_ed25519"
# The commands for which Kolla would start or stop containers.
STOOD_IN = ("deploy", "reconfigure", "upgrade", "prechecks", "stop", "destroy")

ANSIBLE_CFG = """\
[defaults]
host_key_checking = false
inject_facts_as_vars = false
deprecation_warnings = false
force_valid_group_names = ignore
display_skipped_hosts = false
timeout = 5
{more}
[ssh_connection]
pipelining = true
ssh_args = -o ControlMaster=auto -o ControlPersist=300s -o ServerAliveInterval=2
ssh_extra_args = -o UserKnownHostsFile=/dev/null
"""


def copy(target: Path) -> None:
    """Copies the example site, whose link to the mixin has to be made again."""
    shutil.copytree(ROOT / "etc/kayobe", target, symlinks=True)
    (target / "environments/kerbside").unlink()
    (target / "environments/kerbside").symlink_to(ROOT / "environments/kerbside")


def make_key(path: Path) -> None:
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)


def up() -> str:
    """Returns the public key that the hosts must accept."""
    shutil.rmtree(LAB, ignore_errors=True)
    copy(SITE)
    KOLLA_CONFIG.mkdir()
    make_key(KEY)
    machine = {
        "base_path": f"{LAB}/kayobe",
        "ssh_private_key_path": str(KEY),
        "ansible_ssh_private_key_file": str(KEY),
    }
    (SITE / "machine.yml").write_text(yaml.safe_dump(machine))
    (SITE / "ansible.cfg").write_text(ANSIBLE_CFG.format(more=""))
    known = {"keystone_admin_password": cloud.PASSWORD, "database_password": cloud.PASSWORD}
    (ENVIRONMENT / "kolla/passwords.yml").write_text(yaml.safe_dump(known))
    return KEY.with_suffix(".pub").read_text()


def kolla_ansible_cfg(site: Path, release: Release, facts: Path) -> None:
    """Only Kolla's own run is sped up with Mitogen. The mixin's playbooks run as at any site."""
    [mitogen] = release.kolla_venv().glob("lib/*/site-packages/ansible_mitogen")
    more = (
        f"strategy_plugins = {mitogen}/plugins/strategy\nstrategy = mitogen_linear\n"
        f"action_plugins = {STANDIN}/action_plugins\ninterpreter_python = /usr/bin/python3\n"
        f"fact_caching = jsonfile\nfact_caching_connection = {facts}\n"
        "display_ok_hosts = false\n"
    )
    (site / "kolla").mkdir(exist_ok=True)
    (site / "kolla/ansible.cfg").write_text(ANSIBLE_CFG.format(more=more))


def environment(site: Path, kolla_config: Path, release: Release) -> dict[str, str]:
    """``LAB_KAYOBE_VENV`` names a Kayobe to use in place of the one that has this checkout."""
    venv = os.environ.get("LAB_KAYOBE_VENV") or release.kayobe_venv()
    return {
        **os.environ,
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
        "PYTHONWARNINGS": "ignore",
        "KAYOBE_CONFIG_PATH": str(site),
        "KAYOBE_ENVIRONMENT": "lab",
        "KOLLA_CONFIG_PATH": str(kolla_config),
        "KOLLA_VENV_PATH": str(release.kolla_venv()),
    }


def kayobe(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The command and its environment. ``LAB_RELEASE`` chooses an older Kayobe and Kolla."""
    release = RELEASES[os.environ.get("LAB_RELEASE", NEWEST.name)]
    words = list(arguments)
    if not kolla.is_chosen():
        words += _stand_in_for_kolla(words, release)
    return [*network.enter(), "kayobe", *words], environment(SITE, KOLLA_CONFIG, release)


def deploy() -> Iterator[str]:
    """The lines of ``kayobe overcloud service deploy``, as they come."""
    command, env = kayobe(["overcloud", "service", "deploy"])
    last: deque[str] = deque(maxlen=40)
    with Popen(command, env=env, text=True, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT) as process:
        for line in process.stdout or ():
            last.append(line)
            yield line
    if process.returncode:
        raise Failed("".join(last))


def _stand_in_for_kolla(words: list[str], release: Release) -> list[str]:
    kolla_ansible_cfg(SITE, release, LAB / "facts")
    stood_in = words[:2] == ["overcloud", "service"] and set(words[2:3]) & set(STOOD_IN)
    if not stood_in or "--kolla-playbook" in words:
        return []
    # Beside Kolla's own playbooks it has Kolla's roles, plugins and variables.
    playbook = release.kolla_venv() / "share/kolla-ansible/ansible/lab.yml"
    shutil.copy(STANDIN / "kolla.yml", playbook)
    return ["--kolla-playbook", str(playbook)]


def client_environment() -> dict[str, str]:
    env = cloud.admin_environment()
    for authority in ENVIRONMENT.glob("kolla/certificates/ca/*"):
        env["OS_CACERT"] = str(authority)
    return env


def openstack(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    command = [*network.enter(), f"{sys.prefix}/bin/openstack", *arguments]
    return command, {**os.environ, **client_environment()}
