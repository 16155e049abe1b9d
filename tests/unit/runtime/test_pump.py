import asyncio
import socket
from contextlib import closing, suppress

import pytest

from kayobe_kerbside.runtime.proxy import pump
from tests.support.qemu import everything

RECORD = bytes(16 * 1024)


class Channel:
    """A pump whose clock moves only when the test says so."""

    def __init__(self, servers):
        self.loop = servers.enter_context(closing(asyncio.new_event_loop()))
        self.now, self.endings, self.errors = 0, [], []
        self.loop.time = lambda: self.now
        self.loop.set_exception_handler(lambda _, error: self.errors.append(error))
        self.viewer, near = map(servers.enter_context, socket.socketpair())
        self.proxy, far = map(servers.enter_context, socket.socketpair())

        async def run():
            with near, far:
                await pump.Pump(self.loop, pump.Pipe(), near, far).run()
            self.endings.append("ended")

        servers.callback(self.turn)
        servers.callback(self.loop.create_task(run()).cancel)
        self.turn()

    def turn(self, after=0):
        self.now += after
        self.loop.stop()
        self.loop.run_forever()

    def carry(self, data, source, sink):
        source.sendall(data)
        self.turn()
        with suppress(BlockingIOError):
            return sink.recv(2**20, socket.MSG_DONTWAIT)
        return b""

    def down(self, data):
        return self.carry(data, self.proxy, self.viewer)


@pytest.fixture
def channel(servers):
    return Channel(servers)


def test_small_messages_never_wait(channel):
    assert [channel.down(RECORD[:2048]) for _ in range(3)] == [RECORD[:2048]] * 3


def test_a_picture_starts_at_once_and_its_rest_gathers_for_two_milliseconds(channel):
    assert [channel.down(RECORD) for _ in range(4)] == [RECORD, b"", b"", b""]
    assert channel.carry(b"ack", channel.viewer, channel.proxy) == b"ack"
    channel.turn(after=0.002)
    assert channel.down(b"") == 3 * RECORD


def test_small_messages_stop_waiting_once_a_picture_is_over(channel):
    channel.down(RECORD)
    channel.turn(after=0.002)
    assert channel.down(b"echo") == b"echo"


def test_a_backlog_is_carried_in_turns_with_no_wait_between(channel, monkeypatch):
    monkeypatch.setattr(pump, "_CHUNK", len(RECORD))
    monkeypatch.setattr(pump, "_TURN", 2 * len(RECORD))
    assert [len(channel.down(data)) // len(RECORD) for data in (5 * RECORD, b"", b"")] == [2, 2, 1]


def test_a_viewer_may_leave_while_a_picture_gathers(channel):
    channel.down(RECORD)
    channel.viewer.close()
    channel.turn()
    channel.turn(after=1)
    assert (channel.endings, channel.errors) == (["ended"], [])


def test_the_end_of_a_picture_arrives_though_the_proxy_hangs_up_while_it_gathers(channel):
    assert [channel.down(data) for data in (RECORD, RECORD + b"end")] == [RECORD, b""]
    channel.proxy.close()
    for _ in range(3):
        channel.turn(after=1)
    assert everything(channel.viewer) == RECORD + b"end"
