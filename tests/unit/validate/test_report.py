import json
import time
from typing import get_args

import pytest

from kayobe_kerbside.common import probe
from kayobe_kerbside.common.sockets import Code
from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.report import door, faults
from kayobe_kerbside.report.catalog import CATALOG
from kayobe_kerbside.report.model import Report, failed, passed, skipped, warned
from kayobe_kerbside.validate import jobs
from tests.support.site import LISTENER_PORT, PlainSite, healthy_cloud

NODE, HYPERVISOR = "controller1", "compute1"
NOVA = ("survey", "nova", "nova-compute")
CONSOLE = f"10.0.0.14 {LISTENER_PORT}"
# Check -> the host at fault, then where a fault shows in what was seen there, and as what.
FAULTS = {
    "kerbside.containers": (NODE, "survey", "containers", "kerbside_api", "running", False),
    "kerbside.database": (NODE, "node", "database", "Access denied"),
    "kerbside.schema": (NODE, "node", "schema", "old"),
    "kerbside.api": (NODE, "node", "health", "down"),
    "kerbside.proxy": (NODE, "node", "health", "proxy"),
    "kerbside.guard": (NODE, "node", "self_test", "A console opened another instance"),
    "kerbside.agreement": (NODE, "node", "identity", "CA", "other"),
    "kerbside.clock": (NODE, "skew", -45),
    "balancer.config": (NODE, "survey", "haproxy", "running", {"stamp": "old"}),
    "balancer.proxysql": (NODE, "survey", "proxysql", "running", None),
    "balancer.node": (NODE, "reach", "10.0.0.11 5898", "refused"),
    "horizon.button": (NODE, "button", "fault", "ImportError"),
    "nova.spice": (HYPERVISOR, *NOVA, "generated", nova.ENABLED, "false"),
    "nova.base-url": (HYPERVISOR, *NOVA, "generated", nova.BASE_URL, "http://x"),
    "nova.console-address": (HYPERVISOR, *NOVA, "generated", nova.ADDRESS, "10.0.0.13"),
    "nova.restart": (HYPERVISOR, *NOVA, "running", nova.BASE_URL, "http://x"),
    "nova.qemu": (HYPERVISOR, "survey", "qemu", False),
    "nova.console-ports": (HYPERVISOR, "survey", "spice_ports", [6032]),
    "nova.other-consoles": (NODE, "survey", "html5_is_open", True),
    "firewall.rules": (HYPERVISOR, "firewall", "added", ["a rule"]),
}
# Check -> the host to blame, and what each host that tried a port got.
UNREACHED = {
    "firewall.open": (HYPERVISOR, [NODE], CONSOLE, "dropped"),
    "firewall.closed": (HYPERVISOR, ["compute0"], CONSOLE, "open"),
    "firewall.nodes": (NODE, ["compute0"], "10.0.0.11 13002", "open"),
    "balancer.vip": (None, ["controller0", NODE, "controller2"], "192.0.2.2 5899", "dropped"),
}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return make(PlainSite(tmp_path_factory.mktemp("site"), controllers=3))


def judged(plan, cloud):
    report = Report()
    jobs.check_hosts(report, plan, cloud)
    return report


def having(status, report):
    return [(check.id, check.host) for check in report.checks if check.status == status]


def plant(cloud, *where_and_what):
    *path, key, value = where_and_what
    for name in path:
        cloud = cloud[name]
    assert key in cloud
    cloud[key] = value


def test_a_healthy_cloud_passes_every_check_that_a_fault_is_planted_for(plan):
    report = judged(plan, healthy_cloud(plan))
    assert {check.status for check in report.checks} == {"pass"}
    only_warn = {"kerbside.restart", "kerbside.logs"}
    assert {check.id for check in report.checks} == {*FAULTS, *UNREACHED, *only_warn}


