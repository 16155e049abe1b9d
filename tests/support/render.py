"""Runs the real Kayobe and Kolla-Ansible on a site, with no network and no host."""

import ipaddress
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml
from harness import install
from harness.paths import ROOT, STANDIN

from kayobe_kerbside.cli import main

ENVIRONMENT = "environments/cloud"
MIXIN = "environments/kerbside"
ISOLATED = ("unshare", "--map-root-user", "--net", "--mount")
KOLLA_PLAYBOOK = ROOT / "tests/render/kolla.yml"
# Most of a render's time would go on files that nothing of the mixin's can reach.
_POLICY = r"Ensuring config directories|_policy\b|_policy_file"
WANTED_TASKS = {
    "horizon": r"Ensuring config directories|kolla-settings",
    "keystone": _POLICY,
    "nova": rf"{_POLICY}|Copying over nova\.conf",
    "nova-cell": rf"{_POLICY}|Copying over nova\.conf",
    "loadbalancer": (
        r"Ensuring (config|\w*proxy)|config\.json|/haproxy/|proxysql(\.yaml|-ca)|copy-certs"
    ),
}
ANSIBLE_CFG = f"""\
[defaults]
action_plugins = {STANDIN}/action_plugins
deprecation_warnings = false
force_valid_group_names = ignore
inject_facts_as_vars = false
interpreter_python = /usr/bin/python3
[connection]
pipelining = true
"""


def write(root, files):
    """Text is written as it is, and anything else as YAML."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def contents(root):
    files = filter(Path.is_file, root.rglob("*"))
    return {str(path.relative_to(root)): path.read_text(errors="replace") for path in files}


def addresses(groups, cidr):
    hosts = dict.fromkeys(host for members in groups.values() for host in members)
    return {host: str(ipaddress.ip_network(cidr)[n]) for n, host in enumerate(hosts, start=10)}


def cloud(groups, internal="192.0.2.0/24", public=None):
    """The base config of a small cloud. A VIP is address 2, and the hosts begin at 10."""
    kinds = ("admin_oc", "provision_oc", "internal", "storage", "storage_mgmt")
    networks = {f"{kind}_net_name": "internal" for kind in kinds}
    networks |= {"public_net_name": "public" if public else "internal", "external_net_names": []}
    for name, cidr in {"internal": internal, "public": public}.items():
        if cidr:
            networks |= {
                f"{name}_cidr": cidr,
                f"{name}_vip_address": str(ipaddress.ip_network(cidr)[2]),
                f"{name}_ips": addresses(groups, cidr),
            }
    return {
        **{
            name: (ROOT / "etc/kayobe" / name).read_text()
            for name in ("globals.yml", "kolla.yml", "inventory/groups")
        },
        "inventory/hosts": "".join(
            "\n".join([f"[{group}]", *members, ""]) for group, members in groups.items()
        ),
        "inventory/group_vars/overcloud/interfaces.yml": {
            "internal_interface": "eth0",
            "public_interface": "eth1",
            "network_interfaces": ["internal", "public"] if public else ["internal"],
        },
        "networks.yml": networks,
        f"{ENVIRONMENT}/.kayobe-environment": {"dependencies": []},
    }


@dataclass(frozen=True)
class Render:
    release: str
    config: dict[str, str]  # $KOLLA_CONFIG_PATH
    hosts: dict[str, str]  # <host>/<path under /etc/kolla>

    @property
    def plan(self):
        """The plan as the mixin's templates saw it, at a site that has ``SHOW_PLAN``."""
        return json.loads(self.config["config/nova/plan.json"])


SHOW_PLAN = {"kolla/config/nova/plan.json": "{{ lookup('kerbside.mixin.plan') | to_json }}\n"}


class Site:
    def __init__(self, root, release, files, vault_password=None):
        install.apt("openssh-client", "python3", "rsync")
        self.root, self.release = root, release
        self.config, self.kolla_config = root / "etc/kayobe", root / "etc/kolla"
        machine = {"base_path": str(root / "opt"), "ssh_private_key_path": str(root / "key")}
        write(self.config, {"machine.yml": machine, "ansible.cfg": ANSIBLE_CFG, **files})
        write(root, {"key": "private", "key.pub": "public"})
        self.kolla_config.mkdir()
        self.env = {
            "HOME": str(root),
            "USER": "root",
            "LC_ALL": "C.UTF-8",
            "PATH": f"{release.kayobe_venv()}/bin:{os.defpath}",
            "KAYOBE_CONFIG_PATH": str(self.config),
            "KAYOBE_ENVIRONMENT": Path(ENVIRONMENT).name,
            "KOLLA_CONFIG_PATH": str(self.kolla_config),
            "KOLLA_VENV_PATH": str(release.kolla_venv()),
        }
        if vault_password:
            self.env["KAYOBE_VAULT_PASSWORD"] = vault_password

    def attach(self):
        assert main(["attach", *self._named()]) == 0
        return self

    def detach(self):
        assert main(["detach", *self._named(), "--kolla-config-path", str(self.kolla_config)]) == 0
        return self

    def _named(self):
        return "--config-path", str(self.config), "--environment", self.env["KAYOBE_ENVIRONMENT"]

    def kayobe(self, *words, works=True, **env):
        done = subprocess.run(
            [*ISOLATED, "kayobe", *map(str, words)],
            env=self.env | env,
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        (self.root / "kayobe.log").write_text(done.stdout)
        assert (done.returncode == 0) == works, done.stdout[-4000:]
        return done.stdout

    def play(self, *names, works=True):
        """Runs playbooks of the mixin. Every host is unreachable."""
        playbooks = [self.config / MIXIN / f"ansible/kerbside-{name}.yml" for name in names]
        return self.kayobe("playbook", "run", *playbooks, works=works)

    def render(self, *, kolla=True):
        """Generates Kolla's config, and then each host's unless ``kolla`` is false."""
        out = self.root / "hosts"
        shutil.rmtree(out, ignore_errors=True)
        networks = yaml.safe_load((self.config / "networks.yml").read_text())
        variables = {
            "ansible_connection": "local",
            "ansible_become": False,
            "render_addresses": networks["internal_ips"] if kolla else {},
        }
        write(self.root, {"render.yml": variables})
        [mitogen] = Path(self.env["KOLLA_VENV_PATH"]).glob("lib/*/site-packages/ansible_mitogen")
        self.kayobe(
            *("overcloud", "service", "configuration", "generate", "--skip-prechecks"),
            *("--node-config-dir", f"{out}/{{{{ inventory_hostname }}}}"),
            *("--kolla-playbook", self.beside_kollas(KOLLA_PLAYBOOK)),
            *("--kolla-extra-vars", f"@{self.root}/render.yml"),
            ANSIBLE_STRATEGY="mitogen_linear",
            ANSIBLE_STRATEGY_PLUGINS=f"{mitogen}/plugins/strategy",
        )
        return Render(self.release.name, contents(self.kolla_config), contents(out))

    def beside_kollas(self, playbook):
        """There a playbook has Kolla's roles, plugins and variables."""
        folder = self.root / "kolla-ansible"
        if not folder.exists():
            shutil.copytree(self.release.kolla_venv() / "share/kolla-ansible/ansible", folder)
        for role, wanted in WANTED_TASKS.items():
            config = folder / f"roles/{role}/tasks/config.yml"
            tasks = yaml.safe_load(config.read_text())
            kept = [task for task in tasks if re.search(wanted, str(task))]
            config.write_text(yaml.safe_dump(kept, sort_keys=False))
        return shutil.copy(playbook, folder)
