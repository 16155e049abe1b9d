import logging
import re
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kayobe_kerbside.common import handout, tls, vv
from kayobe_kerbside.common.sockets import Fault
from kayobe_kerbside.common.web import Web
from tests.unit import loopback

FILE = "[virt-viewer]\ntype=spice\nhost=door\nport=5899\npassword=secret\ntitle=a UUID\n"


def reply(status, body="", more=""):
    return loopback.says(f"HTTP/1.0 {status} X\r\n{more}\r\n{body}".encode())


def download(port, name="desk", seconds=5):
    web = Web(tls.unverified(), seconds)
    return handout.download(web.ask, f"http://127.0.0.1:{port}/?token=t0ken", name)[0]


@given(st.text())
@example("../../.bashrc")
@example("--help")
@example("NUL.txt")
@example("é" * 255)
def test_any_name_makes_one_plain_file_name(name):
    made = handout.file_name(name)
    assert made == PurePosixPath(made).name == PureWindowsPath(made).name
    assert re.fullmatch(r'[^-. ][^\\/:*?"<>|]*\.vv', made)
    assert made.isprintable()
    assert len(made.encode()) < 240
    assert not PureWindowsPath(made).is_reserved()


@given(st.text())
@example("x\nhost=elsewhere\r\n[ovirt]")
@example("C:\\new\\s")
def test_any_name_changes_the_title_and_nothing_else(name):
    changed = vv.options(vv.changed(FILE, {"title": handout.title(name)}))
    assert changed == vv.options(FILE) | {"title": handout.title(name)}


def test_an_ordinary_name_stays_as_it_is():
    assert handout.file_name("Zoë's desk (2)") == "Zoë's desk (2).vv"
    assert handout.title("Zoë's desk: 100%") == "Zoë's desk: 100%"


def test_a_download_logs_nothing_at_any_level(servers, caplog):
    caplog.set_level(logging.DEBUG)
    assert vv.options(download(servers.serve(reply(200, FILE))))["title"] == "desk"
    assert caplog.text == ""


@pytest.mark.parametrize(
    "handler",
    [
        reply(500, "no such t0ken"),
        reply(200, "<html>t0ken</html>"),
        reply(302, more="Location: file:///etc/passwd\r\n"),
        loopback.says(b"SSH-2.0\r\n"),
        loopback.repeats(b"HTTP/1.0 200 OK\r\n\r\n", b"x" * 4096),
        loopback.silent,
    ],
)
def test_what_is_no_console_file_is_a_fault_without_the_token(servers, handler):
    with pytest.raises(Fault) as fault:
        download(servers.serve(handler), seconds=0.5)
    assert "t0ken" not in str(fault.value)


def test_a_url_that_is_no_web_address_opens_nothing(tmp_path):
    (tmp_path / "file").write_text(FILE)
    with pytest.raises(Fault, match="isn't an http or https URL"):
        handout.download(Web(tls.unverified(), 1).ask, (tmp_path / "file").as_uri(), "desk")


@pytest.mark.parametrize(
    ("status", "text", "said"),
    [
        (400, "Unavailable console type spice-direct.", "host without SPICE"),
        (400, "Unavailable console type spice.", "hard reboot"),
        (403, "", "may not"),
        (500, "a traceback", "it answered 500"),
    ],
)
def test_novas_refusals_become_sentences(status, text, said):
    assert said in str(handout.refusal(status, text))


def test_a_reply_that_drips_is_given_up_on(servers):
    with pytest.raises(Fault, match="timed out"):
        download(
            servers.serve(loopback.repeats(b"HTTP/1.0 200 OK\r\n\r\n", b"x", 0.05)), seconds=0.3
        )


def test_a_page_of_a_thousand_sessions_with_long_names_comes_whole(servers):
    page = "x" * 1000 * 4 * 255 * len("\\ud83d\\ude00")
    port = servers.serve(reply(200, page))
    assert Web(tls.unverified(), 9).ask(f"http://127.0.0.1:{port}/").text == page
