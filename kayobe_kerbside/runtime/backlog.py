"""Writes to the database that nobody need wait for.

When an office's network drops, a node has thousands to make at once. A login that queued behind
them would time out, and the watchdog would take the node for hung.
"""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from typing import NoReturn

from . import log

# Two for each channel of the fullest node. Past that, whoever adds one waits.
MOST = 12_000


class Backlog:
    def __init__(self) -> None:
        self._writes: queue.Queue[Callable[[], object]] = queue.Queue(MOST)
        self.add = self._writes.put
        threading.Thread(target=self._work, daemon=True).start()

    def flush(self) -> None:
        """Returns once all that has been added has been tried."""
        self._writes.join()

    def _work(self) -> NoReturn:
        while True:
            write = self._writes.get()
            with log.errors("An event couldn't be recorded"):
                write()
            self._writes.task_done()
