"""The real ``remote-viewer``, left open on the host ``client``, and what its debug log shows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from harness import hosts
from harness.shell import wait_until

CHANNELS = 4  # The main one, a display, inputs and a cursor.
_VIEW = """
: >/root/viewer.log
systemd-run --collect --unit=viewer --property=StandardOutput=append:/root/viewer.log \
    --setenv=G_MESSAGES_DEBUG=all xvfb-run --auto-servernum \
    remote-viewer --spice-debug --kiosk --kiosk-quit=on-disconnect /root/idle.vv
"""
_TOLD, _SHOWN = "migrate_switch", r"display-2:0: display_handle_mark"


@contextmanager
def viewing(console_file: str, connections: int = CHANNELS) -> Iterator[None]:
    """``connections`` is how many it is to have to the port 5898."""
    (hosts.disk("client") / "root/idle.vv").write_text(console_file)
    hosts.on("client", "sh", "-ec", _VIEW)
    try:
        wait_until(lambda: _has_settled(connections), "the viewer's picture", 30)
        yield
    finally:
        hosts.on("client", "systemctl", "stop", "viewer", check=False)


def _has_settled(connections: int) -> bool:
    """The picture can come while the other channels are still logging in."""
    return log().count("channel up") >= CHANNELS and channels() >= connections and bool(pictures())


def channels() -> int:
    listing = "ss", "-Htn", "state", "established", "dport", "=", "5898"
    return len(hosts.on("client", *listing).splitlines())


def log() -> str:
    return (hosts.disk("client") / "root/viewer.log").read_text(errors="replace")


def first_connection() -> float:
    return _times("open host ")[0]


def pictures() -> list[float]:
    """When each connection's first picture was whole."""
    return _times(_SHOWN)


def gaps() -> list[float]:
    """For each time that it was sent back to the front door, the seconds until its next picture."""
    shown = pictures()
    later = ((told, [when for when in shown if when > told]) for told in _times(_TOLD))
    return [after[0] - told for told, after in later if after]


def _times(sign: str) -> list[float]:
    stamps = re.findall(rf" (\d\d):(\d\d):(\d\d\.\d+): .*{sign}", log())
    return [int(hour) * 3600 + int(minute) * 60 + float(second) for hour, minute, second in stamps]
