"""``kayobe-kerbside check`` and ``trace`` on the deployed lab."""

import json

import pytest
import requests

pytestmark = pytest.mark.slow

NOVA_CONF = "/etc/kolla/nova-compute/nova.conf"
OVERRIDE = "kolla/config/nova/compute0/nova.conf"


def checks(run):
    return {check["id"]: check for check in json.loads(run.stdout)["checks"]}


def test_check_logs_in_to_a_canary_and_removes_it(lab):
    found = checks(lab.cli("check", "--host", "compute1", "--json"))
    assert (found["door.picture"]["status"], found["door.main"]["host"]) == ("pass", "compute1")
    servers = lab.admin.compute.servers(all_projects=True)
    assert not [server for server in servers if server.name.startswith("kerbside-canary")]


def test_check_of_an_instance_stops_before_the_login(lab):
    found = checks(lab.cli("check", "--server", lab.guest.id, "--json"))
    assert (found["door.link"]["status"], found["door.login"]["status"]) == ("pass", "skip")


def test_check_of_a_url_or_a_file_shows_no_token(lab):
    url = lab.console_url()
    address, _, token = url.partition("?token=")
    with requests.Session() as session:
        session.trust_env = False
        file = session.get(url, timeout=30).text
    for given in (url, file):
        run = lab.cli("check", "-", input=given)
        assert "Kerbside front door: NOT PROVEN" in run.stdout
        assert "neither the password nor the hypervisor" in run.stdout
        assert token not in run.output

    run = lab.cli("check", f"{address}?token=00000000-0000-4000-8000-000000000000", ok=False)
    assert run.returncode == 1
    assert "FAIL door.vv: The token has expired" in run.stdout


def stopped(lab, option):
    """Each stop's id, and the place that is marked for it."""
    run = lab.cli("trace", option, "--host", "compute0", "--json", ok=False)
    assert run.returncode == 1, run.output
    trace = json.loads(run.stdout)
    places = [row["where"] for row in trace["rows"] if row["mark"] == "stopped here"]
    return dict(zip((stop["id"] for stop in trace["stops"]), places, strict=True))


def test_trace_follows_a_secret_of_kerbsides_to_its_container(lab):
    run = lab.cli("trace", "sql_url", "--host", "controller0")
    line = lab.on("controller0", "grep ^sql_url /etc/kolla/kerbside/kerbside.ini")
    password = line.rpartition("@")[0].rpartition(":")[2]
    assert "The running container has the value" in run.stdout
    assert password not in run.output


def test_trace_finds_an_ignored_path_and_a_reconfigure_not_run(lab):
    lab.write("kolla/config/nova/compute0.conf", "[DEFAULT]\ncpu_allocation_ratio = 2\n")
    lab.write(OVERRIDE, "[DEFAULT]\ncpu_allocation_ratio = 3\n")
    assert stopped(lab, "cpu_allocation_ratio") == {
        "ignored-path": "environments/lab/kolla/config/nova/compute0.conf",
        "reconfigure-not-run": NOVA_CONF,
    }


def test_trace_tells_a_hand_edit_from_a_container_not_restarted(lab):
    lab.edit("compute0", NOVA_CONF, "token_ttl = 60", "token_ttl = 77")
    assert stopped(lab, "[consoleauth]token_ttl") == {"hand-edit": NOVA_CONF}
    lab.write(OVERRIDE, "[consoleauth]\ntoken_ttl = 77\n")
    running = "nova_compute:/etc/nova/nova.conf"
    assert stopped(lab, "consoleauth.token_ttl") == {"not-restarted": running}
