"""Work that is repeated for as long as a process lives."""

import threading
import time
from collections.abc import Callable
from typing import NoReturn

from . import log

_SECONDS_AFTER_FAILURE = 3


def every(seconds: float, chore: Callable[[], object], failure: str) -> None:
    """Starts now. ``failure`` is logged with any error, and the next time comes all the same."""

    def repeat() -> NoReturn:
        while True:
            pause = max(seconds, _SECONDS_AFTER_FAILURE)
            with log.errors(failure):
                chore()
                pause = seconds
            time.sleep(pause)

    threading.Thread(target=repeat, daemon=True).start()
