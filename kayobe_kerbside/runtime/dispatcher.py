"""Holds the node's SPICE ports, and spreads their connections over Kerbside's proxy processes.

One process takes 1,000 connections, a compiled limit, and lets any more hang. It also gives a
connection its place for a minute before any login. So when all are full, a connection that hasn't
logged in makes way for the new one.
"""

from __future__ import annotations

import asyncio
import socket
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from ..wire.sockets import keep_alive
from . import proxy_protocol
from .pump import Pipe, Pump

# A process frees a place a moment after we have closed it.
PER_PROXY = 980
# The proxy writes each message by itself. Once this is full, the kernel joins them into a few
# large packets, which cost much less. At half this size, pictures slow down.
_RECEIVE_BUFFER = 104 * 1024

Endpoint = tuple[str, int]
_IP_BIND_ADDRESS_NO_PORT = 24


@dataclass(eq=False)
class _Connection:
    proxy: int
    peer: Endpoint
    alias: Endpoint  # The address on loopback that the proxy takes for the client's.
    pump: Pump


class Dispatcher:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        proxies: Sequence[Sequence[int]],
        balancers: Collection[str] = (),
    ) -> None:
        """Each proxy has a port on loopback for each listener that ``serve`` is given.

        Only the addresses in ``balancers`` are believed about where a connection comes from.
        """
        self._loop, self._proxies, self._balancers = loop, proxies, balancers
        self._load = [0] * len(proxies)
        self._by_alias: dict[Endpoint, _Connection] = {}
        self._anonymous: dict[_Connection, None] = {}  # Oldest first.
        self._pipe = Pipe()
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

    def _release(self, alias: Endpoint) -> None:
        connection = self._by_alias.pop(alias)
        self._load[connection.proxy] -= 1
        self._anonymous.pop(connection, None)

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
        """Drops the oldest from the address with the most."""
        if min(self._load) < PER_PROXY:
            return True
        self.dropped += 1
        for address, _ in Counter(each.peer[0] for each in self._anonymous).most_common(1):
            next(each for each in self._anonymous if each.peer[0] == address).pump.end()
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
        proxy.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
        # A source address for each destination, so that an alias names one client. Its port is
        # chosen only at connect, or it would be lost to the whole host.
        proxy.setsockopt(socket.IPPROTO_IP, _IP_BIND_ADDRESS_NO_PORT, 1)
        proxy.bind((f"127.0.0.{1 + index * len(ports) + kind}", 0))
        proxy.setblocking(False)
        await self._loop.sock_connect(proxy, ("127.0.0.1", ports[kind]))

        alias = proxy.getsockname()
        if alias in self._by_alias:  # The kernel has dropped that one, and we are yet to hear.
            self._by_alias[alias].pump.end()
        pump = Pump(self._loop, self._pipe, client, proxy, lambda: self._release(alias))
        connection = _Connection(index, peer, alias, pump)
        self._load[index] += 1
        self._by_alias[alias] = connection
        self._anonymous[connection] = None

        def find_source() -> None:
            # Anyone's line is taken off, so that a new load balancer works before it is listed.
            if (source := proxy_protocol.take(client)) and peer[0] in self._balancers:
                connection.peer = source

        if self._balancers:
            pump.before_reading(find_source)


def listen(address: str, port: int) -> socket.socket:
    family = socket.getaddrinfo(address, None)[0][0]
    both = address == "::"
    return socket.create_server((address, port), family=family, backlog=1024, dualstack_ipv6=both)
