"""The shapes of site that are rendered, as files under etc/kayobe."""

from tests.support import pki
from tests.support.render import ENVIRONMENT, SHOW_PLAN, cloud

CERTIFICATES = f"{ENVIRONMENT}/kolla/certificates"
CONSOLE_TOKENS = "os_compute_api:os-console-auth-tokens"
SILENCE = (
    "http-request set-log-level silent if METH_GET { path_reg /os-console-auth-tokens/[^/]+$ }"
)
NOTHING = [{"name": "The site's own", "hosts": "localhost", "gather_facts": False}]


def certificates():
    root = pki.root()
    leaf = root.leaf("cloud.example.test", "192.0.2.2")  # The database is reached by the VIP.
    files = {
        "ca/root.crt": root.pem,
        "haproxy.pem": leaf.pem + leaf.key_pem,
        "haproxy-internal.pem": leaf.pem + leaf.key_pem,
        "proxysql-ca.pem": root.pem,
    }
    for name in ("backend", "proxysql", "mariadb"):
        files |= {f"{name}-cert.pem": leaf.pem, f"{name}-key.pem": leaf.key_pem}
    return {f"{CERTIFICATES}/{name}": text for name, text in files.items()}


def own_haproxy_template(name):
    """Kolla's, under a comment that shows who chose it."""
    kollas = "{{ lookup('template', 'templates/' ~ haproxy_service_template) }}"
    return {f"kolla/config/haproxy-config/{name}": f"# {name}\n{{% raw %}}{kollas}{{% endraw %}}\n"}


def lived_in():
    """A cloud on noVNC with files of its own everywhere, which gives SPICE to one hypervisor."""
    groups = {"controllers": ["ctl0"], "network": ["ctl0"], "compute": ["spice0", "vnc0"]}
    return {
        **cloud(groups, public="203.0.113.0/24"),
        **certificates(),
        "site.yml": {
            "public_fqdn": "cloud.example.test",
            "kolla_ansible_custom_passwords": {"site_password": "the site's"},
            "compute_firewalld_rules": [{"port": "9999/tcp"}],
        },
        # One setting in each place where a site may put it.
        "kerbside.yml": {"kerbside_keep_novnc": "yes"},
        "inventory/group_vars/all/kerbside.yml": {"kerbside_api_port": 13443},
        f"{ENVIRONMENT}/kerbside.yml": {"kerbside_secure_port": 15898},
        f"{ENVIRONMENT}/inventory/group_vars/all/kerbside.yml": {"kerbside_rate_limit": 77},
        f"{ENVIRONMENT}/inventory/hosts": "[kerbside-hypervisors]\nspice0\n",
        "kolla/globals.yml": (
            "{% set tls = 'yes' %}\n"
            "control_host: {{ ansible_facts.architecture }}\n"
            "{% if kolla_libvirt_tls | bool %}\n"
            "libvirt_tls_manage_certs: false\n"
            "{% endif %}\n"
            "kolla_enable_tls_external: '{{ tls }}'\n"
            "enable_ironic: true\n"
        ),
        # None of these ends in a newline.
        "kolla/config/global.conf": "[site]\nglobal = yes",
        "kolla/config/nova.conf": "[site]\nnova = yes\n[spice]\nstreaming_mode = all",
        "kolla/config/nova/nova-compute.conf": "[site]\nbase = yes",
        # Without its first newline, Kayobe 19 would join this one to the last, mixin or no mixin.
        f"{ENVIRONMENT}/kolla/config/nova/nova-compute.conf": "\n[site]\nenvironment = yes",
        "kolla/config/nova/spice0/nova.conf": "[site]\nhost = yes",
        "kolla/config/nova/spice0/nova-compute.conf": "[site]\nhost_and_service = yes",
        "kolla/config/nova/policy.yaml": {CONSOLE_TOKENS: "role:old", "site": "role:base"},
        f"{ENVIRONMENT}/kolla/config/nova/policy.yaml": {CONSOLE_TOKENS: "role:operator"},
        "kolla/config/keystone/policy.yaml": {"identity:list_groups": "role:auditor"},
        "kolla/config/haproxy/services.d/defaults.cfg": (
            "defaults\n    log global\n    mode http\n    default-server check\n"
            "    timeout connect 5s\n    timeout client 1m\n    timeout server 1m\n"
        ),
        "hooks/overcloud-service-deploy/pre.d/10-site.yml": NOTHING,
        "hooks/overcloud-service-deploy/post.d/unnumbered.yml": NOTHING,
    }


