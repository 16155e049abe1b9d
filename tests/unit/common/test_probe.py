import calendar
import json
import socket
import struct
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kayobe_kerbside.common import peer, probe, spice, ticket, vv, web
from kayobe_kerbside.common.sockets import Deadline, Fault
from tests.unit import loopback
from tests.unit.loopback import PASSWORD, link_reply, repeats, says, silent, spice_server

TOKEN = "0b6a3f0e-5d1c-4f7e-9a52-7c1d2e3f4a5b"
SUBJECT = r"O=Acme\, Inc,CN=kerbside"
CA, OTHER_CA = loopback.Authority("ours"), loopback.Authority("theirs")
OK = b"HTTP/1.1 200 OK\r\n"
BRIEF = 0.1
TEXT = st.text("az09=,[]\\ \r\n\0²\ufeff")


@pytest.fixture
def door(servers, tmp_path):
    """Start a healthy front door, less whatever the test replaces, and give its .vv file."""

    def start(plain=None, secure=None, context=None, **changes):
        values = {
            "type": "spice",
            "host": "localhost",
            "port": servers.serve(plain or says(link_reply(error=5))),
            "tls-port": servers.serve(secure or spice_server(), context or CA.server(tmp_path)),
            "password": PASSWORD,
            "ca": CA.pem.replace("\n", r"\n"),
            "host-subject": SUBJECT,
        } | {key.replace("_", "-"): value for key, value in changes.items()}
        lines = (f"{key}={value}\n" for key, value in values.items() if value is not None)
        return "[virt-viewer]\n" + "".join(lines)

    return start


def url(port, origin="http://127.0.0.1"):
    return f"{origin}:{port}/nova-console.vv?token={TOKEN}"


def serving(text):
    return says(OK + b"\r\n" + text.encode())


def outcome(steps):
    assert TOKEN not in json.dumps(steps)
    assert PASSWORD not in json.dumps(steps)
    assert not any(step["fault"] for step in steps[:-1])
    assert all(step["detail"].isprintable() and len(step["detail"]) <= 240 for step in steps)
    return steps[-1]["step"], steps[-1]["fault"]


def test_a_healthy_door_passes_every_step(servers, door, tmp_path):
    port = servers.serve(serving(door()), CA.server(tmp_path))
    steps = probe.probe(url(port, "https://localhost"), ca=f"# Zürich\n{CA.pem}")
    assert outcome(steps) == ("picture", "")
    assert tuple(step["step"] for step in steps) == probe.STEPS
    assert steps[3]["facts"]["host_subject"] == SUBJECT
    assert steps[5]["facts"] == {
        "subject": SUBJECT,
        "names": ["localhost"],
        "not_after": calendar.timegm(loopback.day(1).timetuple()),
    }


def test_a_file_is_not_logged_in_to_unless_asked(door):
    assert outcome(probe.probe_file(door())) == ("link", "")


def test_an_address_is_dialled_in_place_of_every_name(servers, door, tmp_path):
    context = CA.server(tmp_path, name="vip.invalid")
    text = door(context=context, host="vip.invalid", host_subject=None)
    address = url(servers.serve(serving(text), context), "https://vip.invalid")
    assert outcome(probe.probe(address, ca=CA.pem, address="127.0.0.1")) == ("picture", "")


@pytest.mark.parametrize("text", ["", "ftp://localhost/", "http://[", "http://a:b/", "http://a..b"])
def test_a_bad_url_fails_at_its_name(text):
    assert outcome(probe.probe(f"{text}?token={TOKEN}")) == ("name", "unresolved")


def test_a_hung_resolver_is_given_up_on(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: released.wait() and [])
    steps = probe.probe(url(1), timeout=BRIEF)
    released.set()
    assert outcome(steps) == ("name", "unresolved")


def test_a_shut_port_is_told_from_a_filtered_one(servers, door):
    assert outcome(probe.probe(url(servers.refusing()))) == ("port", "refused")
    assert outcome(probe.probe(url(servers.dropping()), timeout=BRIEF)) == ("port", "dropped")
    assert outcome(probe.probe_file(door(port=servers.refusing()))) == ("plaintext", "refused")
    text = door(tls_port=servers.refusing())
    assert outcome(probe.probe_file(text)) == ("certificate", "refused")


