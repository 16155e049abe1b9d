"""How a run ends, under the real Kayobe, when the site or its hosts are not as they should be."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.releases import NEWEST, OLDEST

from tests.support.render import ENVIRONMENT, ISOLATED, MIXIN, Site, cloud, contents, write

GROUPS = {"controllers": ["ctl0"], "network": ["ctl0"], "compute": ["cmp0"], "seed": ["seed0"]}


@pytest.fixture(params=[NEWEST, pytest.param(OLDEST, marks=pytest.mark.slow)], ids=lambda r: r.name)
def site(request, tmp_path):
    return Site(tmp_path, request.param, cloud(GROUPS)).attach()


def book(site, name):
    return site.config / MIXIN / f"ansible/kerbside-{name}.yml"


def verdict(output):
    """What follows the last recap, up to Kayobe's own line about the exit status."""
    after = output.rpartition("PLAY RECAP")[2].partition("\n\n")[2]
    text = re.sub(r".*Kayobe playbook\(s\) .* exited \d.*\n$", "", after)
    assert not re.search(r"Traceback|\w(Error|Exception)\b|fatal:|\[ERROR\]", text), text
    return text


def test_no_password_is_shown_and_every_problem_is_listed_last(site):
    pool = {
        "name": "b",
        "hosts": "cmp0",
        "projects": "a",
        "flavors": {"name": "f", "vcpus": 1, "ram": 1, "disk": 1},
    }
    write(site.config, {
        "site.yml": {
            "kolla_ansible_custom_passwords": {"a_password": "a{%hunter2"},
            "kerbside_extra_sources": [{"source": "b", "password": "{{hunter3}}"}],
            "kerbside_pools": [pool | {"name": "{{ no_name }}"}, pool | {"hosts": "cpm0"}],
            "kerbside_restart": "later",
        },
        "kolla/config/kerbside/firewalld.yml": "password: x{%hunter4",
    })  # fmt: skip
    output = site.play("precheck", works=False)
    assert "hunter" not in output
    assert set(re.findall(r"^\* (\S+):", verdict(output), re.MULTILINE)) == {
        "kolla_ansible_custom_passwords", "kerbside_extra_sources", "kerbside_pools[0]",
        "kerbside_pools[1].hosts", "kerbside_restart", "kolla/config/kerbside/firewalld.yml",
    }  # fmt: skip
    assert "no_name is undefined" in output


def test_a_run_that_reaches_no_host_fails_and_says_so(site):
    site.play("precheck", "secrets", "certificates")
    assert "* ctl0: no node could be reached" in verdict(site.play("deploy", works=False))
    run = ("playbook", "run", book(site, "validate"), "--limit")
    assert "* --limit: it has no host" in verdict(site.kayobe(*run, "seed0", works=False))
    write(
        site.config,
        {"site.yml": {"kolla_ansible_custom_passwords": {"keystone_admin_password": "a"}}},
    )
    said = verdict(site.kayobe(*run, "cmp0", works=False, http_proxy="http://me:pw@127.0.0.1:9"))
    assert "FAIL host.reachable on cmp0" in said
    assert "the proxy 127.0.0.1:9 in this shell's http_proxy" in said
    assert "Bring Keystone back" not in said
    assert "Kerbside front door: FAILED" in said.strip().splitlines()[-1]


def test_a_dead_proxy_and_a_missing_kolla_ansible_stop_the_precheck(site):
    run = ("playbook", "run", book(site, "precheck"))
    said = verdict(site.kayobe(*run, works=False, http_proxy="http://127.0.0.1:9"))
    assert "add 192.0.2.2 to no_proxy" in said
    said = verdict(site.kayobe(*run, works=False, KOLLA_VENV_PATH="/nowhere"))
    assert re.search(r"/nowhere/.*kayobe control host bootstrap", said)
    site.kayobe("configuration", "dump", "--host", "ctl0", KOLLA_VENV_PATH="/nowhere")


def test_two_runs_at_once_store_one_whole_set_which_a_read_only_checkout_can_use(site):
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: site.play("secrets", "certificates"), range(2)))
    assert "".join(outputs).count("commit it") == 3 + 4

    (site.config / ENVIRONMENT / "kolla/certificates/kerbside-key.pem").chmod(0o644)  # As git does.
    before = contents(site.config / ENVIRONMENT)
    books = " ".join(str(book(site, name)) for name in ("precheck", "secrets", "certificates"))
    script = f"mount --bind -o ro {site.config} {site.config} && kayobe playbook run {books}"
    output = subprocess.check_output(
        [*ISOLATED, "sh", "-c", script], env=site.env, stdin=subprocess.DEVNULL, text=True
    )
    assert "anyone here can read it" in output
    assert contents(site.config / ENVIRONMENT) == before


@pytest.mark.parametrize("hosts", ["ctl0", "ctl0,cmp0"])
def test_a_host_that_is_lost_in_one_of_ansibles_modules_gets_a_verdict(site, hosts):
    stop = {"name": "kerbside_containers", "tasks_from": "stop"}
    found = "{{ ['kerbside_api'] if inventory_hostname == 'ctl0' else [] }}"
    given = {"__kerbside_state": "stopped", "__kerbside_engine": "docker"}
    task = {"import_role": stop, "vars": given | {"__kerbside_existing": found}}
    play = {"hosts": hosts, "gather_facts": False, "any_errors_fatal": True, "tasks": [task]}
    write(site.config / MIXIN, {"ansible/kerbside-lost.yml": [play]})

    said = verdict(site.play("lost", works=False))
    where = "ctl0" if hosts == "ctl0" else "the host that the recap above calls unreachable"
    assert re.findall(r"^\* (.*)\. Fix", said, re.MULTILINE) == [
        f"{where}: Kerbside's containers may not have been stopped"
    ]
