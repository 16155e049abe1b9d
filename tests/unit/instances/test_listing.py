import json
import os
import shutil
import subprocess
import uuid
from contextlib import ExitStack

import pytest
import yaml

from kayobe_kerbside.agent import qemu
from kayobe_kerbside.cli import main
from kayobe_kerbside.instances import displays, listing
from kayobe_kerbside.instances.displays import Sighting
from kayobe_kerbside.pools import model
from tests.support.pools import HYPERVISORS, LARGE, SMALL, TRAIT, instance, made, serving, settings
from tests.support.site import bare_survey

PAGE = 1000
SIGHTINGS = {
    "compute0.example.com": Sighting(100, True, {"new": True, "old": False}),
    "compute1": Sighting(100, True, {"new": True, "old": False}),
    "compute2": Sighting(100, False, {}),
}
GPU = model.Shape("gpu", 1, 1, 1, {"trait1:CUSTOM_GPU": "required", "trait:HW_X": "forbidden"})
OUTSIDER = {"project": "id-other", "host": "compute0", "flavor": SMALL}


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ({}, "ready"),
        (OUTSIDER, "ready"),
        ({"id": "old"}, "needs-hard-reboot"),
        ({"id": "old", "status": "SHUTOFF"}, "ready"),
        ({"id": "old", "updated": 101}, "unknown"),
        ({"id": "unseen"}, "unknown"),
        ({"id": "unseen", "created": 101}, "ready"),
        (OUTSIDER | {"host": "compute2"}, "host-without-spice"),
        (OUTSIDER | {"host": "ironic"}, "host-without-spice"),
        (OUTSIDER | {"host": "compute9"}, "unknown"),
        ({"project": "id-other"}, "wrong-pool"),
        ({"flavor": SMALL}, "wrong-pool"),
        (OUTSIDER | {"project": "id-design"}, "wrong-pool"),
        (OUTSIDER | {"flavor": LARGE}, "wrong-pool"),
        (OUTSIDER | {"flavor": GPU}, "orphaned-trait"),
        ({"id": "old", "flavor": GPU}, "needs-hard-reboot wrong-pool orphaned-trait"),
        ({"host": ""}, "no-host"),
        ({"host": "", "flavor": None}, "unknown"),
    ],
)
def test_each_instance_is_judged(fields, states):
    hypervisors = HYPERVISORS | {"ironic": model.Hypervisor("rp", True)}
    judge = listing.Judge(made().aggregates, hypervisors, {TRAIT}, SIGHTINGS)
    assert judge.row(instance(**{"id": "new"} | fields)).states == states.split()


