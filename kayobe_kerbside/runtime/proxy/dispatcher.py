"""Holds the node's SPICE ports, and spreads their connections over Kerbside's proxy processes.

One process takes 1,000 connections, a compiled limit, and lets any more hang. So when the node is
full, a connection that hasn't logged in makes way for the new one. A connection reaches a process
only once it has spoken, and has had its turn in the queue of logins.
"""

import asyncio
import socket
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from ...common.sockets import keep_alive
from . import proxy_protocol
from .login_queue import LoginQueue
from .proxies import PER_PROXY, Process, Proxy
from .pump import RECEIVE_BUFFER, Pipe, Pump, count_bytes, is_connected

SECURE, INSECURE = range(2)
SILENT_SECONDS = 30

Endpoint = tuple[str, int]
_IP_BIND_ADDRESS_NO_PORT = 24


@dataclass(eq=False)
class Connection:
    peer: Endpoint
    sock: socket.socket
    kind: str = ""  # Its channel's, once it has logged in.
    task: asyncio.Task[None] = field(init=False)
    process: Process | None = None
    was_dropped: bool = False  # It has ended, and not from the viewer's side.
    has_timed_out: bool = False
    end_turn: Callable[[], None] = lambda: None
    _counts: tuple[int, int] = (0, 0)

    @property
    def is_browser(self) -> bool:
        return self.peer[1] == proxy_protocol.BROWSERS_PORT

    def end(self) -> None:
        """Ends it, from any thread."""
        self.task.get_loop().call_soon_threadsafe(self.task.cancel)

    def count_bytes(self) -> tuple[int, int]:
        """Counts those to the viewer and from it. After its end, the last counts stand."""
        with suppress(OSError):
            self._counts = count_bytes(self.sock)
        return self._counts

    def has_lost_its_process(self) -> bool:
        return bool(self.process and self.process.poll() is not None)


