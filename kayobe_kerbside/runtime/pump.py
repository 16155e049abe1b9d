"""Carries bytes both ways between two sockets, with no copy through Python."""

from __future__ import annotations

import asyncio
import fcntl
import os
import socket
from collections.abc import Callable
from contextlib import suppress

# The most that is held for a viewer that has stopped reading.
_CHUNK = 256 * 1024
# The most that one channel moves before the others have their turn.
_TURN = 8 * _CHUNK
# A picture comes in many writes, and waking for each costs more than its bytes do, here and in
# HAProxy. So the rest may gather after a read of this size. A key and its echo are smaller.
_STREAM = 16 * 1024
_GATHER_SECONDS = 0.002


class Pipe:
    """The kernel splices only through a pipe. It is empty between calls, so all can share one."""

    def __init__(self) -> None:
        self._out, self._in = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        with suppress(PermissionError):
            fcntl.fcntl(self._in, fcntl.F_SETPIPE_SZ, _CHUNK)

    def move(self, source: socket.socket, sink: socket.socket) -> tuple[int, bytes]:
        """Returns how much was read, and what the sink had no room for.

        Raises ``EOFError`` or ``OSError``.
        """
        total, unsent = 0, b""
        with suppress(BlockingIOError):
            while total < _TURN and not unsent:
                if not (size := os.splice(source.fileno(), self._in, _CHUNK)):
                    raise EOFError
                total, unsent = total + size, self._empty_into(sink, size)
                if size < _STREAM:
                    break
        return total, unsent

    def _empty_into(self, sink: socket.socket, left: int) -> bytes:
        try:
            with suppress(BlockingIOError):
                left -= os.splice(self._out, sink.fileno(), left)
        finally:
            unsent = os.read(self._out, left)
        return unsent


class Pump:
    """Reads from a socket only while the other has taken all before it, so nothing is lost at
    the end. When either side ends, both do."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        pipe: Pipe,
        one: socket.socket,
        other: socket.socket,
        ended: Callable[[], None],
    ) -> None:
        self._loop, self._pipe, self._sockets, self._ended = loop, pipe, (one, other), ended
        for source, sink in ((one, other), (other, one)):
            source.setblocking(False)
            self._watch(source, sink)

    def before_reading(self, first: Callable[[], None]) -> None:
        """Calls ``first`` once, when the first socket has something to be read."""
        one, other = self._sockets

        def readable() -> None:
            first()
            self._watch(one, other)

        self._loop.add_reader(one, readable)

    def end(self) -> None:
        for sock in self._sockets:
            self._loop.remove_reader(sock)
            self._loop.remove_writer(sock)
            sock.close()
        self._ended()

    def _watch(self, source: socket.socket, sink: socket.socket) -> None:
        self._loop.add_reader(source, self._carry, source, sink, True)

    def _carry(self, source: socket.socket, sink: socket.socket, watched: bool) -> None:
        if source.fileno() < 0:  # Both ended while a stream gathered.
            return
        try:
            size, unsent = self._pipe.move(source, sink)
        except (EOFError, OSError):
            self.end()
            return
        if size < _STREAM and not unsent:
            if not watched:
                self._watch(source, sink)
            return
        if watched:
            self._loop.remove_reader(source)
        if unsent:
            self._loop.add_writer(sink, self._writable, source, sink, bytearray(unsent))
        else:
            wait = _GATHER_SECONDS if size < _TURN else 0
            self._loop.call_later(wait, self._carry, source, sink, False)

    def _writable(self, source: socket.socket, sink: socket.socket, unsent: bytearray) -> None:
        try:
            del unsent[: sink.send(unsent)]
        except BlockingIOError:
            return
        except OSError:
            self.end()
            return
        if not unsent:
            self._loop.remove_writer(sink)
            self._watch(source, sink)
