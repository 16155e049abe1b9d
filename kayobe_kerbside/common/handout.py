"""Gets a console file for a person. Horizon's button and ``openstack console open`` share this."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import cast
from urllib.parse import parse_qs, urlencode, urlsplit

from . import vv
from .scrub import one_line
from .sessions import (
    ID_HEADER,
    LIMITS_HEADER,
    OBSTACLES,
    OCCUPANT_HEADER,
    REFUSAL_HEADER,
    TAKE_OVER,
    TOKEN_HEADER,
)
from .sockets import Code, Fault
from .web import Reply

MICROVERSION = "2.99"
REQUEST = {"remote_console": {"protocol": "spice", "type": "spice-direct"}}
FLATPAK, WITHOUT_SPICE = "org.virt_manager.virt-viewer", "RHEL, Rocky, Alma"
VIEWERS = {
    "Linux": "Install the package virt-viewer from your distribution.",
    WITHOUT_SPICE: f"Install the viewer from Flathub: flatpak install flathub {FLATPAK}",
    "Windows": "Install virt-viewer from https://virt-manager.org/download.",
    "macOS": "Install virt-viewer with MacPorts: sudo port install virt-viewer.",
}
LOG_IN_AGAIN = "The cloud no longer accepts your login. Log in again."

# What a user is to do, for each state of Nova's in which there is no screen.
_NO_SCREEN = {
    "SHUTOFF": "is off. Start it",
    "PAUSED": "is paused. Resume it",
    "SUSPENDED": "is suspended. Resume it",
    "SHELVED": "is shelved. Unshelve it",
    "SHELVED_OFFLOADED": "is shelved. Unshelve it",
    "BUILD": "is still being built. Wait until it is active",
    "MIGRATING": "is moving to another host. Wait until it is active",
    "RESIZE": "is being resized. Wait until that has ended",
    "REBUILD": "is being rebuilt. Wait until it is active",
    "HARD_REBOOT": "is rebooting. Wait until it is active",
}
_NAME_BYTES = 200  # Most file systems allow 255, and a browser may add a number.
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


class NoConsole(Exception):
    """Why not, in whole sentences for a user. It never holds a token."""


class Denied(NoConsole):
    """Asking again with the same login would get the same answer."""


class TryLater(NoConsole):
    """The front door answers, and asks for less."""


class InUse(Denied):
    """Says who is on the desktop, which the user may take over."""

    def __init__(self, who: str, session: str) -> None:
        super().__init__(who)
        self.session = session


class NovaRefusal(NoConsole):
    """Nova's own. It doesn't say when the cause is the instance's state."""


def check_state(name: str, status: str, task: str | None) -> None:
    """Raises ``NoConsole`` for an instance that has no screen, or a frozen one."""
    if task in ("deleting", "soft-deleting"):
        raise NoConsole(f"The instance {title(name)} is being deleted.")
    if status in _NO_SCREEN:
        raise NoConsole(f"The instance {title(name)} {_NO_SCREEN[status]}, and then try again.")


def refusal(status: int, text: str) -> NoConsole:
    """Words an error that Nova gave in place of an instance or of its console."""
    if "type spice-direct" in text or status == 501:
        return NovaRefusal(
            "This instance is on a host without SPICE, so it has no desktop console. Ask your"
            " cloud's operator to move it."
        )
    if "type spice" in text:
        return NovaRefusal(
            "This instance was started without a desktop console. A hard reboot gives it one, so"
            " save your work in it first."
        )
    if status == 401:
        return Denied(LOG_IN_AGAIN)
    known = {
        403: "You may not open this instance's console. That usually takes the role member.",
        404: "There is no such instance in this project and region.",
        406: "This region of the cloud is too old to offer desktop consoles.",
        409: "This instance is not running, or is busy. Try again once it is active.",
    }
    return NovaRefusal(known.get(status) or nova_is_silent(f"it answered {status}").args[0])


def obstacle(reason: str, by: str | None) -> str:
    who = title(by) if by else "someone whom the cloud doesn't know"
    return OBSTACLES.get(reason, "The console has ended.").format(who=who)


def nova_is_silent(how: str) -> NoConsole:
    return NoConsole(f"Nova gave no console ({how}). Try again, or tell your cloud's operator.")


def download(
    ask: Callable[[str, dict[str, str]], Reply],
    url: str,
    name: str,
    login: str = "",
    take_over: str = "",
) -> tuple[str, str]:
    """The file behind a console's URL, with the name on its window, and its session if known.

    ``login`` is the user's Keystone token, by which Kerbside knows who is asking. ``take_over`` is
    the session that they have agreed to displace.
    """
    confirmed = f"&{urlencode({TAKE_OVER: take_over})}" if take_over else ""
    status, text, headers = ask(url + confirmed, {TOKEN_HEADER: login} if login else {})
    if status != 200:
        said = one_line(text, parse_qs(urlsplit(url).query).get("token", []), limit=400)
        if OCCUPANT_HEADER in headers:
            raise InUse(said, headers[OCCUPANT_HEADER])
        if REFUSAL_HEADER in headers:
            raise Denied(said)
        raise Fault(cast("Code", f"http-{status}"), said)
    vv.parse(text)
    limits = f" ({headers[LIMITS_HEADER]})" if LIMITS_HEADER in headers else ""
    return vv.changed(text, {"title": title(name + limits)}), headers.get(ID_HEADER, "")


def title(name: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in name).split()) or "desktop"


def file_name(name: str) -> str:
    """Makes a name that every system takes, and that is neither hidden nor an option."""
    stem = re.sub(r'[\\/:*?"<>|%]', "_", title(name)).encode()[:_NAME_BYTES].decode(errors="ignore")
    stem = stem.strip(" .-") or "desktop"
    return f"{'_' if _WINDOWS_DEVICE.match(stem) else ''}{stem}.vv"