class Dispatcher:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        proxies: Sequence[Proxy],
        balancers: Collection[str] = (),
    ) -> None:
        """Believes only ``balancers`` and this node about where a connection comes from."""
        self._loop, self._proxies, self._balancers = loop, proxies, balancers
        self._connections: set[Connection] = set()
        self._anonymous: dict[Connection, None] = {}  # Oldest first.
        # By the address on loopback that the proxy takes for the client's.
        self._by_alias: dict[Endpoint, Connection] = {}
        self._load = [0] * len(proxies)
        self._latest: dict[str, tuple[Connection, int]] = {}  # Each address's, with its proxy.
        self._pipe, self._leaving = Pipe(), asyncio.Lock()
        self.queue = LoginQueue(loop)
        self.dropped = 0

    async def serve(self, listeners: Sequence[socket.socket]) -> None:
        """The secure port's listener comes first."""
        await asyncio.gather(*(self._accept(each, kind) for kind, each in enumerate(listeners)))

    def connection(self, alias: Endpoint) -> Connection | None:
        """Finds it, from any thread."""
        return self._by_alias.get(alias)

    def logged_in(self, connection: Connection) -> None:
        """Ends its turn in the queue, from any thread."""
        self._loop.call_soon_threadsafe(self._end_login, connection)

    def count_logged_in(self) -> int:
        return len(self._connections) - len(self._anonymous)

    async def _accept(self, listener: socket.socket, kind: int) -> None:
        listener.setblocking(False)
        while True:
            await asyncio.sleep(0)  # A flood must not keep the loop from the open sessions.
            with suppress(OSError):
                client, peer = await self._loop.sock_accept(listener)
                if self._make_room():
                    self._begin(client, peer[:2], kind)
                else:
                    client.close()

    def _begin(self, client: socket.socket, peer: Endpoint, kind: int) -> None:
        def ended(_: object) -> None:
            client.close()
            self._forget(connection)

        connection = Connection(peer, client)
        connection.task = self._loop.create_task(self._carry(connection, client, kind))
        connection.task.add_done_callback(ended)
        self._connections.add(connection)
        self._anonymous[connection] = None

    def _forget(self, connection: Connection) -> None:
        self._connections.discard(connection)
        self._end_login(connection)

    def _end_login(self, connection: Connection) -> None:
        self._anonymous.pop(connection, None)
        connection.end_turn()

    def _make_room(self) -> bool:
        """Drops the oldest from the address with the most."""
        if len(self._connections) < PER_PROXY * len(self._proxies):
            return True
        self.dropped += 1
        for address, _ in Counter(each.peer[0] for each in self._anonymous).most_common(1):
            oldest = next(each for each in self._anonymous if each.peer[0] == address)
            oldest.task.cancel()
            self._forget(oldest)
            return True
        return False

    async def _carry(self, connection: Connection, client: socket.socket, kind: int) -> None:
        with suppress(OSError, asyncio.TimeoutError), ExitStack() as joined:
            await asyncio.wait_for(self._hear(connection, client), SILENT_SECONDS)
            # The node's own checks come first, or busy would be taken for hung.
            if kind == SECURE and connection.peer[0] != client.getsockname()[0]:
                connection.end_turn = await self.queue.turn(connection.peer[0])
            index = self._choose(connection, joined)
            proxy = joined.enter_context(socket.socket())
            await self._dial(proxy, index, kind)
            alias = proxy.getsockname()
            self._by_alias[alias] = connection
            joined.callback(self._drop_alias, alias, connection)
            keep_alive(client)
            for sock in (client, proxy):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await (pump := Pump(self._loop, self._pipe, client, proxy)).run()
            connection.has_timed_out = pump.has_timed_out
            connection.was_dropped = is_connected(client)
            # An office that leaves all at once must not keep the loop from those who stay.
            async with self._leaving:
                await asyncio.sleep(0)

    async def _hear(self, connection: Connection, client: socket.socket) -> None:
        """Returns once the viewer itself has said something, or hung up."""
        await self._readable(client)
        # Anyone's line is taken off, so that a new load balancer works before it is listed.
        source = proxy_protocol.take(client)
        if source and connection.peer[0] in (*self._balancers, client.getsockname()[0]):
            connection.peer = source
        await self._readable(client)

    async def _readable(self, sock: socket.socket) -> None:
        with suppress(BlockingIOError):
            sock.recv(1, socket.MSG_PEEK)
            return
        ready = asyncio.Event()
        self._loop.add_reader(sock.fileno(), ready.set)
        try:
            await ready.wait()
        finally:
            self._loop.remove_reader(sock.fileno())

    def _choose(self, connection: Connection, until: ExitStack) -> int:
        """An address keeps to one process, so that a process that dies takes few sessions."""
        address = connection.peer[0]
        usable = [
            n for n, each in enumerate(self._proxies) if each.is_up and self._load[n] < PER_PROXY
        ]
        if not usable:
            raise ConnectionRefusedError
        _, usual = self._latest.get(address, (None, None))
        index = usual if usual in usable else min(usable, key=self._load.__getitem__)
        assert index is not None

        def leave() -> None:
            self._load[index] -= 1
            if self._latest.get(address) == (connection, index):
                del self._latest[address]

        self._load[index] += 1
        self._latest[address], connection.process = (
            (connection, index),
            self._proxies[index].process,
        )
        until.callback(leave)
        return index

    async def _dial(self, proxy: socket.socket, index: int, kind: int) -> None:
        proxy.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
        # A source address for each destination, so that an alias names one client. Its port is
        # chosen only at connect, or it would be lost to the whole host.
        proxy.setsockopt(socket.IPPROTO_IP, _IP_BIND_ADDRESS_NO_PORT, 1)
        proxy.bind((f"127.0.0.{1 + 2 * index + kind}", 0))
        proxy.setblocking(False)
        await self._loop.sock_connect(proxy, ("127.0.0.1", self._proxies[index].ports[kind]))

    def _drop_alias(self, alias: Endpoint, connection: Connection) -> None:
        if self._by_alias.get(alias) is connection:  # The kernel may have given it out again.
            del self._by_alias[alias]


def listen(address: str, port: int) -> socket.socket:
    family = socket.getaddrinfo(address, None)[0][0]
    both = address == "::"
    return socket.create_server((address, port), family=family, backlog=4096, dualstack_ipv6=both)
