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


class Pipe:
    """The kernel splices only through a pipe. It is empty between calls, so all can share one."""

    def __init__(self) -> None:
        self._out, self._in = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        with suppress(PermissionError):
            fcntl.fcntl(self._in, fcntl.F_SETPIPE_SZ, _CHUNK)

    def move(self, source: socket.socket, sink: socket.socket) -> bytes:
        """Returns what the sink had no room for. Raises ``EOFError`` or ``OSError``."""
        if not (left := os.splice(source.fileno(), self._in, _CHUNK)):
            raise EOFError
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
            loop.add_reader(source, self._readable, source, sink)

    def before_reading(self, first: Callable[[], None]) -> None:
        """Calls ``first`` once, when the first socket has something to be read."""
        one, other = self._sockets

        def readable() -> None:
            first()
            self._loop.add_reader(one, self._readable, one, other)

        self._loop.add_reader(one, readable)

    def end(self) -> None:
        for sock in self._sockets:
            self._loop.remove_reader(sock)
            self._loop.remove_writer(sock)
            sock.close()
        self._ended()

    def _readable(self, source: socket.socket, sink: socket.socket) -> None:
        try:
            unsent = self._pipe.move(source, sink)
        except BlockingIOError:
            return
        except (EOFError, OSError):
            self.end()
            return
        if unsent:
            self._loop.remove_reader(source)
            self._loop.add_writer(sink, self._writable, source, sink, bytearray(unsent))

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
            self._loop.add_reader(source, self._readable, source, sink)
