"""``kayobe-kerbside check``, against a front door and APIs on loopback."""

import io
import json
import os
import subprocess
import sys
import time

import pytest

from kayobe_kerbside.cli import main
from tests.unit import loopback
from tests.unit.loopback import PASSWORD, link_reply, says

TOKEN = "0b6a3f0e-5d1c-4f7e-9a52-7c1d2e3f4a5b"
CA = loopback.Authority("ours")


@pytest.fixture(autouse=True)
def no_login(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    (tmp_path / "clouds.yaml").write_text("clouds: {}")


@pytest.fixture
def vv(servers, tmp_path):
    """The file of a healthy door, which fails the test if anyone logs in."""
    after_link = []

    def proxy(sock):
        says(link_reply())(sock)
        after_link.append(sock.recv(4096))

    values = {
        "type": "spice",
        "host": "localhost",
        "port": servers.serve(says(link_reply(error=5))),
        "tls-port": servers.serve(proxy, CA.server(tmp_path, days=1)),
        "password": PASSWORD,
        "ca": CA.pem.replace("\n", r"\n"),
    }
    yield "[virt-viewer]\n" + "".join(f"{key}={value}\n" for key, value in values.items())
    assert not any(after_link)


@pytest.fixture
def check(capsys, monkeypatch):
    def run(*words, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = main(["check", *map(str, words)])
        out, err = capsys.readouterr()
        assert TOKEN not in out + err
        assert PASSWORD not in out + err
        return status, out, err

    return run


def reply(body, status=200, headers=""):
    head = f"HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {len(body)}\r\n{headers}"
    return f"{head}\r\n{body}".encode()


def url_of(servers, body, status=200, context=None):
    port = servers.serve(says(reply(body, status)), context)
    return f"http{'s' if context else ''}://localhost:{port}/nova-console.vv?token={TOKEN}"


def statuses(out):
    return {check["id"]: check["status"] for check in json.loads(out)["checks"]}


def first_failure(out):
    return next(id for id, status in statuses(out).items() if status == "fail")


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize("kind", ["url", "vv"])
def test_a_file_and_standard_input_give_the_same(check, servers, vv, tmp_path, kind, saved):
    text = saved(url_of(servers, vv) + "\n" if kind == "url" else vv)
    (tmp_path / "given").write_bytes(text.encode())
    status, out, _ = check(tmp_path / "given", "--json")
    assert (status, statuses(out)["door.link"], statuses(out)["door.login"]) == (0, "pass", "skip")
    assert statuses(check("-", "--json", stdin=text)[1]) == statuses(out)


def test_progress_goes_to_stderr_and_the_outcome_to_stdout(check, servers, vv):
    url = url_of(servers, vv)
    status, out, err = check(url)
    assert status == 0
    assert out.endswith(f"Kerbside front door: NOT PROVEN   {url.partition('?')[0]}\n")
    assert "pass  door.plaintext" in err


def test_an_old_file_is_called_old(check, vv, tmp_path):
    (tmp_path / "old.vv").write_text(vv)
    os.utime(tmp_path / "old.vv", (0, time.time() - 600))
    assert "WARN door.login: The file was saved 60" in check(tmp_path / "old.vv")[1]


def test_what_is_wrong_is_named(check, servers):
    for given, blamed in {
        f"http://127.0.0.1:{servers.refusing()}/nova-console.vv?token={TOKEN}": "door.port",
        url_of(servers, f"nova token not found {TOKEN}", 404): "door.vv",
        "<html>Log in</html>": "door.vv",
        "": "door.vv",
    }.items():
        status, out, _ = check("-", "--json", stdin=given)
        assert (status, first_failure(out)) == (1, blamed)


def test_an_endless_file_fails(check):
    status, out, _ = check("/dev/zero")
    assert (status, "too-big" in out) == (1, True)


def test_https_is_verified_unless_told_otherwise(check, servers, vv, tmp_path, monkeypatch):
    url = url_of(servers, vv, context=CA.server(tmp_path))
    assert first_failure(check(url, "--json")[1]) == "door.tls"
    assert check(url, "--insecure")[0] == 0
    (tmp_path / "ca.pem").write_text(CA.pem)
    monkeypatch.setenv("OS_CACERT", str(tmp_path / "ca.pem"))
    assert check(url)[0] == 0


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([f"localhost:13002/nova-console.vv?token={TOKEN}"], "A URL starts with http://"),
        (["-", "--os-cacert", "/no/such.pem"], "/no/such.pem: No such file"),
        (["/no/such/opened.vv"], "a viewer deletes the file that it opens, so use --server"),
        (["--server", ""], "an argument is empty"),
        ([], "source an openrc file"),
        (["--os-cloud", "nowhere"], "nowhere was not found"),
    ],
)
def test_wrong_input_exits_2(check, words, said):
    status, out, err = check(*words)
    assert (status, out) == (2, "")
    assert said in err


