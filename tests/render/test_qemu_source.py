"""The image that the real Kolla-Ansible gives each host, with ``kerbside_qemu_source``."""

import json

import pytest
from harness.releases import RELEASES

from tests.support.render import ENVIRONMENT, Site, cloud, write

SITES, DERIVED = "pulp.example.test/libvirt:v7", "localhost/kerbside/nova-libvirt:v7"


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_only_a_chosen_hypervisor_runs_it_and_kollas_pull_and_version_check_do_not(
    release, tmp_path
):
    files = cloud({"controllers": ["ctl0"], "compute": ["cmp0", "cmp1"]}) | {
        "kerbside.yml": {"kerbside_qemu_source": " AlmaLinux", "kerbside_keep_novnc": True},
        "inventory/spice": "[kerbside-hypervisors]\ncmp1\n",
        f"{ENVIRONMENT}/kolla/globals.yml": {
            "nova_libvirt_image": "pulp.example.test/libvirt",
            "nova_libvirt_tag": "v7",
        },
    }
    site = Site(tmp_path, release, files).attach()

    def note(name, **more):
        return {"set_fact": {name: "{{ nova_libvirt_image_full }}"}, **more}

    def images(action):
        found = {"content": "{{ [runs, asks] | to_json }}", "dest": f"{tmp_path}/{{{{ host }}}}"}
        save = {
            "copy": found,
            "delegate_to": "localhost",
            "vars": {"host": "{{ inventory_hostname }}"},
        }
        tasks = [note("runs"), note("asks", delegate_to="cmp0"), save]
        write(tmp_path, {"ask.yml": [{"hosts": "compute", "gather_facts": False, "tasks": tasks}]})
        site.kayobe(
            *("kolla", "ansible", "run", action, "--skip-hooks", "all"),
            *("--kolla-playbook", site.beside_kollas(tmp_path / "ask.yml")),
        )
        return [json.loads((tmp_path / host).read_text()) for host in ("cmp0", "cmp1")]

    assert images("deploy") == [[SITES, SITES], [DERIVED, SITES]]
    assert images("pull") == [[SITES, SITES], [SITES, SITES]]
