import pytest

from kayobe_kerbside.agent import button
from tests.unit.loopback import repeats, says

NOTHING = {"silence": "", "stamp": "", "fault": "", "door": ""}


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        (
            '200 OK\r\n\r\n{"stamp": "abc", "fault": "", "door": "late"}',
            {"stamp": "abc", "door": "late"},
        ),
        ("200 OK\r\n\r\n<html>A site's own page</html>", {}),
        ("404 Not Found\r\n\r\n<html>", {}),
        ("500 Error\r\n\r\n<html>", {"silence": "it gives the error 500"}),
    ],
)
def test_a_horizon_without_our_code_is_told_from_one_that_is_broken(servers, reply, found):
    port = servers.serve(says(f"HTTP/1.0 {reply}".encode()))
    assert button.status("http", "127.0.0.1", port) == NOTHING | found


def test_a_horizon_that_is_down_is_silent(servers):
    assert button.status("http", "127.0.0.1", servers.refusing())["silence"]


@pytest.mark.parametrize(("pause", "why"), [(0.05, "the HTTP reply"), (0, "64 KiB")])
def test_a_reply_without_end_is_given_up(servers, monkeypatch, pause, why):
    monkeypatch.setattr(button, "SECONDS", 1)
    port = servers.serve(repeats(b"HTTP/1.0 200 OK\r\n\r\n", b" " * 100, pause))
    assert why in button.status("http", "127.0.0.1", port)["silence"]
