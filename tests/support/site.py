"""A site of any size that needs no Ansible, and what its hosts look like when all is well."""

import json
import shutil
from functools import cache
from ipaddress import ip_address
from pathlib import Path

import jinja2
import yaml
from ansible.plugins.loader import init_plugin_loader
from harness.releases import NEWEST

from kayobe_kerbside.agent.engine import Container
from kayobe_kerbside.agent.node import CONTAINERS, Status
from kayobe_kerbside.agent.survey import ConfigCopies, Survey
from kayobe_kerbside.firewall import checks as firewall
from kayobe_kerbside.plan import nova
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.run.facts import HostFacts
from kayobe_kerbside.site.config import Site

MIXIN = Path(__file__).parents[2] / "environments/kerbside"
DEFAULTS = yaml.safe_load((MIXIN / "inventory/defaults.yml").read_bytes())["all"]["vars"]
ENVIRONMENT = "environments/prod"
LISTENER_PORT = 6031

# The few of Kayobe's variables that the plan reads.
KAYOBE = {
    "openstack_release": "2026.2",
    "kolla_openstack_release": "{{ openstack_release }}",
    "kolla_config_path": "/etc/kolla",
    "kolla_base_distro": "debian",
    "kolla_base_distro_version": "trixie",
    "kolla_docker_namespace": "openstack.kolla",
    "kolla_internal_vip_address": "10.0.0.2",
    "kolla_internal_fqdn": "{{ kolla_internal_vip_address }}",
    "kolla_external_vip_address": "192.0.2.2",
    "kolla_external_fqdn": "cloud.example.com",
    "kolla_enable_tls_internal": "no",
    "kolla_enable_tls_external": "no",
    "kolla_enable_haproxy": "yes",
    "kolla_enable_mariadb": "yes",
    "kolla_enable_nova": "yes",
    "kolla_enable_nova_libvirt_container": "yes",
    "kolla_enable_proxysql": "yes",
    "compute_libvirt_enable_tls": False,
    "controller_ironic_inspector_group": "controllers",
    "kolla_overcloud_inventory_kolla_top_level_groups": [
        "control",
        "network",
        "compute",
        "monitoring",
        "storage",
        "deployment",
    ],
    "kolla_overcloud_inventory_top_level_group_map": {
        "control": {"groups": ["controllers"]},
        "network": {"groups": ["network"]},
        "compute": {"groups": ["compute"]},
        "monitoring": {"groups": ["monitoring"]},
        "compute-vgpu": {"groups": ["compute-vgpu"]},
    },
    "internal_net_name": "internal",
    "internal_interface": "eth0",
    "public_net_name": "public",
    "public_interface": "eth1",
}

init_plugin_loader()
_JINJA = jinja2.Environment(
    undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
)
_JINJA.filters["to_json"] = json.dumps
_template = cache(_JINJA.from_string)


class PlainSite(Site):
    """The environment ``prod``, which depends on the mixin. Keywords are the site's variables.

    ``files`` maps a path under the base config to its text or bytes. ``groups`` adds or replaces
    inventory groups, and each host in them gets an address on the internal network.
    """

    def __init__(
        self, folder, *, controllers=2, hypervisors=2, groups=None, files=None, **variables
    ):
        base = Path(folder, "etc/kayobe")
        mixin, environment = base / "environments/kerbside", base / ENVIRONMENT
        if not mixin.exists():
            shutil.copytree(MIXIN, mixin, ignore=shutil.ignore_patterns("ansible", "hooks"))
            environment.mkdir()
            (mixin / "ansible").symlink_to((MIXIN / "ansible").resolve())

        control = [f"controller{number}" for number in range(controllers)]
        compute = [f"compute{number}" for number in range(hypervisors)]
        groups = {"controllers": control, "network": control, "compute": compute} | (groups or {})
        everyone = list(dict.fromkeys(host for hosts in groups.values() for host in hosts))
        self.groups = {"all": everyone, "overcloud": everyone} | groups

        first = ip_address("10.0.0.10")
        layout = {
            "kolla_ansible_venv": str(NEWEST.kolla_venv()),
            "kayobe_config_path": str(base),
            "kayobe_env_config_path": str(environment),
            "kayobe_env_search_paths": [str(mixin), str(environment)],
            "internal_ips": {host: str(first + number) for number, host in enumerate(everyone)},
        }
        self.variables = DEFAULTS | KAYOBE | layout | variables
        for name, content in (files or {}).items():
            self.write(name, content)

    def write(self, name, content):
        path = self.base / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def get(self, name, host="localhost"):
        value = self.variables.get(name)
        if isinstance(value, str) and "{{" in value:
            return _template(value).render(self.variables)
        return value

    def names(self):
        return self.variables.keys()

    def read(self, path):
        self.check_size(path)
        return path.read_text("utf-8-sig", errors="replace")

    def render(self, path, text=None, /, **variables):
        try:
            return _template(self.read(path) if text is None else text).render(
                self.variables | variables
            )
        except jinja2.TemplateError as error:
            what = f"its Jinja can't be rendered: {error}"
            raise Refused(Problem(what, self.where(path), "correct it")) from None


