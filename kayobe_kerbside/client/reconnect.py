"""Shows a console, and opens it again when only the way to it was lost."""

import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from kayobe_kerbside.client import console, messages, viewer
from kayobe_kerbside.client.console import Fetched
from kayobe_kerbside.client.sessions import ApiBusy, ApiDenied, ApiError, Sessions
from kayobe_kerbside.client.tunnel import Tunnel
from kayobe_kerbside.common import handout, vv
from kayobe_kerbside.common.handout import Denied, NoConsole, TryLater
from kayobe_kerbside.common.sessions import GUEST_ENDED, RESUME_SECONDS
from kayobe_kerbside.common.sockets import Deadline

# Longer than a node takes to record why a session ended.
PAUSE_SECONDS = 3
LONGEST_PAUSE_SECONDS = 75
# For how long in all it waits for a cloud that is only busy.
BUSY_SECONDS = 360
# For a resize, which copies the disk.
RESTART_SECONDS = 1800
# For a viewer that was cut off to exit, and for one that a launcher started to connect.
GRACE_SECONDS = 2

_T = TypeVar("_T")


def stay(program: list[str], cloud: Any, fetched: Fetched, say: Callable[[str], object]) -> None:
    """A blind retry would take the console back from whoever took it, so the cloud is asked why."""
    way_back = _WayBack(cloud, say)
    ready: Fetched | str = console.reachable(fetched)
    while isinstance(ready, Fetched):
        if not _is_cut_off(program, ready):
            return
        say(messages.CUT_OFF)
        ready = way_back.after(ready)
    say(ready)


class Patience:
    """For one return. It tries often while the network is away, and seldom while the cloud is busy.

    An office that was cut off at once shares one rate limit, which counts each refusal too.
    """

    def __init__(self) -> None:
        self._deadline = time.monotonic() + RESUME_SECONDS
        self._latest, self._refusals = time.monotonic() + BUSY_SECONDS, 0

    def has_run_out(self) -> bool:
        return time.monotonic() > min(self._deadline, self._latest)

    def retry(self, attempt: Callable[[], _T], pause_first: bool = True) -> _T:
        time.sleep(PAUSE_SECONDS * pause_first)
        while True:
            try:
                return attempt()
            except (ApiDenied, Denied):  # Each try with an old password counts towards a lockout.
                raise
            except (ApiError, NoConsole) as why:
                if self.has_run_out():
                    raise messages.gave_up(str(why)) from None
                time.sleep(
                    self._longer() if isinstance(why, (ApiBusy, TryLater)) else PAUSE_SECONDS
                )

    def _longer(self) -> float:
        self._refusals += 1
        most = min(PAUSE_SECONDS * 3**self._refusals, LONGEST_PAUSE_SECONDS)
        self._deadline += (pause := random.uniform(most / 3, most))
        return pause


class _WayBack:
    def __init__(self, cloud: Any, say: Callable[[str], object]) -> None:
        self._cloud, self._say, self._sessions = cloud, say, Sessions(cloud)
        self._last_open, self._patience = "", Patience()

    def after(self, lost: Fetched) -> Fetched | str:
        """A new file, or else the cloud's reason for none."""
        patience = Patience()
        known = patience.retry(lambda: self._sessions.show(lost.session))
        if known["session"]["started_at"]:  # A try that never opens wins no more time.
            self._last_open, self._patience = lost.session, patience
        elif not self._last_open or self._patience.has_run_out():
            raise messages.refused()
        at_hand = [known] if lost.session == self._last_open else []
        if known["obstacle"] == GUEST_ENDED:
            self._await_guest(lost.server)
            at_hand, self._patience = [], Patience()

        def reopen() -> Fetched | str:
            last = at_hand.pop() if at_hand else self._sessions.show(self._last_open)
            if last["obstacle"] == GUEST_ENDED:
                # Nova hears only later of a guest that has shut itself down.
                console.is_coming_back(self._cloud, lost.server)
            elif last["obstacle"]:
                return handout.obstacle(last["obstacle"], last.get("obstacle_by"))
            return console.reachable(console.fetch(self._cloud, lost.server))

        return self._patience.retry(reopen, pause_first=False)

    def _await_guest(self, server: str) -> None:
        """Waits out a reboot, a resize, a rescue or a rebuild."""
        is_busy = partial(Patience().retry, partial(console.is_coming_back, self._cloud, server))
        if is_busy(pause_first=False):
            self._say(messages.RESTARTING)
            Deadline(RESTART_SECONDS).until(lambda: not is_busy(), every=0)


def _is_cut_off(program: list[str], fetched: Fetched) -> bool:
    """Runs the viewer once. One that has a proxy already can't be given ours."""
    name, text = handout.file_name(fetched.name), fetched.text
    if console.has_proxy(text) or not (fetched.session or fetched.proxy):
        viewer.show(program, name, text)
        return False
    with Tunnel(vv.parse(text), fetched.proxy) as tunnel:

        def is_stuck() -> bool:  # It shows a dialog when it can't connect.
            return bool(tunnel.cut_at and time.monotonic() > tunnel.cut_at + GRACE_SECONDS)

        try:
            viewer.show(program, name, text, {"SPICE_PROXY": tunnel.url}, is_stuck)
        except NoConsole:
            if not tunnel.cut_at:
                raise
        _outlast_a_launcher(tunnel)
        return bool(tunnel.cut_at and fetched.session)


def _outlast_a_launcher(tunnel: Tunnel) -> None:
    """Waits for a launcher's viewer, which connects later and has no connection during a move."""
    if tunnel.was_used and not tunnel.is_open:
        return
    last_seen = time.monotonic()
    while time.monotonic() < last_seen + 2 * GRACE_SECONDS:
        last_seen = time.monotonic() if tunnel.is_open else last_seen
        time.sleep(0.1)