def server(number, **more):
    flavor = {"original_name": "m1", "vcpus": 1, "ram": 1, "disk": 1, "extra_specs": {}}
    return {
        "id": f"vm-{number}",
        "name": f"desk {number}",
        "tenant_id": f"id-{number % 2}",
        "OS-EXT-SRV-ATTR:host": f"compute{number % 2}.example.com",
        "status": "ACTIVE",
        "flavor": flavor,
        "created": "2026-01-01T00:00:00Z",
        "updated": "2026-01-01T00:00:00Z",
    } | more


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    monkeypatch.setenv("KOLLA_CONFIG_PATH", str(tmp_path))
    record = tmp_path / "kerbside" / displays.FILE
    record.parent.mkdir()

    def command(servers, *words, without_spice=(), routes=None):
        def page(query, _):
            assert query["all_tenants"] == "1"
            keys = {"project_id": "tenant_id", "host": "OS-EXT-SRV-ATTR:host"}
            wanted = {keys[key]: value for key, value in query.items() if key in keys}.items()
            found = [each for each in servers if wanted <= each.items()] if wanted else servers
            start = [None, *(each["id"] for each in found)].index(query.get("marker"))
            found = found[start : start + PAGE]
            if len(found) < PAGE:
                return {"servers": found}
            link = {"rel": "next", "href": f"{url}/wrong?all_tenants=1&marker={found[-1]['id']}"}
            return {"servers": found, "servers_links": [link]}

        nodes = [
            {"id": host, "hypervisor_type": "QEMU", "service": {"host": f"{host}.example.com"}}
            for host in ("compute0", "compute1")
        ]
        services = [{"host": node["service"]["host"], "status": "enabled"} for node in nodes]
        table = {
            "GET /nova/v2.1/os-services": {"services": services},
            "GET /nova/v2.1/servers/detail": page,
            "GET /nova/v2.1/os-hypervisors/detail": {"hypervisors": nodes},
            "GET /nova/v2.1/os-aggregates": {"aggregates": []},
            "GET /placement/traits": {"traits": []},
            "GET /keystone/v3/projects/odd": {"project": {"id": "id-1"}},
            "GET /keystone/v3/projects": {"projects": []},
        }
        running = {each["id"]: each["id"] not in without_spice for each in servers}
        sighting = {"time": 2e9, "spice": True, "guests": running}
        record.write_text(json.dumps({"compute0": sighting, "compute1": sighting}))
        with serving(table | (routes or {})) as (url, calls):
            (tmp_path / "clouds.yaml").write_text(yaml.safe_dump({"clouds": {"c": settings(url)}}))
            status = main(["instances", "--os-cloud", "c", *words])
        return status, "".join(capsys.readouterr()), calls

    return command


def test_ten_thousand_instances_take_a_call_for_each_page_and_no_console(run):
    status, output, calls = run(list(map(server, range(10_000))), "--json")
    assert (status, len({row["id"] for row in json.loads(output)["instances"]})) == (0, 10_000)
    assert calls.count("GET /nova/v2.1/servers/detail") == 11
    assert len(calls) < 25
    assert all(call.startswith("GET") for call in calls)


def test_the_table_says_what_to_do_and_keeps_a_name_from_the_terminal(run):
    status, output, _ = run([server(0, name="a\x1b[2Jb"), server(1)], without_spice=["vm-1"])
    assert status == 1
    assert output.splitlines() == [
        "ID    PROJECT  HOST                  POOL  STATUS  STATE              NAME",
        "vm-0  id-0     compute0.example.com  -     ACTIVE  ready              a [2Jb",
        "vm-1  id-1     compute1.example.com  -     ACTIVE  needs-hard-reboot  desk 1",
        "",
        "1 ready",
        "1 needs-hard-reboot. Fix: Run openstack server reboot --hard on it",
    ]


def test_a_project_has_its_name_and_a_deleted_one_its_id(run):
    routes = {"GET /keystone/v3/projects": {"projects": [{"id": "id-0", "name": "Zoë's"}]}}
    table = run([server(0), server(1)], routes=routes)[1]
    assert [line.split()[1] for line in table.splitlines()[1:3]] == ["Zoë's", "id-1"]
    rows = json.loads(run([server(0), server(1)], "--json", routes=routes)[1])["instances"]
    assert [row["project_name"] for row in rows] == ["Zoë's", None]


@pytest.mark.parametrize("words", [("--project", "odd"), ("--host", "compute1")])
def test_a_filter_narrows_the_list(run, words):
    output = run([server(0), server(1)], "--json", *words)[1]
    assert [row["id"] for row in json.loads(output)["instances"]] == ["vm-1"]


def test_an_instance_whose_cell_is_down_is_unknown(run):
    partial = {"id": "vm", "status": "UNKNOWN", "tenant_id": "p", "created": "2026-01-01T00:00:00Z"}
    status, output, _ = run([partial], "--json")
    assert (status, json.loads(output)["instances"][0]["states"]) == (1, ["unknown"])


