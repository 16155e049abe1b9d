"""Lets only a few connections log in at a time, so that a rush leaves open sessions their share.

Kerbside's proxy makes an RSA key for each channel, on the threads that also carry every picture.
"""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path

_PROCESSORS = len(os.sched_getaffinity(0))
# Enough to keep the processors busy while viewers 100 ms away answer.
AT_ONCE = min(12 * _PROCESSORS, 32)
# A turn ends then, so that one who never logs in holds nobody up for long.
TURN_SECONDS = 1.0
# But while every processor is taken it is the node that is slow, and each turn that lapsed would
# add to its work, until no login ended in time. A turn is then renewed, this many times at most.
RENEWALS = 4


def is_host_busy() -> bool:
    """Whether as many other threads want to run, at this instant, as there are processors."""
    running, _ = Path("/proc/loadavg").read_text().split()[3].split("/")
    return int(running) > _PROCESSORS


class LoginQueue:
    """Addresses take turns, so a flood from one delays another by only a place."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._free = loop, AT_ONCE
        self._waiting: dict[str, deque[asyncio.Future[Callable[[], None]]]] = {}

    def __len__(self) -> int:
        return sum(map(len, list(self._waiting.values())))

    async def turn(self, address: str) -> Callable[[], None]:
        """Returns what ends the turn, which may be called any number of times."""
        ticket: asyncio.Future[Callable[[], None]] = self._loop.create_future()
        self._waiting.setdefault(address, deque()).append(ticket)
        self._admit()
        return await ticket

    def _admit(self) -> None:
        while self._free and self._waiting:
            line = self._waiting.pop(address := next(iter(self._waiting)))
            ticket = line.popleft()
            if line:
                self._waiting[address] = line
            if not ticket.cancelled():
                ticket.set_result(self._begin_turn())

    def _begin_turn(self) -> Callable[[], None]:
        timer: asyncio.TimerHandle

        def end() -> None:
            if not timer.cancelled():
                timer.cancel()
                self._free += 1
                self._admit()

        def lapse(renewals: int) -> None:
            nonlocal timer
            if renewals and is_host_busy():
                timer = self._loop.call_later(TURN_SECONDS, lapse, renewals - 1)
            else:
                end()

        self._free -= 1
        timer = self._loop.call_later(TURN_SECONDS, lapse, RENEWALS)
        return end