def test_a_broken_clouds_yaml_is_not_quoted(check, tmp_path):
    (tmp_path / "clouds.yaml").write_text(f"clouds:\n  password: '{PASSWORD}\n")
    assert check()[0] == 2


@pytest.fixture
def apis(servers, monkeypatch):
    """Keystone and Nova, as far as a path and its reply go. Any other path is a 404."""
    routes = {}

    def handler(sock):
        with sock.makefile("rb") as request:
            path = request.readline().split()[1].decode().partition("?")[0].rstrip("/")
            headers = dict(line.lower().split(b":", 1) for line in iter(request.readline, b"\r\n"))
            request.read(int(headers.get(b"content-length", 0)))
        status, body = routes.get(path, (404, {}))
        sock.sendall(reply(json.dumps(body), status, "X-Subject-Token: t\r\n"))

    root = f"http://127.0.0.1:{servers.serve(handler)}"
    catalog = [{"type": "compute", "endpoints": [{"interface": "public", "url": f"{root}/v2.1"}]}]
    version = {"id": "v2.1", "status": "CURRENT", "min_version": "2.1", "version": "2.100"}
    version["links"] = [{"rel": "self", "href": f"{root}/v2.1"}]
    token = {"expires_at": "2999-01-01T00:00:00Z", "catalog": catalog, "project": {"id": "p"}}
    routes["/v3/auth/tokens"] = 201, {"token": token | {"methods": ["password"]}}
    routes["/v2.1"] = 200, {"version": version}
    routes["/v2.1/servers/detail"] = 200, {"servers": []}
    routes["/v2.1/servers/mine"] = 200, {"server": {"id": "mine"}}
    login = {"AUTH_TYPE": "v3password", "USER_ID": "u", "PASSWORD": PASSWORD, "PROJECT_ID": "p"}
    for name, value in (login | {"AUTH_URL": f"{root}/v3"}).items():
        monkeypatch.setenv(f"OS_{name}", value)
    return routes


def test_a_member_walks_the_door_of_an_instance(check, apis, servers, vv):
    console = {"remote_console": {"url": url_of(servers, vv)}}
    apis["/v2.1/servers/mine/remote-consoles"] = 200, console
    status, out, _ = check("--server", "mine", "--json")
    assert (status, statuses(out)["door.link"], statuses(out)["door.login"]) == (0, "pass", "skip")


@pytest.mark.parametrize(
    ("path", "answer", "blamed"),
    [
        ("/v3/auth/tokens", (401, {}), "keystone.admin"),
        ("/v2.1/servers/mine", (500, {}), "canary.console"),
        ("/v2.1/servers/mine/remote-consoles", (400, "console type spice."), "canary.console"),
    ],
)
def test_one_fault_of_the_apis_gives_one_failure(check, apis, path, answer, blamed):
    apis[path] = answer
    status, out, _ = check("--server", "mine", "--json")
    assert (status, first_failure(out)) == (1, blamed)
    assert list(statuses(out).values()).count("fail") == 1


def test_what_the_cloud_doesnt_have_or_allow_exits_2(check, apis):
    assert "'theirs' is not the ID or name" in check("--server", "theirs")[2]
    apis["/v2.1/os-services"] = 403, {}
    assert "--server ID" in check()[2]
    services = [{"host": host, "state": "up", "status": "enabled"} for host in ("cmp1", "a-ironic")]
    apis["/v2.1/os-services"] = 200, {"services": services}
    for host in ("cmp2", "a-ironic"):
        status, _, err = check("--host", host)
        assert (status, "did you mean cmp1?" in err) == (2, True)


def test_a_canarys_flags_are_refused_where_there_is_no_canary(check):
    status, _, err = check("--server", "mine", "--image", "signed")
    assert (status, "this form boots none" in err) == (2, True)


def test_it_needs_neither_ansible_nor_kayobe():
    script = (
        "import sys; sys.modules.update(ansible=None, kayobe=None);"
        "from kayobe_kerbside.cli import main; sys.exit(main(['check', '-']))"
    )
    done = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True)
    assert "FAIL door.vv" in done.stdout, done.stderr
