"""For generated sites, each of Kolla's values in the plan is what the real Kolla-Ansible has."""

import json
import random

import pytest
import yaml
from harness.releases import NEWEST, RELEASES

from tests.support.render import ENVIRONMENT, Site, cloud, write

CHOICES = {
    "database_address": ["db.example.test", "db2.example.test"],
    "database_port": [3307, "13306"],
    "docker_namespace": ["own", "other"],
    "docker_registry": ["registry.example.test:4000", "pulp.example.test"],
    "enable_proxysql": ["yes", False],
    "haproxy_single_external_frontend": ["yes", False],
    "keystone_admin_project": ["operators", "root"],
    "keystone_admin_user": ["boss", "chief"],
    "keystone_internal_fqdn": ["id.example.test", "id2.example.test"],
    "keystone_internal_port": [5001, "35357"],
    "kolla_enable_tls_backend": [True, "no"],
    "kolla_enable_tls_external": ["yes", False],
    "kolla_enable_tls_internal": [True, "no"],
    "kolla_external_fqdn": ["a.example.test", "b.example.test"],
    "mariadb_default_database_shard_id": [1, "2"],
    "nova_libvirt_tag": ["pinned", "latest"],
    "nova_spice_html5": [False, "yes"],
    "openstack_region_name": ["North", "South"],
    "openstack_tag": ["old", "new"],
}
PLACES = [
    "extra",
    *(
        f"{layer}kolla/{name}"
        for layer in ("", f"{ENVIRONMENT}/")
        for name in (
            "globals.yml", "inventory/group_vars/all.yml", "inventory/group_vars/overcloud/a.yml",
            "inventory/hosts.yml",
        )
    ),
]  # fmt: skip
SPELLINGS = ["{{ %s }}", "{{ %s | default('never') }}", "{{ absent | default(%s) }}"]
# Each works only inside Kayobe's role.
STOCK_SERVICES = [
    "lookup('template', playbook_dir ~ '/roles/kolla-ansible/templates/overcloud-services.j2')",
    "kolla_overcloud_inventory_default_services",
    "lookup('template', role_path ~ '/templates/overcloud-services.j2')",
    "lookup('template', 'overcloud-services.j2')",
]

THEIRS = {
    "keystone_internal": "keystone_internal_url ~ '/v3'",
    "keystone_public": "keystone_public_url ~ '/v3'",
    "region": "openstack_region_name",
    "admin_user": "keystone_admin_user",
    "admin_project": "keystone_admin_project",
    "internal_tls": "kolla_enable_tls_internal | bool",
    "backend_tls": "kolla_enable_tls_backend | bool",
    "libvirt_image": "nova_libvirt_image_full",
    "libvirt_in_container": "enable_nova_libvirt_container | bool",
    "image_distro": "kolla_base_distro",
    "db_host": "database_address",
    "db_port": "database_port | int",
    "db_proxysql": "enable_proxysql | bool",
    "db_tls": "database_enable_tls_internal | bool",
    "db_root_user": "mariadb_shard_root_user_prefix ~ mariadb_default_database_shard_id"
    " if enable_proxysql | bool else database_user",
    "door_host": "kolla_external_fqdn",
    "door_internal_vip": "kolla_internal_vip_address",
    "door_external_vip": "kolla_external_vip_address",
    "door_single_frontend": "haproxy_single_external_frontend | bool",
    "balancers": "groups.loadbalancer",
    "hypervisors": "groups.compute",
    "console_proxies": "groups['nova-spicehtml5proxy']"
    # Kolla's own default is the boolean, so this is the site's choice.
    " if html5_is_enabled | bool and nova_spice_html5 | default('') == 'yes' else []",
}