def all_in_one():
    """One host and one VIP, no TLS, and an environment that holds nothing."""
    return {
        **cloud({"controllers": ["aio"], "network": ["aio"], "compute": ["aio"]}),
        **SHOW_PLAN,
        **own_haproxy_template("haproxy_single_service_split.cfg.j2"),
        "site.yml": {
            "container_engine": "podman",
            "kolla_enable_nova_libvirt_container": False,
            "kolla_docker_registry": "registry.example.test:4000",
        },
        "kolla/globals.yml": {"nova_spice_html5": False},
    }


def spread_out():
    """Every part on hosts of its own, TLS everywhere, and one front end for all public APIs."""
    groups = {
        "controllers": ["ctl0", "ctl1", "ctl2"],
        "network": ["lb0", "lb1"],
        "compute": ["cmp0"],
        "kerbside": ["vdi0", "vdi1"],
    }
    return {
        **cloud(groups, public="203.0.113.0/24"),
        **certificates(),
        **SHOW_PLAN,
        **own_haproxy_template("nova-api.cfg"),
        "inventory/vdi": "[kerbside]\n[overcloud:children]\nkerbside\n",
        "site.yml": {
            "public_fqdn": "cloud.example.test",
            "kerbside_public_url": "https://console.example.test",
            "kolla_enable_tls_internal": True,
            "kolla_enable_tls_external": True,
            "kolla_enable_fluentd": True,
            "kolla_enable_central_logging": True,
        },
        "kolla.yml": {"kolla_ansible_target_venv": None},
        "kolla/globals.yml": {
            "kolla_enable_tls_backend": True,
            "haproxy_single_external_frontend": True,
            "enable_ironic": True,
            "nova_spice_html5": False,
        },
    }


def cells_on_ipv6():
    """Two cells, each with its own controller and noVNC beside SPICE, and an external database."""
    groups = {
        "controllers": ["ctl0"],
        "network": ["ctl0"],
        "compute": ["cmp1", "cmp2"],
        "cells": ["cell1", "cell2"],
    }
    top_level = {"control": "controllers", "cell-control": "cells", "storage": "storage"}
    top_level |= {name: name for name in ("network", "compute", "monitoring")}
    inventory = "".join(
        f"[in_cell{n}]\ncell{n}\ncmp{n}\n[conductor{n}]\ncell{n}\n[compute{n}]\ncmp{n}\n"
        f"[in_cell{n}:vars]\nnova_cell_name=cell{n}\nnova_cell_compute_group=compute{n}\n"
        f"nova_cell_conductor_group=conductor{n}\nnova_cell_novncproxy_group=conductor{n}\n"
        for n in (1, 2)
    )
    return {
        **cloud(groups, internal="2001:db8:1::/64", public="2001:db8:2::/64"),
        **SHOW_PLAN,
        "inventory/cells": "[cells]\n[overcloud:children]\ncells\n",
        "site.yml": {
            "kerbside_keep_novnc": True,
            "kolla_enable_cells": True,
            "kolla_enable_mariadb": False,
            "kolla_enable_proxysql": False,
            "kolla_overcloud_inventory_top_level_group_map": {
                name: {"groups": [group]} for name, group in top_level.items()
            },
        },
        "kolla/inventory/cells": inventory,
        "kolla/inventory/group_vars/overcloud.yml": {"database_address": "db.example.test"},
        # Kolla's own group_vars/all outranks this one.
        "kolla/inventory/group_vars/all.yml": {"database_port": 13306},
        "kolla/globals.yml": {
            "network_address_family": "ipv6",
            "use_preconfigured_databases": True,
        },
    }


def defaults():
    """Nothing is set."""
    groups = {"controllers": ["ctl0"], "network": ["ctl0"], "compute": ["cmp0"]}
    return {**cloud(groups), **SHOW_PLAN}


def one_vip_on_443():
    """Internal TLS on the only VIP, whose port 443 is free because Horizon is off."""
    groups = {"controllers": ["ctl0"], "network": ["ctl0"], "compute": ["cmp0"]}
    return {
        **cloud(groups),
        **certificates(),
        **SHOW_PLAN,
        "site.yml": {
            "kolla_enable_tls_internal": True,
            "kolla_enable_horizon": False,
            "kerbside_api_port": 443,
        },
    }


def no_haproxy():
    """The site's own load balancer stands in front. Kerbside's account is an administrator."""
    return {
        **cloud({"controllers": ["ctl0"], "network": ["ctl0"], "compute": ["cmp0"]}),
        **SHOW_PLAN,
        "site.yml": {
            "kolla_enable_haproxy": False,
            "kerbside_public_url": "https://console.example.test/",
            "kerbside_keystone_role": "admin",
        },
        "kolla/config/nova/policy.yaml": {"site": "role:base"},
        "kolla/config/nova.conf": "[consoleauth]\ntoken_ttl = 300\n",
    }
