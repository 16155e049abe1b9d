"""Whatever proxy carries the OpenStack client carries the console's file, and its viewer."""

import base64
import logging
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from keystoneauth1.session import Session

from kayobe_kerbside.client import console, network, session_commands
from kayobe_kerbside.client.tunnel import Tunnel
from kayobe_kerbside.common.handout import NoConsole
from kayobe_kerbside.common.sockets import Fault
from tests.unit.loopback import says

FAR = "door.invalid"  # Only the proxy knows this name.
REPLY = b"HTTP/1.0 200 OK\r\n\r\nthe file"


def web_proxy(sock):
    head = sock.recv(4096)
    if base64.b64encode(b"me:p@ss") not in head or FAR.encode() not in head:
        sock.sendall(b"HTTP/1.0 407 Proxy Authentication Required\r\n\r\n")
        return
    if head.startswith(b"CONNECT"):
        sock.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        sock.recv(4096)
    sock.sendall(REPLY)


def socks_proxy(sock):
    sock.recv(16)
    sock.sendall(b"\5\2")
    sock.sendall(b"\1\0" if sock.recv(64) == b"\1\2me\4p@ss" else b"\1\1")
    if FAR.encode() in sock.recv(64):
        sock.sendall(b"\5\0\0\1" + bytes(6))
        says(REPLY)(sock)


@pytest.fixture(params=[("http", web_proxy), ("socks5h", socks_proxy)], ids=lambda each: each[0])
def proxy(request, servers, monkeypatch):
    scheme, handler = request.param
    for name in ("http_proxy", "https_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:p%40ss@127.0.0.1:{servers.serve(handler)}")
    return network.proxy_for(f"http://{FAR}/")


def test_the_file_comes_through_it_and_no_log_has_the_token(proxy, caplog):
    caplog.set_level(logging.DEBUG)
    reply = network.ClientSession(Session()).ask(f"http://{FAR}/?token=t0ken", {})
    assert (reply.text, "token=" in caplog.text, "t0ken" in caplog.text) == (
        "the file",
        True,
        False,
    )


def test_the_viewer_goes_through_it(proxy):
    with (
        Tunnel(SimpleNamespace(host=FAR, port=0, tls_port=5898), proxy) as tunnel,
        socket.create_connection(tunnel.server_address, 5) as viewer,
    ):
        viewer.sendall(f"CONNECT {FAR}:5898 HTTP/1.0\r\n\r\n".encode())
        assert b" 200 " in viewer.recv(100)
        viewer.sendall(b"\x16")
        assert viewer.recv(100) == REPLY


def test_a_proxy_that_refuses_is_named_without_its_password(proxy, monkeypatch):
    refused = {"step": "certificate", "fault": "refused"}
    monkeypatch.setattr(console.probe, "probe_file", lambda *_, **__: [refused])
    fetched = console.Fetched("desk", f"[virt-viewer]\ntype=spice\nhost={FAR}\nport=5899\n", proxy)
    assert console.reachable(fetched).proxy == proxy
    with pytest.raises(NoConsole, match="can't reach port 5899 through your web proxy") as why:
        console.reachable(fetched._replace(proxy=proxy.replace("p%40ss", "wr0ng")))
    assert "wr0ng" not in str(why.value)


def test_a_failure_has_no_token(servers, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(Fault) as fault:
        network.ClientSession(Session()).ask(
            f"http://127.0.0.1:{servers.refusing()}/?token=t0k", {}
        )
    assert (fault.value.code, "t0k" in fault.value.detail) == ("closed", False)


def test_the_commands_need_nothing_that_windows_lacks():
    """Some libraries go by the platform's name, so only our own imports are refused."""
    script = """
import builtins, sys
def refusing(name, globals=None, *rest, real=builtins.__import__, **more):
    is_ours = (globals or {}).get("__name__", "").startswith("kayobe_kerbside")
    if is_ours and name.split(".")[0] in ("resource", "fcntl", "pwd", "grp", "termios", "ansible"):
        raise ModuleNotFoundError(name)
    return real(name, globals, *rest, **more)
builtins.__import__ = refusing
import kayobe_kerbside.client.command, kayobe_kerbside.cli
sys.exit(kayobe_kerbside.cli.main(["check", "-"]))
"""
    done = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True)
    assert "FAIL door.vv" in done.stdout, done.stderr


@pytest.mark.parametrize(("formatter", "shown"), [("csv", "'=1+1"), ("json", "=1+1")])
def test_a_name_stays_text_in_a_spreadsheet(monkeypatch, formatter, shown):
    found = SimpleNamespace(each=lambda *_, **__: [{"user_name": "=1+1"}])
    monkeypatch.setattr(session_commands, "Sessions", lambda _: found)
    app = SimpleNamespace(client_manager=SimpleNamespace(sdk_connection=None))
    command = session_commands.ListSessions(app, None)
    _, [row] = command.take_action(command.get_parser("").parse_args(["-f", formatter]))
    assert row[1] == shown
