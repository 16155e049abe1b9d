"""Shows a console, and opens it again when only the way to it was lost."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from kayobe_kerbside.user import console, viewer, words
from kayobe_kerbside.user.console import Fetched
from kayobe_kerbside.user.sessions import Failure, Refused, Sessions
from kayobe_kerbside.user.tunnel import Tunnel
from kayobe_kerbside.wire import handout, vv
from kayobe_kerbside.wire.handout import Denied, NoConsole
from kayobe_kerbside.wire.sessions import RESUME_SECONDS

# Longer than a node takes to record why a session ended.
PAUSE_SECONDS = 3
# For a viewer that was cut off to exit, and for one that a launcher started to connect.
GRACE_SECONDS = 2

_T = TypeVar("_T")


def stay(program: str, cloud: Any, fetched: Fetched, say: Callable[[str], object]) -> None:
    """A blind retry would take the console back from whoever took it, so the cloud is asked why."""
    way_back = _WayBack(cloud)
    ready: Fetched | str = fetched._replace(text=console.reachable(fetched))
    while isinstance(ready, Fetched):
        if not _is_cut_off(program, ready):
            return
        say(words.CUT_OFF)
        ready = way_back.after(ready)
    say(ready)


class _WayBack:
    def __init__(self, cloud: Any) -> None:
        self._cloud, self._sessions = cloud, Sessions(cloud)
        self._last_open, self._deadline = "", 0.0  # A try that never opens wins no more time.

    def after(self, lost: Fetched) -> Fetched | str:
        """A new file, or else the cloud's reason for none."""
        in_time = time.monotonic() + RESUME_SECONDS
        if _retrying(lambda: self._sessions.show(lost.session), in_time)["session"]["started_at"]:
            self._last_open, self._deadline = lost.session, in_time
        elif not self._last_open or time.monotonic() > self._deadline:
            raise words.refused()
        return _retrying(lambda: self._reopen(lost.server), self._deadline, pause_first=False)

    def _reopen(self, server: str) -> Fetched | str:
        last = self._sessions.show(self._last_open)
        if last["obstacle"]:
            return words.obstacle(last["obstacle"], last.get("obstacle_by"))
        fetched = console.fetch(self._cloud, server)
        return fetched._replace(text=console.reachable(fetched))


def _retrying(attempt: Callable[[], _T], deadline: float, pause_first: bool = True) -> _T:
    time.sleep(PAUSE_SECONDS * pause_first)
    while True:
        try:
            return attempt()
        except (Refused, Denied):  # Each try with an old password counts towards a lockout.
            raise
        except (Failure, NoConsole) as why:
            if time.monotonic() > deadline:
                raise words.gave_up(str(why)) from None
        time.sleep(PAUSE_SECONDS)


def _is_cut_off(program: str, fetched: Fetched) -> bool:
    """Runs the viewer once. One that has a proxy already can't be given ours."""
    name, text = handout.file_name(fetched.name), fetched.text
    if not fetched.session or console.has_proxy(text):
        viewer.show(program, name, text)
        return False
    with Tunnel(vv.parse(text)) as tunnel:

        def is_stuck() -> bool:  # It shows a dialog when it can't connect.
            return bool(tunnel.cut_at and time.monotonic() > tunnel.cut_at + GRACE_SECONDS)

        try:
            viewer.show(program, name, text, {"SPICE_PROXY": tunnel.url}, is_stuck)
        except NoConsole:
            if not tunnel.cut_at:
                raise
        _outlast_a_launcher(tunnel)
        return bool(tunnel.cut_at)


def _outlast_a_launcher(tunnel: Tunnel) -> None:
    """Its viewer connects later, and is without a connection for a moment at each move."""
    if tunnel.was_used and not tunnel.is_open:
        return
    last_seen = time.monotonic()
    while time.monotonic() < last_seen + 2 * GRACE_SECONDS:
        last_seen = time.monotonic() if tunnel.is_open else last_seen
        time.sleep(0.1)