def generated(seed):
    draw = random.Random(seed)
    balancers = draw.choice([["ctl0"], ["lb0"]])
    groups = {
        "controllers": ["ctl0"],
        "network": balancers,
        "compute": ["cmp0"],
        "monitoring": ["mon0"],
    }
    networks = draw.choice([{}, {"public": "203.0.113.0/24"}, {"internal": "2001:db8:1::/64"}])
    held, helpers = {place: {} for place in PLACES}, {}
    for name, values in CHOICES.items():
        for place in draw.sample(PLACES, draw.choice([0, 1, 2, 2])):
            value = draw.choice(values)
            if place != "extra" and draw.random() < 0.5:
                helpers[helper := f"site_{len(helpers)}"] = value
                value = draw.choice(SPELLINGS) % helper
            held[place][name] = value
    held[draw.choice(PLACES[2:5])] |= helpers
    # Kolla's default beats these places, so its value wouldn't show that the site had chosen.
    for place in (each for each in PLACES if each.endswith(("all.yml", "hosts.yml"))):
        held[place].pop("nova_spice_html5", None)

    files = cloud(groups, **networks)
    files["site.yml"] = {
        "kolla_extra_globals": held.pop("extra"),
        "kolla_enable_tls_internal": draw.choice([True, "no"]),
        "kolla_enable_nova_libvirt_container": draw.choice(["yes", False]),
    }
    stock = STOCK_SERVICES[seed % len(STOCK_SERVICES)]
    files["site.yml"]["kolla_overcloud_inventory_custom_services"] = (
        f"{{{{ {stock} }}}}\n[nova-spicehtml5proxy:children]\nnetwork\n"
    )
    for place, variables in held.items():
        text = yaml.safe_dump({"all": {"vars": variables}} if "hosts" in place else variables)
        files[place] = f"{{% raw %}}\n{text}{{% endraw %}}\n" if "globals" in place else text
    if group := draw.choice(["", "loadbalancer", "nova-spicehtml5proxy"]):
        files["kolla/inventory/more"] = f"[{group}:children]\nmonitoring\n"
    return files


def written(expression, path):
    copy = {"content": f"{{{{ {expression} | to_json }}}}", "dest": str(path)}
    return {"copy": copy, "delegate_to": "localhost"}


def the_plans(site):
    task = written("lookup('kerbside.mixin.plan')", site.root / "plan.json")
    write(site.root, {"plan.yml": [{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]})
    site.kayobe("playbook", "run", site.root / "plan.yml")
    plan = json.loads((site.root / "plan.json").read_text())
    found = plan["cloud"] | plan["groups"]
    for prefix, part in ("db", "database"), ("door", "door"):
        found |= {f"{prefix}_{name}": value for name, value in plan[part].items()}
    return {name: found[name] for name in THEIRS}


def kollas(site):
    every = (
        "{" + ", ".join(f"'{name}': ({expression})" for name, expression in THEIRS.items()) + "}"
    )
    # Importing a role gives the play its defaults, whether or not its tasks run.
    role = {"import_role": {"name": "nova-cell", "tasks_from": "stop"}, "tags": "never"}
    # An older Ansible works out the whole table of services for one entry, and that needs facts.
    defaults = site.release.kolla_venv() / "share/kolla-ansible/ansible/roles/nova-cell/defaults"
    services = yaml.safe_load((defaults / "main.yml").read_text())["nova_cell_services"]
    entry = {"html5_is_enabled": services["nova-spicehtml5proxy"]["enabled"]}
    tasks = [role, written(every, site.root / "kolla.json") | {"vars": entry}]
    write(site.root, {"ask.yml": [{"hosts": "ctl0", "gather_facts": False, "tasks": tasks}]})
    site.kayobe(
        *("overcloud", "service", "configuration", "generate", "--skip-prechecks"),
        *("--node-config-dir", site.root / "hosts", "--skip-hooks", "all"),
        *("--skip-tags", "kolla-openstack"),
        *("--kolla-playbook", site.beside_kollas(site.root / "ask.yml")),
    )
    return json.loads((site.root / "kolla.json").read_text())


def in_any_order(values):
    return {name: sorted(each) if isinstance(each, list) else each for name, each in values.items()}


CASES = [
    pytest.param(release, seed, id=f"{name}-{seed}", marks=[] if in_ci else pytest.mark.slow)
    for number, (name, release) in enumerate(reversed(RELEASES.items()))
    for seed in range(5 * number, 5 * number + 5)
    for in_ci in [release is NEWEST and seed < 2]
]


@pytest.mark.parametrize(("release", "seed"), CASES)
def test_the_plan_has_kollas_own_values(release, seed, tmp_path):
    site = Site(tmp_path, release, generated(seed)).attach()
    assert in_any_order(the_plans(site)) == in_any_order(kollas(site))