@pytest.mark.parametrize("id", FAULTS)
def test_one_fault_on_a_host_is_one_failure_with_a_fix(plan, id):
    cloud = healthy_cloud(plan)
    plant(cloud, *FAULTS[id])
    report = judged(plan, cloud)
    assert having("fail", report) == [(id, FAULTS[id][0])]
    assert all(check.fix for check in report.checks if check.status == "fail")


@pytest.mark.parametrize("id", UNREACHED)
def test_one_fault_on_the_network_is_one_failure_with_a_fix(plan, id):
    cloud, (host, askers, target, verdict) = healthy_cloud(plan), UNREACHED[id]
    for asker in askers:
        plant(cloud, asker, "reach", target, verdict)
    report = judged(plan, cloud)
    assert having("fail", report) == [(id, host)]
    assert all(check.fix for check in report.checks if check.status == "fail")


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("timed out", "If MariaDB is up, it may have lost Kerbside's user"),
        ("Access denied", "If ProxySQL refuses the user"),
    ],
)
def test_the_advice_for_a_database_fault_allows_for_proxysql(plan, error, advice):
    cloud = healthy_cloud(plan)
    plant(cloud, NODE, "node", "database", error)
    [failure] = [check for check in judged(plan, cloud).checks if check.status == "fail"]
    assert advice in failure.fix


def test_what_follows_from_a_failure_is_a_skip_that_names_it(plan):
    cloud = healthy_cloud(plan)
    plant(cloud, *FAULTS["kerbside.containers"])
    cloud[NODE]["node"].update(health="down", database="no answer", schema="")
    report = judged(plan, cloud)
    assert having("fail", report) == [("kerbside.containers", NODE)]
    skips = {(check.host, check.summary) for check in report.checks if check.status == "skip"}
    assert skips == {(NODE, f"Not run, because kerbside.containers failed on {NODE}")}


def test_a_check_that_is_put_off_keeps_its_place_and_still_stops_those_that_need_it():
    report = Report()
    report.defer(lambda: report.run("keystone.account", lambda: failed("Refused", "Mend it")))
    assert report.checks == []
    report.run("keystone.groups", lambda: passed("It may"))
    report.catch_up()
    outcomes = [(check.id, check.status) for check in report.checks]
    assert outcomes == [("keystone.account", "fail"), ("keystone.groups", "skip")]


def test_a_rule_that_one_balancer_lacks_is_the_one_cause_of_a_shut_door(plan):
    cloud = healthy_cloud(plan)
    plant(cloud, NODE, "firewall", "added", ["a rule"])
    report = walk("port", "refused", report=judged(plan, cloud))
    assert having("fail", report) == [("firewall.rules", NODE)]


@pytest.mark.parametrize(
    ("id", "fault"),
    [
        ("kerbside.restart", (NODE, "survey", "pending_restart", ["kerbside.ini"])),
        ("kerbside.proxy", (NODE, "node", "health", "draining")),
        ("kerbside.logs", (NODE, "node", "log_free", 0)),
        ("horizon.button", (NODE, "button", "silence", "connection refused")),
        ("horizon.button", (NODE, "button", "stamp", "")),
        ("firewall.rules", (HYPERVISOR, "firewall", "removed", ["a rule"])),
        ("host.reachable", (HYPERVISOR, {"error": "no route"})),
        ("host.reachable", (NODE, {"error": "no route"})),
    ],
)
def test_what_leaves_consoles_working_is_a_warning(plan, id, fault):
    cloud = healthy_cloud(plan)
    plant(cloud, *fault)
    report = judged(plan, cloud)
    assert (report.ok, having("warn", report)) == (True, [(id, fault[0])])


@pytest.mark.parametrize(
    ("site", "name"),
    [
        ({"kerbside_keep_novnc": True}, "noVNC"),
        ({"files": {"kolla/globals.yml": "nova_spice_html5: 'yes'"}}, "proxy for browsers"),
        ({"files": {"kolla/globals.yml": "enable_nova_serialconsole_proxy: true"}}, "serial"),
    ],
)
def test_a_way_round_that_the_site_chose_is_named_in_the_verdict(tmp_path, site, name):
    plan = make(PlainSite(tmp_path, **site))
    cloud = healthy_cloud(plan)
    cloud["controller0"]["survey"]["html5_is_open"] = plan.nova.keeps_html5
    report = judged(plan, cloud)
    assert (report.ok, having("warn", report)) == (True, [("nova.other-consoles", None)])
    line = report.as_text("").splitlines()[0]
    assert (name in line, "list of sessions doesn't cover it" in line) == (True, True)


