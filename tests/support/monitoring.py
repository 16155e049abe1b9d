"""The mixin's monitoring files for a given plan, and a real Prometheus that runs on them."""

import json
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import jinja2
import requests
import yaml
from ansible.plugins.filter.urlsplit import split_url
from harness import install
from harness.paths import ROOT
from harness.releases import NEWEST
from harness.shell import run, wait_until

from kayobe_kerbside.common.sockets import in_url
from kayobe_kerbside.site import values

CONFIG = ROOT / "environments/kerbside/kolla/config"
JOBS = "prometheus/prometheus.yml.d/65-kerbside-mixin.yml"
RULES = "prometheus/kerbside-mixin.rules"
DASHBOARD = "grafana/dashboards/openstack/kerbside-mixin.json"
KOLLA = {
    "api_interface_address": "127.0.0.1",
    "enable_prometheus_blackbox_exporter": "yes",
    "kolla_enable_tls_backend": "no",
    "kolla_verify_tls_backend": "yes",
    "prometheus_blackbox_exporter_port": 9115,
}

_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
_JINJA.filters.update(
    bool=values.flag,
    urlsplit=split_url,
    put_address_in_context=lambda address, _: in_url(address),
)


def install_programs():
    """Debian starts each as a service. One that the machine had before is left alone."""
    missing = [n for n in ("prometheus", "prometheus-blackbox-exporter") if not shutil.which(n)]
    install.apt(*missing)
    for name in missing:
        run("service", name, "stop")
        run("update-rc.d", name, "disable")


def after_kayobe(name, plan=None):
    return _JINJA.from_string((CONFIG / name).read_text()).render(lookup=lambda _: plan)


def jobs(plan, **kolla):
    """What Kolla adds to prometheus.yml."""
    return yaml.safe_load(_JINJA.from_string(after_kayobe(JOBS, plan)).render(KOLLA | kolla)) or {}


def alerts():
    [group] = yaml.safe_load(after_kayobe(RULES))["groups"]
    return {rule["alert"]: rule["expr"] for rule in group["rules"]}


def panels():
    return {
        panel["title"]: target["expr"].replace("$__rate_interval", "1m")
        for panel in json.loads(after_kayobe(DASHBOARD))["panels"]
        for target in panel["targets"]
    }


@contextmanager
def prometheus(folder, plan):
    """Runs it beside a blackbox exporter with Kolla's modules, and gives a function to query it."""
    install_programs()
    role = NEWEST.kolla_venv() / "share/kolla-ansible/ansible/roles/prometheus"
    modules = jinja2.Template((role / "templates/prometheus-blackbox-exporter.yml.j2").read_text())
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        port, exporter_port = one.getsockname()[1], two.getsockname()[1]
    config = jobs(plan, prometheus_blackbox_exporter_port=exporter_port)
    config |= {"global": {"scrape_interval": "2s"}, "rule_files": ["our.rules"]}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / "our.rules").write_text(after_kayobe(RULES))
    (folder / "prometheus-blackbox-exporter.yml").write_text(modules.render())

    def query(expression):
        with requests.Session() as session:
            session.trust_env = False
            reply = session.get(
                f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression}
            )
        reply.raise_for_status()
        return [
            (found["metric"], float(found["value"][1])) for found in reply.json()["data"]["result"]
        ]

    def scraped_twice():
        with suppress(requests.RequestException):
            targets = sum(len(job["static_configs"]) for job in config["scrape_configs"])
            return len(query("count_over_time(up[1m]) > 1")) == targets

    with ExitStack() as stack:
        for program, listen in {
            "prometheus-blackbox-exporter": exporter_port,
            "prometheus": port,
        }.items():
            words = [
                program,
                f"--config.file={program}.yml",
                f"--web.listen-address=127.0.0.1:{listen}",
            ]
            words += ["--storage.tsdb.path=data"] if program == "prometheus" else []
            stack.callback(stack.enter_context(subprocess.Popen(words, cwd=folder)).kill)
        wait_until(scraped_twice, "Prometheus to scrape every target", 60)
        yield query
