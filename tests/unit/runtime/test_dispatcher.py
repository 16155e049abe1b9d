import asyncio
import socket
import threading
from contextlib import suppress

import pytest

from kayobe_kerbside.runtime.proxy import dispatcher, login_queue, proxies, proxy_protocol
from tests.support.qemu import everything, exactly


class Node:
    """Two proxies with room for two connections each."""

    def __init__(self, servers):
        self.servers, self.loop = servers, asyncio.new_event_loop()
        self.proxies = [servers.listen(), servers.listen()]
        self.known = [proxies.Proxy([each.getsockname()[1]], is_up=True) for each in self.proxies]
        self.dispatcher = dispatcher.Dispatcher(self.loop, self.known)
        self.door = servers.enter_context(dispatcher.listen("127.0.0.1", 0))

    def dial(self, source="127.0.0.1"):
        sock = socket.create_connection(self.door.getsockname(), 5, (source, 0))
        return self.servers.enter_context(sock)

    def connect(self, proxy, source="127.0.0.1", logs_in=False):
        (client := self.dial(source)).sendall(b"hello")
        self.proxies[proxy].settimeout(5)
        served, alias = self.proxies[proxy].accept()
        self.servers.enter_context(served).settimeout(5)
        assert exactly(served, 5) == b"hello"
        assert passes(client, served)
        assert self.dispatcher.connection(alias).peer == client.getsockname()
        if logs_in:
            self.dispatcher.logged_in(self.dispatcher.connection(alias))
        return client, served


def passes(client, served):
    client.sendall(b"up")
    served.sendall(exactly(served, 2) + b" and down")
    return exactly(client, 11) == b"up and down"


@pytest.fixture
def node(servers, monkeypatch):
    monkeypatch.setattr(dispatcher, "PER_PROXY", 2)
    node = Node(servers)
    serving = node.loop.create_task(node.dispatcher.serve([node.door]))

    def run():
        with suppress(asyncio.CancelledError):
            node.loop.run_until_complete(serving)

    thread = threading.Thread(target=run)
    thread.start()
    yield node
    node.loop.call_soon_threadsafe(serving.cancel)
    thread.join()
    for task in (left := asyncio.all_tasks(node.loop)):
        task.cancel()
    node.loop.run_until_complete(asyncio.wait([serving, *left]))
    node.loop.close()


def test_when_all_is_full_the_oldest_stranger_of_the_busiest_address_makes_way(node):
    user = node.connect(0, "127.0.0.9", logs_in=True)
    slow = node.connect(1, "127.0.0.8")
    oldest, younger = node.connect(0, "127.0.0.9"), node.connect(1, "127.0.0.9")
    node.connect(0, "127.0.0.7")
    assert [everything(end) for end in oldest] == [b"", b""]
    assert all(passes(*pair) for pair in (user, slow, younger))
    assert node.dispatcher.dropped == 1


def test_a_node_that_is_full_of_users_hangs_up_at_once_until_one_leaves(node):
    users = [node.connect(index // 2, logs_in=True) for index in range(4)]
    assert all(passes(*pair) for pair in users)
    assert everything(node.dial()) == b""
    users[1][0].close()
    assert everything(users[1][1]) == b""
    node.connect(0)


def test_a_process_that_is_down_gets_no_connection(node):
    node.known[0].is_up = False
    node.connect(1)


@pytest.mark.parametrize(("busy", "looks"), [([False], 1), ([True, False], 2), ([True] * 9, 4)])
def test_a_turn_is_renewed_while_the_host_is_busy_but_not_for_ever(monkeypatch, busy, looks):
    answers = list(busy)
    monkeypatch.setattr(login_queue, "AT_ONCE", 1)
    monkeypatch.setattr(login_queue, "TURN_SECONDS", 0.01)
    monkeypatch.setattr(login_queue, "is_host_busy", lambda: answers.pop(0))

    async def two_turns():
        queue = login_queue.LoginQueue(asyncio.get_running_loop())
        await queue.turn("192.0.2.1")
        (await queue.turn("192.0.2.1"))()

    asyncio.run(two_turns())
    assert len(busy) - len(answers) == looks


def test_logins_wait_their_turn_by_address_and_a_turn_ends_by_itself(monkeypatch):
    monkeypatch.setattr(login_queue, "AT_ONCE", 1)
    monkeypatch.setattr(login_queue, "TURN_SECONDS", 0.05)

    async def rush():
        queue, order = login_queue.LoginQueue(asyncio.get_running_loop()), []

        async def log_in(address, ends_its_turn=True):
            end = await queue.turn(address)
            order.append(address)
            await asyncio.sleep(0)
            for _ in range(2 * ends_its_turn):
                end()

        await asyncio.gather(log_in("mute", False), *map(log_in, ["flood"] * 4 + ["user"]))
        return order

    assert asyncio.run(rush()) == ["mute", "flood", "user", "flood", "flood", "flood"]


def test_a_slow_viewer_holds_the_proxy_back_and_loses_nothing(node):
    client, served = node.connect(0)
    served.settimeout(0.3)
    sent = 0
    with suppress(TimeoutError):
        while sent < 2**28:
            sent += served.send(bytes(2**16))
    assert sent < 2**26
    served.close()
    assert sum(iter(lambda: len(client.recv(2**20)), 0)) == sent


@pytest.mark.parametrize(
    ("line", "source"),
    [
        (b"PROXY TCP4 192.0.2.7 192.0.2.1 40000 5898\r\n", ("192.0.2.7", 40000)),
        (b"PROXY TCP6 2001:DB8::0007 2001:db8::1 1 5898\r\n", ("2001:db8::7", 1)),
        (b"PROXY UNKNOWN\r\n", None),
        (b"PROXY TCP4 '); 192.0.2.1 40000 5898\r\n", None),
        (b"", None),
    ],
)
def test_haproxys_line_gives_the_viewers_address_and_never_reaches_the_proxy(servers, line, source):
    near, far = map(servers.enter_context, socket.socketpair())
    far.sendall(line + b"REDQ")
    assert proxy_protocol.take(near) == source
    assert near.recv(200) == b"REDQ"


def test_the_proxies_metrics_add_up():
    one = '# HELP a_total A.\n# TYPE a_total counter\na_total{kind="x y"} 2\n'
    other = f'{one}a_total{{kind="z"}} 9007199254740\n'
    assert proxies.summed([one, other]) == other.replace("} 2", "} 4")
