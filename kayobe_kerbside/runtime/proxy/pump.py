"""Carries bytes both ways between two sockets, with no copy through Python."""

import asyncio
import fcntl
import os
import socket
import struct
from contextlib import suppress

# The proxy writes each message by itself. Once this is full, the kernel joins them into a few
# large packets, which cost much less. At half this size, pictures slow down.
RECEIVE_BUFFER = 104 * 1024
# The most that is held for a viewer that has stopped reading.
_CHUNK = 256 * 1024
# The most that one channel moves before the others have their turn.
_TURN = 8 * _CHUNK
# A picture comes in many writes, and waking for each costs more than its bytes do, here and in
# HAProxy. So the rest may gather after a read of this size. A key and its echo are smaller.
_STREAM = 16 * 1024
_GATHER_SECONDS = 0.002
_ESTABLISHED = 1
_COUNTS = struct.Struct("120xQQ")  # In the kernel's tcp_info: bytes_acked and bytes_received.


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
            unsent = os.read(self._out, left) if left else b""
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
        gathers: bool = True,
    ) -> None:
        self._loop, self._pipe, self._sockets = loop, pipe, (one, other)
        self._gathers = gathers
        self._ended = asyncio.Event()
        self.has_timed_out = False  # One side fell silent, and didn't hang up.

    async def run(self) -> None:
        """Carries bytes until either side ends. The caller closes both."""
        one, other = self._sockets
        try:
            for source, sink in ((one, other), (other, one)):
                source.setblocking(False)
                self._watch(source, sink)
            await self._ended.wait()
        finally:
            self._end()

    def _end(self) -> None:
        self._ended.set()
        # By number, since for a socket that it doesn't know the loop looks up both its addresses.
        for sock in self._sockets:
            self._loop.remove_reader(sock.fileno())
            self._loop.remove_writer(sock.fileno())

    def _watch(self, source: socket.socket, sink: socket.socket) -> None:
        self._loop.add_reader(source.fileno(), self._carry, source, sink, True)

    def _carry(self, source: socket.socket, sink: socket.socket, watched: bool) -> None:
        if self._ended.is_set():  # Both ended while a stream gathered.
            return
        try:
            size, unsent = self._pipe.move(source, sink)
        except (EOFError, OSError) as error:
            self.has_timed_out = not isinstance(error, (EOFError, ConnectionError))
            self._end()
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
            wait = _GATHER_SECONDS if self._gathers and size < _TURN else 0
            self._loop.call_later(wait, self._carry, source, sink, False)

    def _writable(self, source: socket.socket, sink: socket.socket, unsent: bytearray) -> None:
        try:
            del unsent[: sink.send(unsent)]
        except BlockingIOError:
            return
        except OSError:
            self._end()
            return
        if not unsent:
            self._loop.remove_writer(sink)
            self._watch(source, sink)


def is_connected(sock: socket.socket) -> bool:
    """Whether the peer has yet to hang up, whether or not that has been read."""
    return sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == _ESTABLISHED


def count_bytes(sock: socket.socket) -> tuple[int, int]:
    """Counts what its peer has taken and has sent. Raises ``OSError`` once it is closed."""
    sent, received = _COUNTS.unpack(
        sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _COUNTS.size)
    )
    return sent, received