@pytest.mark.parametrize(
    ("issuer", "options", "fault"),
    [
        (OTHER_CA, {}, "untrusted"),
        (CA, {"name": "elsewhere"}, "wrong-name"),
        (CA, {"days": -1}, "expired"),
    ],
)
def test_a_bad_certificate_is_named(servers, door, tmp_path, issuer, options, fault):
    context = issuer.server(tmp_path, **options)
    text = door(context=context, host_subject=None)
    address = url(servers.serve(serving(text), context), "https://localhost")
    assert outcome(probe.probe(address, ca=CA.pem)) == ("tls", fault)
    assert outcome(probe.probe(address, ca=CA.pem, verify=False)) == ("certificate", fault)


@pytest.mark.parametrize("handler", [says(OK * 9), says(b"")])
def test_https_to_a_plain_port(servers, handler):
    address = url(servers.serve(handler), "https://localhost")
    assert outcome(probe.probe(address, verify=False)) == ("tls", "not-tls")


@pytest.mark.parametrize(
    ("handler", "fault"),
    [
        (says(b""), "closed"),
        (says(OK + b"Content-Length: 99\r\n\r\nshort"), "closed"),
        (says(b"SSH-2.0-OpenSSH\r\n"), "not-vv"),
        (serving(f"<html>password={PASSWORD}"), "not-vv"),
        (says(b"HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n"), "http-302"),
        (repeats(b"HTTP/1.1 503 No\r\n\r\n", b"\x1b[2J" * 999), "http-503"),
        (repeats(OK + b"\r\n", b"x" * 65536), "too-big"),
        (repeats(b"", b"HTTP/1.1 100 Continue\r\nX: " + b"x" * 60000 + b"\r\n\r\n"), "too-big"),
    ],
)
def test_a_reply_that_is_no_vv(servers, handler, fault):
    assert outcome(probe.probe(url(servers.serve(handler)))) == ("vv", fault)


@pytest.mark.parametrize(
    "handler", [silent, repeats(OK, b"x", 0.01), repeats(OK + b"\r\n", b"x", 0.01)]
)
def test_a_slow_reply_does_not_stretch_the_deadline(servers, handler):
    assert outcome(probe.probe(url(servers.serve(handler)), timeout=BRIEF)) == ("vv", "timeout")


def test_an_error_is_quoted_without_the_token(servers):
    port = servers.serve(says(f"HTTP/1.1 500 Oops\r\n\r\nForbidden:\n{TOKEN}".encode()))
    assert probe.probe(url(port))[-1]["detail"] == "Forbidden: ***"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"host": "a..b"}, ("plaintext", "unresolved")),
        ({"plain": says(b"")}, ("plaintext", "closed")),
        ({"plain": says(OK)}, ("plaintext", "not-spice")),
        ({"plain": says(b"REDQ" + struct.pack("<III", 2, 2, 2**31))}, ("plaintext", "not-spice")),
        ({"plain": spice_server()}, ("plaintext", "no-redirect")),
        ({"tls_port": None}, ("certificate", "not-tls")),
        ({"ca": "rubbish"}, ("certificate", "untrusted")),
        ({"host_subject": r"CN=kerbside,O=Acme\, Inc"}, ("certificate", "wrong-subject")),
        ({"host_subject": r"O=ACME\,  inc, CN=kerbside", "host": "127.0.0.1"}, ("picture", "")),
        ({"secure": says(b"")}, ("link", "closed")),
        ({"secure": says(link_reply(error=1))}, ("link", "not-spice")),
        ({"secure": says(link_reply(key=b"rubbish"))}, ("login", "not-spice")),
        ({"secure": says(link_reply())}, ("login", "closed")),
        ({"password": "stale"}, ("login", "denied")),
        ({"password": "long" * 99}, ("login", "denied")),
        ({"secure": spice_server(lambda sock: None)}, ("main", "closed")),
        ({"secure": spice_server(lambda sock: sock.sendall(OK))}, ("main", "not-spice")),
        ({"secure": spice_server(loopback.desktop("<8xHI4x"), 0)}, ("picture", "")),
        (
            {"secure": spice_server(lambda s: s.sendall(struct.pack("<HII", 103, 4, 1)))},
            ("picture", "closed"),
        ),
    ],
)
def test_each_spice_fault_is_named(door, changes, expected):
    assert outcome(probe.probe_file(door(**changes), log_in=True)) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"plain": repeats(link_reply()[:16], b"x", 0.02)}, ("plaintext", "timeout")),
        ({"secure": silent}, ("link", "timeout")),
        ({"secure": spice_server(silent)}, ("main", "late")),
    ],
)
def test_a_hung_proxy_is_given_up_on(door, changes, expected):
    assert outcome(probe.probe_file(door(**changes), log_in=True, timeout=1)) == expected


