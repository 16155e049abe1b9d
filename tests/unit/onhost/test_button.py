import pytest

from kayobe_kerbside.onhost import button
from tests.unit.loopback import says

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
