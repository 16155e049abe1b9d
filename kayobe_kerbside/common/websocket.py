"""Either end of a WebSocket that carries one SPICE channel. It needs the package wsproto."""

from __future__ import annotations

import socket
from collections.abc import Iterable

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from .sockets import Code, Deadline, Fault, send, waiting

_PROTOCOL = "binary"  # As spice-html5 names it.
_CHUNK = 256 * 1024


class WebSocket:
    """Has as much of a socket as ``sockets.send`` and ``sockets.receive`` use."""

    def __init__(self, sock: socket.socket, side: ConnectionType) -> None:
        self.sock, self.settimeout = sock, sock.settimeout
        self._protocol, self._unread = WSConnection(side), b""

    @classmethod
    def accept(cls, sock: socket.socket, headers: Iterable[tuple[str, str]]) -> WebSocket:
        """Answers a request that a web server has read. Raises ``ValueError`` for any other."""
        self = cls(sock, ConnectionType.SERVER)
        try:
            sent = [(name.encode(), value.encode()) for name, value in headers]
            self._protocol.initiate_upgrade_connection(sent, "/")
            list(self._protocol.events())
            self._send(events.AcceptConnection(subprotocol=_PROTOCOL))
        except ProtocolError as error:
            raise ValueError(error) from None
        return self

    @classmethod
    def open(cls, sock: socket.socket, host: str, path: str, deadline: Deadline) -> WebSocket:
        """Faults: http-<status>, closed, timeout."""
        self, what = cls(sock, ConnectionType.CLIENT), "the WebSocket"
        request = events.Request(host, path, subprotocols=[_PROTOCOL])
        send(sock, self._protocol.send(request), deadline, what)
        while True:
            with waiting(sock, deadline, what):
                answer = next(iter(self._events(sock.recv(_CHUNK))), None)
            if isinstance(answer, events.RejectConnection):
                code: Code = f"http-{answer.status_code}"  # type: ignore[assignment]
                raise Fault(code, "the WebSocket was refused")
            if answer:
                return self

    def sendall(self, data: bytes) -> None:
        self._send(events.BytesMessage(data))

    def ping(self) -> None:
        self._send(events.Ping())

    def recv(self, size: int) -> bytes:
        while not self._unread:
            self._unread = self.unwrap(self.sock.recv(_CHUNK))
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def take_unread(self) -> bytes:
        """Gives what ``recv`` has kept, for a caller that goes on with ``unwrap``."""
        data, self._unread = self._unread, b""
        return data

    def unwrap(self, received: bytes) -> bytes:
        """Gives the channel's bytes in what the socket gave. Raises ``OSError`` at the end."""
        data = b""
        for event in self._events(received):
            if isinstance(event, events.BytesMessage):
                data += event.data
            elif isinstance(event, events.Ping):
                self._send(event.response())
            elif not isinstance(event, events.Pong):
                raise ConnectionResetError("the WebSocket was closed")
        return data

    def _events(self, received: bytes) -> list[events.Event]:
        if not received:
            raise ConnectionResetError("the other side hung up")
        try:
            self._protocol.receive_data(received)
            return list(self._protocol.events())
        except ProtocolError as error:
            raise ConnectionResetError(f"it isn't a WebSocket: {error}") from None

    def _send(self, event: events.Event) -> None:
        self.sock.sendall(self._protocol.send(event))
