"""The monitoring files, as judged by promtool, Prometheus, Kayobe and Kolla."""

import calendar
import io
import json
import shutil
import threading
from pathlib import Path
from wsgiref.simple_server import make_server

import pytest
import yaml
from harness.releases import NEWEST
from harness.shell import run

from kayobe_kerbside.plan.make import checked, make
from kayobe_kerbside.plan.model import as_data
from kayobe_kerbside.runtime.api.middleware import Front
from kayobe_kerbside.runtime.metrics import Distributions
from tests.support import monitoring, render
from tests.support.site import PlainSite
from tests.unit import loopback

HERE = Path(__file__).parent
EVERY_JOB = ["kerbside_proxy", "kerbside_node", "kerbside_door"]
EXTERNAL = {"kerbside_mode": "external", "kerbside_public_url": "https://vdi.example.com"}
PATCHED = {"kerbside_mode": "kolla", "kolla_extra_globals": {"enable_kerbside": "yes"}}


@pytest.fixture(scope="module", autouse=True)
def programs():
    monitoring.install_programs()


def plan_of(folder, **variables):
    variables = {"kolla_enable_prometheus": "yes"} | variables
    return as_data(checked(make(PlainSite(folder, groups={"monitoring": ["mon0"]}, **variables))))


def targets(job):
    return [target for group in job["static_configs"] for target in group["targets"]]


def test_the_alerts_fire_when_they_should(tmp_path):
    (tmp_path / "our.rules").write_text(monitoring.after_kayobe(monitoring.RULES))
    assert "7 rules found" in run("promtool", "check", "rules", tmp_path / "our.rules")
    assert "SUCCESS" in run("promtool", "test", "rules", shutil.copy(HERE / "alerts.yml", tmp_path))


@pytest.mark.parametrize(
    ("variables", "kolla", "expected"),
    [
        ({}, {}, EVERY_JOB),
        ({}, {"kolla_enable_tls_backend": "yes", "api_interface_address": "fd00::1"}, EVERY_JOB),
        ({"internal_ips": {"controller0": "fd00::a", "controller1": "fd00::b"}}, {}, EVERY_JOB),
        ({"kolla_enable_haproxy": "no"}, {}, EVERY_JOB),
        ({}, {"enable_prometheus_blackbox_exporter": "no"}, EVERY_JOB[:2]),
        (EXTERNAL, {}, EVERY_JOB[2:]),
        (EXTERNAL, {"enable_prometheus_blackbox_exporter": "no"}, []),
        (PATCHED, {}, EVERY_JOB[2:]),
        ({"kolla_enable_prometheus": "no"}, {}, []),
    ],
)
def test_the_jobs_are_valid_in_every_mode(tmp_path, variables, kolla, expected):
    config = monitoring.jobs(plan_of(tmp_path, **variables), **kolla)
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    run("promtool", "check", "config", tmp_path / "prometheus.yml")
    # Kolla's merge stops at a key that holds no list.
    assert [job["job_name"] for job in config.get("scrape_configs", [])] == expected


def test_an_external_door_is_probed_at_its_own_ports(tmp_path):
    [door] = monitoring.jobs(plan_of(tmp_path, **EXTERNAL))["scrape_configs"]
    assert targets(door) == [f"vdi.example.com:{port}" for port in (443, 5898, 5899)]


def test_prometheus_sees_a_hung_proxy_a_shut_port_and_the_certificates_end(tmp_path, monkeypatch):
    ca = loopback.Authority("ours")
    ca.server(tmp_path, days=90)
    ini = f"[kerbside]\nproxy_host_cert_path = {tmp_path}/server.pem\ncacert_path = {tmp_path}/ca"
    render.write(tmp_path, {"etc/kerbside/kerbside.ini": ini, "ca": ca.pem})
    monkeypatch.setenv("KERBSIDE_RUNTIME_ROOT", str(tmp_path))
    daemons = f"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n{Distributions().text(1)}"
    front = Front(lambda _, start_response: start_response("200 OK", []) or [])

    def api(environ, start_response):
        """Gunicorn ends the input where the body does, and wsgiref doesn't."""
        return front(environ | {"wsgi.input": io.BytesIO()}, start_response)

    with loopback.Servers() as servers, make_server("127.0.0.1", 0, api) as server:
        threading.Thread(target=server.serve_forever).start()
        servers.callback(server.shutdown)
        plan = plan_of(
            tmp_path / "site",
            controllers=1,
            internal_ips={"controller0": "127.0.0.1"},
            kolla_external_fqdn="127.0.0.1",
            kerbside_api_port=server.server_port,
            kerbside_metrics_port=servers.serve(loopback.says(daemons.encode())),
            kerbside_secure_port=servers.refusing(),
            kerbside_insecure_port=servers.serve(loopback.silent),
        )
        with monitoring.prometheus(tmp_path, plan) as query:
            alerts = {name: query(expression) for name, expression in monitoring.alerts().items()}
            [(_, expiry)] = query("kerbside_node_certificate_expiry_timestamp_seconds")
            empty = [title for title, asked in monitoring.panels().items() if not query(asked)]
        servers.close()

    assert alerts["KerbsideNodeDown"] == [({"instance": "controller0"}, 0)]
    assert [labels["part"] for labels, _ in alerts["KerbsideFrontDoorDown"]] == ["tls"]
    assert expiry == calendar.timegm(loopback.day(1).timetuple())  # The CA's, which comes first.
    assert alerts["KerbsideCertificateExpiring"]
    assert empty == ["Traffic"]


class MonitoredSite(render.Site):
    def beside_kollas(self, playbook):
        super().beside_kollas(playbook)
        return super().beside_kollas(HERE / "monitoring.yml")


@pytest.mark.slow
def test_kayobe_and_kolla_deliver_the_files(tmp_path):
    files = render.cloud({"controllers": ["ctl0"], "network": ["ctl0"], "monitoring": ["ctl0"]})
    files["monitoring.yml"] = {"kolla_enable_prometheus": True, "kolla_enable_grafana": True}
    files["kolla/config/prometheus/prometheus.yml.d/70-theirs.yml"] = {
        "scrape_configs": [{"job_name": "theirs"}]
    }
    hosts = MonitoredSite(tmp_path, NEWEST, files).attach().render().hosts
    server = tmp_path / "hosts/ctl0/prometheus-server"

    config = yaml.safe_load((server / "prometheus.yml").read_text())
    jobs = {job["job_name"]: job for job in config["scrape_configs"]}
    assert {"prometheus", "theirs", *EVERY_JOB} <= set(jobs)
    assert targets(jobs["kerbside_proxy"]) == ["192.0.2.10:13003"]
    assert jobs["kerbside_door"]["relabel_configs"][-1]["replacement"] == "192.0.2.10:9115"
    assert config["rule_files"] == ["/etc/prometheus/kerbside-mixin.rules"]
    run("promtool", "check", "config", "--syntax-only", server / "prometheus.yml")
    run("promtool", "check", "rules", server / "kerbside-mixin.rules")
    assert "{{ $labels.instance }}" in (server / "kerbside-mixin.rules").read_text()
    dashboard = json.loads(hosts[f"ctl0/{monitoring.DASHBOARD}"])
    assert dashboard == json.loads(monitoring.after_kayobe(monitoring.DASHBOARD))