@pytest.mark.parametrize(
    ("site", "status"),
    [
        ({"kerbside_firewall": "site"}, "fail"),
        ({"files": {"kolla/config/kerbside/firewalld.yml": "consoles: open"}}, "warn"),
    ],
)
def test_an_open_console_port_fails_unless_the_site_has_left_it_open(tmp_path, site, status):
    plan = make(PlainSite(tmp_path, **site))
    cloud = healthy_cloud(plan)
    for seen in cloud.values():
        seen.get("reach", {}).update(
            {t: "open" for t in seen.get("reach", {}) if str(LISTENER_PORT) in t}
        )
    assert {id for id, _ in having(status, judged(plan, cloud))} == {"firewall.closed"}


def test_a_node_that_takes_no_users_fails_although_it_cannot_say_why(plan):
    cloud = healthy_cloud(plan)
    cloud[NODE]["node"].update(self_test=None, health="login")
    assert having("fail", judged(plan, cloud)) == [("kerbside.guard", NODE)]


def test_with_every_node_down_the_first_failure_is_a_nodes_host(plan):
    down = {node: {"error": "no route"} for node in plan.groups.nodes}
    report = judged(plan, healthy_cloud(plan) | down)
    assert having("fail", report) == [("host.reachable", node) for node in down]


def test_a_loopback_address_names_the_host_the_option_and_the_file(tmp_path):
    override = f"kolla/config/nova/{HYPERVISOR}/nova.conf"
    files = {override: "[spice]\nserver_proxyclient_address = 127.0.0.1"}
    plan = make(PlainSite(tmp_path, files=files))
    cloud = healthy_cloud(plan)
    plant(cloud, HYPERVISOR, *NOVA, "generated", nova.ADDRESS, "127.0.0.1")
    failure, fix, *_ = judged(plan, cloud).as_text("").splitlines()
    assert failure.startswith(f"FAIL nova.console-address on {HYPERVISOR}: Nova reports 127.0.0.1")
    assert f"Remove server_proxyclient_address from {override}" in fix


def test_a_prerequisite_on_other_hosts_must_have_failed_on_all_of_them():
    report = Report()
    report.run("kerbside.proxy", lambda: failed("down", "start it"), "a")
    assert report.cause("door.vv") == "kerbside.proxy failed on a"
    report.run("kerbside.proxy", lambda: passed("up"), "b")
    assert report.cause("door.vv") == ""


def test_a_check_that_could_not_run_proves_nothing():
    report = Report()
    assert not report.run("door.login", lambda: skipped("no room"), stops=True)
    report.run("door.main", lambda: passed("never judged"))
    assert report.as_text("url").endswith("2 skip\nKerbside front door: NOT PROVEN   url")


def test_the_json_has_the_published_form_and_no_token():
    report = Report()
    report.run("door.main", lambda: failed("GET /?token=abc\nfailed", "Mend it"), seconds=0.204)
    check = {"id": "door.main", "status": "fail", "host": None, "fix": "Mend it", "seconds": 0.2}
    checks = [check | {"summary": "GET /?token=*** failed"}]
    assert json.loads(report.as_json()) == {"format": 1, "ok": False, "checks": checks}


