"""Many viewers at once: as they arrive in the morning, and as they follow a move."""

import resource
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from harness import desktop
from kayobe_kerbside.common.sockets import Fault


class Viewer(ExitStack):
    """A desktop of eight channels, which comes back when it is sent back, unless it is deaf."""

    def __init__(self, connect: desktop.Dial, password: str, is_deaf: bool = False) -> None:
        super().__init__()
        self.gaps: list[float] = []
        self._open = partial(desktop.Desktop, connect, password, desktop.EIGHT, self._sent_back)
        self._is_deaf = is_deaf
        self.desktop = self._open()
        self.opened_at = time.monotonic()
        self.callback(lambda: self.desktop.close())

    def is_whole(self) -> bool:
        return self.desktop.open_channels() == 1 + len(desktop.EIGHT)

    def _sent_back(self) -> None:
        if not self._is_deaf:
            threading.Thread(target=self._follow, args=[time.monotonic()], daemon=True).start()

    def _follow(self, told: float) -> None:
        self.desktop.close()
        with suppress(Fault):
            self.desktop = self._open()
            self.gaps.append(time.monotonic() - told)


@contextmanager
def arriving(
    connect: desktop.Dial,
    passwords: Sequence[str],
    within: float = 3,
    is_deaf: Callable[[int], bool] = lambda _: False,
) -> Iterator[list[Viewer]]:
    """Those that got in. Their logins start evenly ``within`` that many seconds."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    start = time.monotonic()

    def arrive(number: int) -> Viewer | None:
        time.sleep(max(start + within * number / len(passwords) - time.monotonic(), 0))
        with suppress(Fault):
            return Viewer(connect, passwords[number], is_deaf(number))
        return None

    with ThreadPoolExecutor(len(passwords)) as pool:
        viewers = [each for each in pool.map(arrive, range(len(passwords))) if each is not None]
    try:
        yield viewers
    finally:
        for viewer in viewers:
            viewer.close()
