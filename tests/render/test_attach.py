"""What the real Kayobe makes of a site with no environment after attach, and after detach."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from harness.paths import ROOT
from harness.releases import NEWEST

from kayobe_kerbside.cli import main

BIN = Path(sys.prefix) / "bin"
PLAYBOOKS = Path(sys.prefix) / "share/kayobe/ansible"

SITE = {
    "inventory/hosts": "[controllers]\nctl0\n[network]\nctl0\n",
    "inventory/group_vars/overcloud/site.yml": (
        "ansible_connection: local\ninternal_interface: eth0\nnetwork_interfaces: [internal]\n"
    ),
    "networks.yml": (
        "{admin_oc_net_name: internal, internal_net_name: internal, public_net_name: internal,\n"
        " external_net_names: [], internal_cidr: 192.0.2.0/24, internal_vip_address: 192.0.2.2}"
    ),
    "network-allocation.yml": "internal_ips: {ctl0: 192.0.2.77}\n",
    "vault.yml": "vault_keys: '{{ kayobe_env_config_path }}/vault/keys.json'\n",
    "kolla/passwords.yml": "database_password: in-use\n",
    "kolla/certificates/ca/site.crt": "the site's CA\n",
    "ansible/see.yml": """
- hosts: localhost
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ lookup('env', 'SEEN') }}"
        content: "{{ [groups.overcloud, groups.network, internal_ips, vault_keys] | to_json }}"
""",
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def contents(root):
    files = filter(Path.is_file, root.rglob("*"))
    return {str(path.relative_to(root)): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A running cloud with no environment is attached, and detached again."""
    root = tmp_path_factory.mktemp("site")
    config, kolla = root / "etc/kayobe", root / "etc/kolla"
    machine = {
        "base_path": str(root / "opt"),
        "ssh_private_key_path": str(root / "key"),
        "kayobe_control_host_become": False,
        "os_distribution": "ubuntu",
    }
    write(config, {**SITE, "machine.yml": yaml.safe_dump(machine)})
    write(root, {"key": "private", "key.pub": "public"})
    shutil.copy(ROOT / "etc/kayobe/inventory/groups", config / "inventory")
    env = {
        **os.environ,
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "KAYOBE_CONFIG_PATH": str(config),
        "KOLLA_CONFIG_PATH": str(kolla),
        "KOLLA_VENV_PATH": os.environ.get("KOLLA_VENV_PATH") or str(NEWEST.kolla_venv()),
        "ANSIBLE_PIPELINING": "true",
        "ANSIBLE_CACHE_PLUGIN": "jsonfile",
        "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(root / "facts"),
        "ANSIBLE_GATHERING": "smart",
        "SEEN": str(root / "seen.json"),
    }

    def generate(environment, *first, works=True):
        playbooks = [PLAYBOOKS / name for name in (*first, "kolla-ansible.yml")]
        done = subprocess.run(
            ["kayobe", "playbook", "run", *playbooks, config / "ansible/see.yml"],
            env={**env, "KAYOBE_ENVIRONMENT": environment},
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == works, done.stdout[-3000:] + done.stderr[-3000:]
        seen = json.loads((root / "seen.json").read_text())
        return SimpleNamespace(
            output=done.stdout, seen=seen, kolla=contents(kolla), config=contents(config)
        )

    site = ["--config-path", str(config), "--environment", ""]
    assert main(["attach", *site]) == 0
    attached = generate("site", "ip-allocation.yml")
    attached.linked = (config / "environments/site/kolla/passwords.yml").is_symlink()
    forgotten = generate("", works=False)
    assert main(["detach", *site, "--kolla-config-path", str(kolla)]) == 0
    return SimpleNamespace(attached=attached, forgotten=forgotten, detached=generate(""))


def test_kayobe_sees_the_same_hosts_addresses_and_paths(story):
    assert story.attached.seen == story.detached.seen
    assert story.attached.seen[2] == {"ctl0": "192.0.2.77"}
    assert "environments/site/network-allocation.yml" not in story.attached.config


def test_kolla_gets_the_same_passwords_and_certificates(story):
    assert yaml.safe_load(story.attached.kolla["passwords.yml"])["database_password"] == "in-use"
    assert story.attached.kolla["passwords.yml"] == story.detached.kolla["passwords.yml"]
    assert story.attached.kolla["certificates/ca/site.crt"] == b"the site's CA\n"


def test_new_passwords_go_to_the_one_file_in_the_base_config(story):
    assert b"keystone_admin_password" in story.attached.config["kolla/passwords.yml"]
    assert story.attached.linked


def test_forgetting_the_environment_stops_kayobe_and_costs_no_password(story):
    assert "already used by environment site" in story.forgotten.output
    assert story.forgotten.config == story.attached.config


def test_after_detach_nothing_of_ours_is_generated(story):
    assert ".environment" not in story.detached.kolla
    assert b"spice" not in story.detached.kolla["globals.yml"]


def test_the_order_does_not_depend_on_the_hash_seed(tmp_path):
    lists = {"prod": "[ceph, ironic]", "test": "[ceph]", "ceph": "[]", "ironic": "[ceph]"}
    for name, listed in lists.items():
        write(tmp_path / "environments", {f"{name}/.kayobe-environment": f"dependencies: {listed}"})
    for name in ("prod", "test"):
        assert main(["attach", "--config-path", str(tmp_path), "--environment", name]) == 0
    code = (
        "from kayobe.utils import EnvironmentFinder as Finder\n"
        "for name in 'prod', 'test':\n"
        "    print(*(each for each in Finder('.', name).ordered() if '/' not in each))"
    )
    orders = {
        subprocess.check_output(
            [sys.executable, "-c", code], cwd=tmp_path, env={"PYTHONHASHSEED": seed}, text=True
        )
        for seed in "1234"
    }
    assert orders == {"ceph ironic kerbside prod\nceph kerbside test\n"}