def test_one_fault_on_400_hosts_is_one_line_and_whole_in_the_json():
    report, hosts = Report(), ["compute", *(f"compute{n}" for n in range(399))]
    for number, host in enumerate(hosts):
        warning = warned(f"No route to 10.0.{number // 200}.{number % 200}", f"Wake {host}")
        failure = failed("nova-compute is off", f"Edit nova/{host}/nova-compute.conf")
        report.run("host.reachable", lambda warning=warning: warning, host)
        report.run("nova.spice", lambda failure=failure: failure, host)
    where = "on 400 hosts (compute, compute0, compute1 and 397 more)"
    assert report.as_text("url").splitlines() == [
        f"FAIL nova.spice {where}: nova-compute is off",
        "     Fix: Edit nova/HOST/nova-compute.conf",
        f"WARN host.reachable {where}: No route to 10.0.0.0 (on compute; the JSON has each host's)",
        "     Fix: Wake HOST",
        "Checks: 0 pass, 400 warn, 400 fail, 0 skip",
        "Kerbside front door: FAILED   url",
    ]
    assert [check["host"] for check in json.loads(report.as_json())["checks"][::2]] == hosts


def test_different_faults_with_one_fix_stay_apart():
    report = Report()
    report.run("nova.restart", lambda: failed("It is not running", "Reconfigure"), "a")
    report.run("nova.restart", lambda: failed("A restart is pending", "Reconfigure"), "b")
    assert report.as_text("").count("FAIL nova.restart") == 2


def walk(until, fault="", detail="", report=None):
    facts = {"host": "vdi", "names": ["vdi"], "not_after": time.time() + 100 * 86400}
    names = probe.STEPS[: probe.STEPS.index(until) + 1]
    steps = [
        probe.Attempt(step=name, fault="", detail="", seconds=0, facts=facts) for name in names
    ]
    if fault:
        steps[-1].update(fault=fault, detail=detail, facts={})
    report = report or Report()
    door.check(report, steps, "client", HYPERVISOR)
    return report


def test_a_whole_walk_proves_the_door():
    assert walk("picture").as_text("url").endswith("0 skip\nKerbside front door: OK   url")
    assert "door: OK" not in walk("main").as_text("url")


def test_a_stopped_engine_is_not_taken_for_stopped_containers(plan):
    cloud = healthy_cloud(plan)
    cloud[NODE]["survey"].update(containers={}, engine_fault="Cannot connect to the Docker daemon")
    first = next(check for check in judged(plan, cloud).checks if check.status == "fail")
    assert (first.host, first.fix) == (NODE, "Start it on this host")
    assert "Docker daemon" in first.summary


@pytest.mark.parametrize("step", probe.STEPS)
def test_any_fault_of_a_walk_is_one_failure_and_nothing_after_it_passes(step):
    for code in (*get_args(Code), "http-404", "http-500", "http-302"):
        report = walk(step, code, "what was seen")
        [failure] = [check for check in report.checks if check.status == "fail"]
        assert failure.fix
        assert door.CHECKS[failure.id][0] == step
        later = report.checks[report.checks.index(failure) + 1 :]
        assert {check.status for check in later} <= {"skip"}


@pytest.mark.parametrize(
    ("fault", "id"),
    [
        ("untrusted", "certificate.chain"),
        ("expired", "certificate.days"),
        ("wrong-subject", "certificate.subject"),
        ("wrong-name", "certificate.subject"),
        ("refused", "door.secure"),
    ],
)
def test_each_fault_of_the_certificate_fails_its_own_check(fault, id):
    assert having("fail", walk("certificate", fault, "what was seen")) == [(id, "client")]


def test_no_pattern_for_a_walks_fault_is_hidden_by_an_earlier_one():
    for pattern, (meaning, _) in faults.FAULTS.items():
        step, fault, detail = pattern.replace("*", "other").split(" ", 2)
        if step == "browser":
            failure = door.judge_browser([{"step": step, "fault": fault, "detail": detail}])
        else:
            [failure] = [each for each in walk(step, fault, detail).checks if each.status == "fail"]
        assert failure.summary.startswith(meaning)


def test_every_prerequisite_comes_before_the_check_that_needs_it():
    order = list(CATALOG)
    for id, entry in CATALOG.items():
        assert set(entry.needs) <= set(order[: order.index(id)]), id