def container(*, running=True, ours=False):
    return Container(running=running, ours=ours, image_id="0a1b", pid=100)


def bare_survey(host):
    """A host on which nothing is deployed yet."""
    services = ("nova-compute", "nova-conductor", "nova-scheduler")
    return Survey(
        hostname=host,
        distro="debian",
        time=0.0,
        containers={},
        nova={service: _layers(None) for service in services},
        haproxy=_layers(None),
        patched_haproxy=_layers(None),
        proxysql=_layers(None),
        lacks_libvirt_image=False,
        engine_fault="",
        html5_is_open=False,
        listeners=[],
        spice_ports=[],
        guests={},
        staged=False,
        pending_restart=[],
        has_image=False,
        runs_another_image=False,
        qemu=None,
    )


def bare_cloud(plan):
    return {host: HostFacts(survey=bare_survey(host), skew=0.0) for host in plan.hosts}


def healthy_cloud(plan):
    """What validation sees once the plan is deployed. No two hosts share an object."""
    cloud = bare_cloud(plan)
    for host in plan.groups.hypervisors:
        _deploy_hypervisor(plan, host, cloud[host])
    for host in plan.groups.nodes:
        _deploy_node(plan, cloud[host])
    for host in plan.groups.balancers:
        _deploy_balancer(plan, cloud[host])
    for host in plan.button.hosts:
        stamp = plan.button.door["stamp"]
        cloud[host]["button"] = {"silence": "", "stamp": stamp, "fault": "", "door": ""}
    for row in plan.firewall:
        for host in row.hosts:
            cloud[host]["firewall"] = {
                "firewalld": True, "added": [], "removed": [], "kept": 0, "fault": "",
                "lacks_nftables": False,
            }  # fmt: skip

    vips = plan.door.internal_vip, plan.door.external_vip
    outsiders = firewall.outsiders(plan, list(cloud))
    for host in (*plan.groups.nodes, *plan.groups.balancers, *outsiders):
        cloud[host]["reach"] = {
            f"{address} {port}": "open"
            if plan.may_dial(host, port) or address in vips
            else "refused"
            for address, port in firewall.targets(plan, cloud, host)
        }
    return cloud


def _layers(options):
    if options is None:
        return ConfigCopies(generated=None, running=None)
    return ConfigCopies(generated=dict(options), running=dict(options))


def _deploy_hypervisor(plan, host, seen):
    options = {
        nova.ENABLED: "true",
        nova.BASE_URL: plan.door.url,
        nova.ADDRESS: plan.hosts[host].address,
        nova.LISTEN: plan.hosts[host].address,
        nova.VNC: str(bool(plan.settings.keep_novnc)).lower(),
    }
    survey = seen["survey"]
    survey["containers"] |= {"nova_compute": container(), "nova_libvirt": container()}
    survey["nova"]["nova-compute"] = _layers(options)
    survey.update(qemu=True, spice_ports=[5900])
    seen["listener_port"] = LISTENER_PORT


def _deploy_node(plan, seen):
    seen["survey"]["containers"] |= {name: container(ours=plan.managed) for name in CONTAINERS}
    if plan.managed:
        seen["survey"].update(staged=True, has_image=True)
        identity = {"seed": "5eed", "subject": "50b1", "CA": "ca01"}
        seen["node"] = Status(
            health="ok", drained=False, database="", schema="f00d", schema_wanted="f00d",
            self_test="", log_free=2**30, identity=identity,
        )  # fmt: skip


def _deploy_balancer(plan, seen):
    survey = seen["survey"]
    survey["containers"] |= {"haproxy": container(), "proxysql": container()}
    survey.update(haproxy=_layers({"stamp": plan.haproxy_stamp}), proxysql=_layers({}))
