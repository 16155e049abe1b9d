"""Measures a session without touching its pictures: two round trips, and the kernel's counts."""

import time
from collections import deque
from collections.abc import Sequence
from statistics import median

from ..sessions.figures import Figures
from .dispatcher import Connection

# A viewer that has left a ping unanswered for this long has stopped reading.
STALLED_SECONDS = 4
_SAMPLES = 3


class RoundTrip:
    """One question is under way at a time."""

    def __init__(self) -> None:
        self._samples: deque[float] = deque(maxlen=_SAMPLES)
        self._asked: float | None = None

    def ask(self) -> bool:
        """Returns whether a question is now to be sent."""
        if is_due := self._asked is None:
            self._asked = time.monotonic()
        return is_due

    def answer(self) -> bool:
        """Returns whether one was under way."""
        asked, self._asked = self._asked, None
        if asked is not None:
            self._samples.append(time.monotonic() - asked)
        return asked is not None

    @property
    def is_stalled(self) -> bool:
        return self._waited() > STALLED_SECONDS

    @property
    def milliseconds(self) -> float | None:
        """The median of the last few, or the present wait if that is a stall."""
        samples = [self._waited()] if self.is_stalled else list(self._samples)
        return round(1000 * median(samples), 2) if samples else None

    def _waited(self) -> float:
        asked = self._asked
        return 0 if asked is None else time.monotonic() - asked


class Meter:
    def __init__(self) -> None:
        self.user, self.hypervisor = RoundTrip(), RoundTrip()
        self._read_at, self._sent, self._received = time.monotonic(), 0, 0

    def read(self, connections: Sequence[Connection], node_delay_ms: float | None) -> Figures:
        """The rates are those since the last reading."""
        now, counts = time.monotonic(), [each.count_bytes() for each in connections]
        sent, received = sum(each[0] for each in counts), sum(each[1] for each in counts)
        seconds = max(now - self._read_at, 1)
        rates = round((sent - self._sent) / seconds), round((received - self._received) / seconds)
        self._read_at, self._sent, self._received = now, sent, received
        channels = sorted(each.kind for each in connections if not each.task.done())
        trips = self.user.milliseconds, self.hypervisor.milliseconds
        return Figures(*trips, node_delay_ms, *rates, self.user.is_stalled, channels)