def test_a_hang_up_that_is_not_at_once_is_late(door, monkeypatch):
    monkeypatch.setattr(ticket, "AT_ONCE_SECONDS", 0)
    text = door(secure=spice_server(lambda sock: None))
    assert outcome(probe.probe_file(text, log_in=True)) == ("main", "late")


def test_a_missing_cryptography_is_named(door, monkeypatch):
    text = door()
    monkeypatch.setitem(sys.modules, "cryptography.exceptions", None)
    assert outcome(probe.probe_file(text, log_in=True)) == ("login", "no-cryptography")


def test_a_vv_saved_on_windows_reads_the_same(door):
    text = door()
    console = vv.parse("\ufeff" + text.replace("\n", "\r\n"))
    assert console == vv.parse(text)
    assert (console.ca, console.host_subject) == (CA.pem, SUBJECT)
    assert PASSWORD not in repr(console)


@pytest.mark.parametrize(
    "changes", [{"type": "vnc"}, {"host": ""}, {"port": None}, {"port": 65536}, {"tls_port": "²"}]
)
def test_an_unusable_vv_is_refused(door, changes):
    assert outcome(probe.probe_file(door(**changes))) == ("vv", "not-vv")


def test_a_huge_vv_is_refused(door):
    assert outcome(probe.probe_file(door(title="x" * vv.MAX_SIZE))) == ("vv", "too-big")


def fault_of(function, *arguments):
    try:
        function(*arguments)
    except Fault as fault:
        return fault.code
    return ""


def fault_on_hearing(data, function):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(data)
        theirs.shutdown(socket.SHUT_WR)
        return fault_of(function, ours)


@given(st.dictionaries(st.sampled_from(["host", "port", "tls-port", "ca", "["]), TEXT))
def test_any_text_is_a_console_or_not_vv(values):
    lines = "".join(f"{k}={v}\n" for k, v in ({"host": "h", "port": "1"} | values).items())
    assert fault_of(vv.parse, f"[virt-viewer]\ntype=spice\n{lines}") in ("", "not-vv")


@given(st.integers(0, len(link_reply())), st.binary(max_size=8), st.booleans())
def test_any_damage_to_a_link_reply_is_a_fault(at, damage, cut):
    data = link_reply()[:at] + damage + (b"" if cut else link_reply()[at + len(damage) :])

    def talk(sock):
        ticket.login(sock, spice.link(sock, Deadline(9)), PASSWORD, Deadline(9))

    assert fault_on_hearing(data, talk) in ("closed", "not-spice", "denied")


@given(st.binary(max_size=200))
def test_any_link_body_is_a_link_or_not_spice(body):
    assert fault_of(spice.parse_reply, bytes(4) + body) in ("", "not-spice")


@given(
    st.sampled_from(
        [b"", OK, OK + b"Transfer-Encoding: chunked\r\n\r\n", OK + b"Content-Length: "]
    ),
    st.binary() | st.integers().map(lambda size: b"%x\r\n\r\nbody" % size),
)
def test_any_http_reply_is_a_body_or_a_fault(start, rest):
    def get(sock):
        web.exchange(sock, web.split(url(1))[0], Deadline(9), 1024)

    assert fault_on_hearing(start + rest, get) in ("", "closed", "not-vv", "too-big")


@given(TEXT)
def test_any_subject_differs_from_a_longer_one(subject):
    assert peer.same_subject(subject, subject)
    assert not peer.same_subject(subject, f"CN=more,{subject}")
