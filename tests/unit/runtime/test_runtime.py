import io
import itertools
import json
import os
import runpy
import signal
import ssl
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote

import grimp
import pytest
from harness.shell import wait_until
from hypothesis import given
from hypothesis import strategies as st

from kayobe_kerbside.nodes import config as node_files
from kayobe_kerbside.runtime import health, log, settings, state
from kayobe_kerbside.runtime.api import middleware
from kayobe_kerbside.runtime.cloud import clouds
from kayobe_kerbside.runtime.db import schema
from kayobe_kerbside.runtime.db.database import connect_arguments
from kayobe_kerbside.runtime.proxy import watchdog
from kayobe_kerbside.runtime.settings import CommandError
from tests.support import pki
from tests.support.render import write
from tests.unit import loopback

TOKEN = "5ec2e7aa-1111-4222-8333-944445555666"
SEED = "f00dfeed" * 4
INI = f"[kerbside]\nauth_secret_seed = {SEED}\nvdi_address = 127.0.0.1\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    for folder in ("etc/kerbside", "run/kerbside", "var/log/kolla/kerbside", "bin"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "etc/kerbside/kerbside.ini").write_text(INI)
    monkeypatch.setenv("KERBSIDE_RUNTIME_ROOT", str(tmp_path))
    umask = os.umask(0o022)
    yield tmp_path
    os.umask(umask)


def listen_on(root, address, port, certificate=""):
    values = {"address": address, "api_port": port, "tls_cert": certificate, "tls_key": ""}
    values |= {"version": "1"}
    values |= {"login_project": "", "max_sessions": 1, "history_days": 1, "viewer_options": {}}
    values |= {"require_user": False, "token_seconds": 1, "balancers": []}
    (root / "etc/kerbside/runtime.json").write_text(json.dumps(values))


def get(application, path, scheme="http"):
    environ = {"PATH_INFO": path, "QUERY_STRING": f"token={TOKEN}", "wsgi.url_scheme": scheme}
    environ["wsgi.input"], started = io.BytesIO(), []
    body = b"".join(application(environ, lambda *reply: started.extend(reply)))
    return int(started[0][:3]), dict(started[1]), body.decode()


def answering(status, text, first=lambda: None):
    def application(_, start_response):
        first()
        start_response(status, [("Content-Length", str(len(text))), ("Set-Cookie", "a=b")])
        return [text.encode()]

    return middleware.Front(application)


@pytest.mark.parametrize(
    ("heartbeat_age", "drain", "expected"),
    [
        (0, None, (200, "ok")),
        (None, None, (503, "proxy")),
        (60, None, (503, "proxy")),
        (-600, None, (503, "proxy")),
        (0, f"{time.time() + 9999}\n", (503, "draining")),
        (0, "1700000000", (200, "ok")),
        (0, "", (200, "ok")),
    ],
)
def test_healthz(root, heartbeat_age, drain, expected):
    state.set_proven(True)
    if heartbeat_age is not None:
        state.beat()
        os.utime(root / "run/kerbside/heartbeat", (0, time.time() - heartbeat_age))
    if drain is not None:
        (root / "run/kerbside/drain").write_text(drain)
    assert get(answering("404 No", ""), "/healthz")[::2] == expected


def test_a_node_takes_no_users_until_a_login_has_worked(root):
    state.beat()
    assert get(answering("404 No", ""), "/healthz")[::2] == (503, "login")


def test_an_error_reply_loses_the_token_and_a_vv_keeps_its_password():
    _, headers, body = get(answering("500 Oops", f"no {TOKEN}"), "/nova-console.vv")
    assert (body, headers["Content-Length"]) == ("no ***", "6")
    assert get(answering("200 OK", "password=x"), "/nova-console.vv")[2] == "password=x"


@pytest.mark.parametrize(("scheme", "cookie"), [("http", "a=b"), ("https", "a=b; Secure")])
def test_a_cookie_is_secure_behind_tls(scheme, cookie):
    assert get(answering("200 OK", ""), "/auth", scheme)[1]["Set-Cookie"] == cookie


@pytest.mark.parametrize(("limit", "value"), [("ADMITTED", 1), ("WAIT_SECONDS", 0)])
def test_a_full_worker_sheds_load_and_still_answers_healthz(root, monkeypatch, limit, value):
    monkeypatch.setattr(middleware, "RUNNING", 1)
    monkeypatch.setattr(middleware, limit, value)
    entered, released = threading.Event(), threading.Event()
    application = answering("200 OK", "", lambda: (entered.set(), released.wait(5)))
    state.beat()
    state.set_proven(True)
    with ThreadPoolExecutor() as pool:
        pool.submit(get, application, "/")
        entered.wait()
        answers = [get(application, path)[2] for path in ("/", "/healthz")]
        released.set()
    assert answers == ["busy", "ok"]
    assert get(application, "/")[0] == 200


