"""Work that is repeated for as long as a process lives."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import NoReturn

from . import log


def every(seconds: float, chore: Callable[[], object], failure: str) -> None:
    """Starts now. ``failure`` is logged with any error, and the next time comes all the same."""

    def repeat() -> NoReturn:
        while True:
            with log.errors(failure):
                chore()
            time.sleep(seconds)

    threading.Thread(target=repeat, daemon=True).start()
