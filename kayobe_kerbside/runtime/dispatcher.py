"""Holds the node's SPICE ports, and spreads their connections over Kerbside's proxy processes.

One process takes 1,000 connections, a compiled limit, and lets any more hang. It also gives a
connection its place for a minute before any login. So when all are full, a connection that hasn't
logged in makes way for the new one.
"""

from __future__ import annotations

import asyncio
import socket
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import cast

from ..wire.sockets import keep_alive

# A process frees a place a moment after we have closed it.
PER_PROXY = 980
LINGER_SECONDS = 10

Endpoint = tuple[str, int]
_IP_BIND_ADDRESS_NO_PORT = 24


class _End(asyncio.Protocol):
    """One of a connection's two sockets, which writes what it reads to the other."""

    transport: asyncio.Transport
    other: _End

    def __init__(self, connection: _Connection) -> None:
        self._connection = connection

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._connection.transports.append(self.transport)
        if self._connection.has_ended:
            transport.close()

    def data_received(self, data: bytes) -> None:
        self.other.transport.write(data)

    def pause_writing(self) -> None:
        self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        self.other.transport.resume_reading()

    def connection_lost(self, _: Exception | None) -> None:
        self._connection.end()


class _Connection:
    def __init__(self, dispatcher: Dispatcher, proxy: int, peer: Endpoint, alias: Endpoint) -> None:
        """``alias`` is the address on loopback that the proxy takes for the client's."""
        self.dispatcher, self.proxy, self.peer, self.alias = dispatcher, proxy, peer, alias
        self.transports: list[asyncio.Transport] = []
        self.has_ended = False

    async def join(self, client: socket.socket, proxy: socket.socket) -> None:
        """The proxy's end comes first, since only the client speaks unasked."""
        near, far = _End(self), _End(self)
        near.other, far.other = far, near
        loop = asyncio.get_running_loop()
        await loop.connect_accepted_socket(lambda: far, proxy)
        await loop.connect_accepted_socket(lambda: near, client)

    def end(self) -> None:
        """What is still to be sent gets some seconds, and no more."""
        if not self.has_ended:
            self.has_ended = True
            self.dispatcher.release(self)
        for transport in self.transports:
            transport.close()
            if transport.get_write_buffer_size():
                asyncio.get_running_loop().call_later(LINGER_SECONDS, transport.abort)


class Dispatcher:
    def __init__(self, loop: asyncio.AbstractEventLoop, proxies: Sequence[Sequence[int]]) -> None:
        """Each proxy has a port on loopback for each listener that ``serve`` is given."""
        self._loop, self._proxies = loop, proxies
        self._load = [0] * len(proxies)
        self._by_alias: dict[Endpoint, _Connection] = {}
        self._anonymous: dict[_Connection, None] = {}  # Oldest first.
        self.dropped = 0

    async def serve(self, listeners: Sequence[socket.socket]) -> None:
        await asyncio.gather(*(self._accept(each, kind) for kind, each in enumerate(listeners)))

    def peer(self, alias: Endpoint) -> Endpoint:
        """For any thread."""
        connection = self._by_alias.get(alias)
        return connection.peer if connection else alias

    def logged_in(self, alias: Endpoint) -> None:
        """For any thread."""
        if connection := self._by_alias.get(alias):
            self._loop.call_soon_threadsafe(self._anonymous.pop, connection, None)

    def release(self, connection: _Connection) -> None:
        self._load[connection.proxy] -= 1
        self._anonymous.pop(connection, None)
        self._by_alias.pop(connection.alias, None)

    async def _accept(self, listener: socket.socket, kind: int) -> None:
        listener.setblocking(False)
        while True:
            await asyncio.sleep(0)  # A flood must not keep the loop from the open sessions.
            with suppress(OSError), ExitStack() as unless_joined:
                client, peer = await self._loop.sock_accept(listener)
                unless_joined.enter_context(client)
                if self._make_room():
                    proxy = unless_joined.enter_context(socket.socket())
                    await self._join(client, peer[:2], proxy, kind)
                    unless_joined.pop_all()

    def _make_room(self) -> bool:
        """Drops the oldest from the address with the most. Behind HAProxy all have one address."""
        if min(self._load) < PER_PROXY:
            return True
        self.dropped += 1
        for address, _ in Counter(each.peer[0] for each in self._anonymous).most_common(1):
            next(each for each in self._anonymous if each.peer[0] == address).end()
            return True
        return False

    async def _join(
        self, client: socket.socket, peer: Endpoint, proxy: socket.socket, kind: int
    ) -> None:
        index = self._load.index(min(self._load))
        ports = self._proxies[index]
        keep_alive(client)
        for sock in (client, proxy):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A source address for each destination, so that an alias names one client. Its port is
        # chosen only at connect, or it would be lost to the whole host.
        proxy.setsockopt(socket.IPPROTO_IP, _IP_BIND_ADDRESS_NO_PORT, 1)
        proxy.bind((f"127.0.0.{1 + index * len(ports) + kind}", 0))
        proxy.setblocking(False)
        await self._loop.sock_connect(proxy, ("127.0.0.1", ports[kind]))

        connection = _Connection(self, index, peer, proxy.getsockname())
        self._load[index] += 1
        self._by_alias[connection.alias] = connection
        self._anonymous[connection] = None
        await connection.join(client, proxy)


def listen(address: str, port: int) -> socket.socket:
    family = socket.getaddrinfo(address, None)[0][0]
    both = address == "::"
    return socket.create_server((address, port), family=family, backlog=1024, dualstack_ipv6=both)