def test_gunicorn_binds_ipv6_and_lets_no_header_change_the_path(root):
    listen_on(root, "::1", 13002)
    config = runpy.run_module("kayobe_kerbside.runtime.gunicorn_config")
    assert (config["bind"], config["certfile"]) == ("[::1]:13002", None)
    assert config["forwarder_headers"] == ""


def test_a_draining_api_is_healthy_and_a_broken_one_is_not(root, servers):
    context = loopback.Authority("ours").server(root)
    draining = servers.serve(loopback.says(b"HTTP/1.1 503 No\r\n\r\ndraining"), context)
    listen_on(root, "127.0.0.1", draining, "cert.pem")
    health.check_api()
    for port in (servers.refusing(), servers.serve(loopback.says(b"HTTP/1.1 500 No\r\n\r\n"))):
        listen_on(root, "127.0.0.1", port)
        with pytest.raises(CommandError, match="The API"):
            health.check_api()


def test_the_log_is_scrubbed_private_and_rotated(root, monkeypatch):
    monkeypatch.setattr(log, "MAX_BYTES", 100)
    overlong = "x" * (log.MAX_LINE - len("token=")) + f"token={TOKEN}\n"
    output = f"?token={TOKEN} 100%s\n{overlong}seed is {SEED}\n".encode() + b"\xff"
    log.Log("api").copy(io.BytesIO(output))
    files = sorted((root / "var/log/kolla/kerbside").iterdir(), reverse=True)
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    assert text.replace("x", "") == "?token=*** 100%s\ntoken=\nseed is ***\n\ufffd\n"
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o640] * 3


@pytest.mark.parametrize(
    ("handler", "good"),
    [
        (loopback.spice_server(), True),
        (loopback.says(b""), False),
        (loopback.says(loopback.link_reply(error=1)), False),
    ],
)
def test_the_proxy_is_probed_with_a_link_over_tls(root, servers, monkeypatch, handler, good):
    port = servers.serve(handler, loopback.Authority("ours").server(root))
    monkeypatch.setenv("KERBSIDE_VDI_SECURE_PORT", str(port))
    assert (watchdog.link_fault() == "") is good


@pytest.mark.parametrize(
    ("faults", "database", "patience", "killed"),
    [
        (["", "hung"], True, 0, True),
        (["", "hung"], False, 0, False),
        (["", "hung"], True, 99, False),
        (["refused"], True, 0, False),
        ([""], True, 0, False),
    ],
)
def test_only_a_proxy_that_hangs_while_the_database_answers_is_given_up(
    root, faults, database, patience, killed
):
    script = itertools.chain(faults, [faults[-1]] * 3)
    beating = []
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as daemon:

        def probe():
            beating.append(state.proxy_answers())
            if (fault := next(script, None)) is None:
                daemon.communicate()
            return faults[-1] if fault is None else fault

        dog = watchdog.Watchdog(lambda: database, probe, interval=0.001, patience=patience)
        dog.watch(daemon, log.Log("proxy"))
        assert (daemon.poll() is None) is killed
    assert beating[1] is (faults[0] == "")
    assert not state.proxy_answers()