@pytest.mark.parametrize(
    ("words", "listed", "warns"),
    [
        ((), {"vm-1", "lost", "lost-too"}, True),
        (("--project", "odd"), {"vm-1", "lost"}, True),
        (("--host", "far"), set(), True),
        (("--host", "compute1"), {"vm-1"}, False),
    ],
)
def test_a_cell_that_is_down_is_named_whatever_the_filter(run, words, listed, warns):
    """As Nova does: no hypervisor is listed, and with a filter nothing of that cell."""
    lost = [
        {"id": id, "status": "UNKNOWN", "tenant_id": project, "created": "2026-01-01T00:00:00Z"}
        for id, project in {"lost": "id-1", "lost-too": "id-0"}.items()
    ]

    def page(query, _):
        if len(query) == 1:
            return {"servers": [*lost, server(1)]}
        return {"servers": [] if query.get("host") == "far" else [server(1)]}

    hosts = {"compute1.example.com": "enabled", "far": "UNKNOWN"}
    services = [{"host": host, "status": status} for host, status in hosts.items()]
    routes = {
        "GET /nova/v2.1/servers/detail": page,
        "GET /nova/v2.1/os-services": {"services": services},
        "GET /nova/v2.1/os-hypervisors/detail": (500, {}),
    }
    status, output, _ = run([server(1)], "--json", *words, routes=routes)
    found = json.JSONDecoder().raw_decode(output)[0]
    assert {row["id"] for row in found["instances"]} == listed
    assert (status, found["unseen_hosts"]) == ((1, ["far"]) if warns else (0, []))
    assert ("the cell of far doesn't answer" in output) == warns


@pytest.mark.parametrize(
    ("words", "answer", "status", "message"),
    [
        (("--project", "nope"), None, 2, "--project: the cloud has no project 'nope'"),
        (("--host", "compute7"), None, 2, "Nova has no hypervisor compute7"),
        (("--os-cloud", "nope"), None, 2, "nope was not found"),
        ((), 403, 2, "an administrator's entry"),
        ((), 503, 1, "The cloud doesn't answer"),
    ],
)
def test_bad_input_and_a_cloud_that_is_down_are_told_apart(run, words, answer, status, message):
    routes = {"GET /nova/v2.1/servers/detail": (answer, {})} if answer else {}
    found, output, _ = run([], *words, routes=routes)
    assert found == status
    assert message in output


def test_a_host_outside_the_limit_keeps_its_last_sighting(tmp_path):
    def seen(host, enabled):
        survey = bare_survey(host) | {"time": 7.0, "guests": {"vm": False}}
        survey["nova"]["nova-compute"]["running"] = {"spice.enabled": enabled}
        return {host: {"survey": survey, "skew": 2.0}}

    path = tmp_path / displays.FILE
    path.write_text("damaged")
    displays.record(path, seen("a", "true") | {"controller": {"survey": bare_survey("controller")}})
    displays.record(path, seen("b", "false") | {"a": {"error": "timed out"}})
    guest = {"vm": False}
    assert displays.load(path) == {"a": Sighting(5, True, guest), "b": Sighting(5, False, guest)}


def test_a_guests_display_is_read_from_its_command_line(tmp_path):
    program = tmp_path / "qemu-system"
    program.symlink_to(shutil.which("sh"))
    ids = {str(uuid.uuid4()): display for display in ("-spice", "-vnc")}
    with ExitStack() as stack:
        for id, display in ids.items():
            words = [program, "-c", "echo; read _", "qemu", "-uuid", id, display, "port=5900"]
            guest = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            stack.enter_context(guest).stdout.readline()
        found = qemu.displays()
    assert [found[id] for id in ids] == [True, False]


def test_a_project_is_shown_by_name_and_a_deleted_one_by_its_id(run):
    routes = {"GET /keystone/v3/projects": {"projects": [{"id": "id-0", "name": "Sales"}]}}
    output = run([server(0), server(1)], routes=routes)[1]
    assert [line.split()[1] for line in output.splitlines()[1:3]] == ["Sales", "id-1"]
