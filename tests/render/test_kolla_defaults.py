"""The defaults that the plan assumes are those of each release of Kolla-Ansible."""

import base64
import json
import re
import subprocess

import pytest
from harness.releases import NEWEST, RELEASES

from kayobe_kerbside.site.kolla import model
from tests.support.render import ISOLATED, write
from tests.support.site import PlainSite

OLDER = [pytest.param(r, marks=pytest.mark.slow) for r in RELEASES.values() if r is not NEWEST]
ALWAYS_SET = {
    "docker_namespace": "openstack.kolla",
    "enable_proxysql": True,
    "kolla_base_distro": "debian",
    "kolla_base_distro_version": "trixie",
    "kolla_enable_tls_external": False,
    "kolla_enable_tls_internal": False,
    "kolla_internal_fqdn": "internal.example.test",
    "kolla_internal_vip_address": "192.0.2.2",
    "openstack_release": "2026.2",
}
# Between them, these take each branch of each default.
SITES = {
    "plain": {},
    "single": {"haproxy_single_external_frontend": True, "docker_registry": ""},
    "tls": {
        "haproxy_single_external_frontend": True,
        "kolla_enable_tls_external": True,
        "kolla_enable_tls_internal": True,
        "kolla_external_vip_address": "203.0.113.2",
    },
}
NAMES = [*model.DEFAULTS, *model.ROLE_DEFAULTS]
# Older releases write this one out in each image's name.
INLINE = {"docker_image_url"}


def plain(value):
    """Kolla writes 'yes' for true, and numbers in quotes."""
    return {"yes": "true", "no": "false"}.get(word := str(value).lower(), word)


def ask_kolla(release, folder):
    venv = release.kolla_venv()
    for name in ("group_vars", "filter_plugins"):
        (folder / name).symlink_to(venv / "share/kolla-ansible/ansible" / name)
    wanted = {name: f"{{{{ {name} | default('absent') }}}}" for name in [*NAMES, *model.SINCE]}
    play = {
        "hosts": "all",
        "gather_facts": False,
        "vars_files": [f"{venv}/share/kolla-ansible/ansible/roles/nova-cell/defaults/main.yml"],
        "vars": {"wanted": wanted},
        "tasks": [{"debug": {"msg": "{{ wanted | to_json | b64encode }}"}}],
    }
    hosts = {name: ALWAYS_SET | variables for name, variables in SITES.items()}
    write(folder, {"play.yml": [play], "hosts.yml": {"all": {"hosts": hosts}}})
    output = subprocess.check_output(
        [*ISOLATED, venv / "bin/ansible-playbook", "-i", "hosts.yml", "play.yml"],
        cwd=folder,
        env={"HOME": str(folder), "LC_ALL": "C.UTF-8", "PATH": "/usr/bin:/bin"},
        stdin=subprocess.DEVNULL,
        text=True,
    )
    answers = re.findall(r'ok: \[(\w+)\] => \{\s+"msg": "(.*)"', output)
    return {host: json.loads(base64.b64decode(answer)) for host, answer in answers}


@pytest.mark.parametrize("release", [NEWEST, *OLDER], ids=lambda release: release.name)
def test_the_plan_works_out_what_kolla_does(release, tmp_path):
    theirs = ask_kolla(release, tmp_path)
    for name, variables in SITES.items():
        site = PlainSite(
            tmp_path,
            openstack_release=release.name,
            kolla_extra_globals=ALWAYS_SET | variables,
            kolla_external_vip_address=None,
            kolla_external_fqdn=None,
        )
        ours = model.Kolla(site, [])
        absent = {variable for variable, value in theirs[name].items() if value == "absent"}
        assert absent - INLINE == ours.lacks
        present = [variable for variable in NAMES if variable not in absent]
        assert {v: ours.maybe(v, plain) for v in present} == {
            v: plain(theirs[name][v]) for v in present
        }