def runtime(root, *arguments):
    """On the files that a node gets, and no others."""
    write(root / "etc/kerbside", node_files.runtime_files())
    return subprocess.Popen(
        [sys.executable, "-m", "kayobe_kerbside.runtime", *arguments],
        env=os.environ | {"PYTHONPATH": f"{root}/etc/kerbside", "PATH": f"{root}/bin:/bin"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_a_child_is_restarted_with_no_orphan_and_is_told_to_stop(root):
    os.mkfifo(root / "orphan")
    os.mkfifo(root / "ready")
    (root / "bin/gunicorn").write_text(
        f"""#!/bin/sh
        cd {root}
        echo "?token={TOKEN}" >&2
        if mkdir once 2>/dev/null; then exec 3>orphan; sleep 99 & exit 3; fi
        trap 'echo stopping; exit' TERM
        sleep 99 & echo >ready; wait
        """
    )
    (root / "bin/gunicorn").chmod(0o755)
    with ExitStack() as stack:
        supervisor = stack.enter_context(runtime(root, "api"))
        stack.callback(supervisor.terminate)
        (root / "orphan").read_text()  # Ends when the last process that holds it does.
        (root / "ready").read_text()
        written = root / "var/log/kolla/kerbside/kerbside-api.log"
        wait_until(lambda: written.read_text().count("?token") == 2, "the second child's line", 20)
        supervisor.send_signal(signal.SIGTERM)
        output, _ = supervisor.communicate()
    assert supervisor.returncode == 0
    assert "gunicorn ended with status 3" in output
    assert written.read_text() == f"?token=***\n{output}?token=***\nstopping\n"


def test_a_child_gains_no_privileges_and_gets_no_web_proxy(root, monkeypatch):
    for name in ("http_proxy", "HTTPS_PROXY", "all_proxy", "KERBSIDE_PROXY_HOST_SUBJECT"):
        monkeypatch.setenv(name, "leak")
    os.mkfifo(root / "seen")
    script = f"(grep NoNewPrivs /proc/self/status; env | grep =leak) >{root}/seen; sleep 99"
    (root / "bin/gunicorn").write_text(f"#!/bin/sh\n{script}\n")
    (root / "bin/gunicorn").chmod(0o755)
    with runtime(root, "api") as supervisor:
        seen = (root / "seen").read_text()
        supervisor.terminate()
    assert seen.split() == ["NoNewPrivs:", "1", "KERBSIDE_PROXY_HOST_SUBJECT=leak"]


def test_a_failure_is_one_line_and_status_1(root):
    with runtime(root, "health", "proxy") as command:
        assert command.stdout.read().count("\n") == 1
    assert command.returncode == 1
    state.beat()
    health.check_proxy()


def test_broken_input_is_refused_without_being_quoted(root):
    (root / "etc/kerbside/kerbside.ini").write_text(f"[kerbside]\n{SEED}")
    (root / "etc/kerbside/runtime.json").write_text("[]")
    for read in (
        settings.environment,
        settings.options,
        lambda: settings.read_login(SEED),
        lambda: connect_arguments(f"mysql://kerbside:{SEED}@db"),
    ):
        with pytest.raises(CommandError) as failure:
            read()
        assert SEED not in str(failure.value)


@given(st.text("%@#:/'\"\\{+ ?0123é"))
def test_any_password_survives_the_url(password):
    url = f"mysql+pymysql://me:{quote(password, safe='/#')}@[fd00::1]/db?ssl_ca=/ca.pem"
    assert connect_arguments(url) == {
        "host": "fd00::1",
        "port": 3306,
        "user": "me",
        "password": password,
        "database": "db",
        "ssl": {"ca": "/ca.pem"},
    }


def test_the_head_revision_is_the_one_that_nothing_follows(tmp_path, monkeypatch):
    versions = tmp_path / "kerbside/migrations/versions"
    versions.mkdir(parents=True)
    (tmp_path / "kerbside/__init__.py").write_text("raise SystemExit")
    (versions / "b.py").write_text("revision = 'b'\ndown_revision = None\n")
    (versions / "a.py").write_text('revision: str = "a"\ndown_revision = ("b",)\n')
    monkeypatch.syspath_prepend(tmp_path)
    assert schema.shipped() == ({"a", "b"}, "a")
    (versions / "c.py").write_text("revision = 'c'\ndown_revision = 'b'\n")
    with pytest.raises(CommandError, match="2 heads"):
        schema.shipped()


def test_a_node_gets_the_code_that_its_containers_import_and_no_more():
    graph = grimp.build_graph("kayobe_kerbside", cache_dir=None)
    used = graph.find_upstream_modules("kayobe_kerbside.runtime", as_package=True)
    sent = {name.removesuffix(".py").replace("/", ".") for name in node_files.runtime_files()}
    assert {name for name in sent if ".runtime." not in name} == {*used, "kayobe_kerbside.__init__"}


def test_each_source_is_asked_in_its_own_region(root):
    sources = [
        {"url": "http://keystone/v3", "username": "kerbside-two", "region_name": "Two"},
        {"url": "http://keystone/v3", "username": "other"},
        {"type": "static"},
    ]
    write(root, {"etc/kerbside/sources.yaml": sources})
    regions = [clouds.region("http://keystone/v3", name) for name in ("kerbside-two", "other", "x")]
    assert regions == ["Two", None, None]


def test_the_sites_ca_is_trusted_beside_the_systems(root):
    write(root, {clouds.SITE_CAS: pki.root().pem})
    alone = str(root / clouds.SITE_CAS)
    both, sites = (
        ssl.create_default_context(cafile=path).get_ca_certs(binary_form=True)
        for path in (clouds.trusted(alone), alone)
    )
    assert len(sites) == 1
    assert sites[0] in both
    assert len(both) > 100
    assert [clouds.trusted(other) for other in (False, True, "/own")] == [False, True, "/own"]
