"""The guard on loopback, between a test that plays Kerbside's proxy and one that plays QEMU."""

import asyncio
import socket
import struct
import threading
import time
import tracemalloc
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from kayobe_kerbside.common import spice
from kayobe_kerbside.common.profile import Profile
from kayobe_kerbside.common.sockets import Deadline
from kayobe_kerbside.runtime.proxy import guard as routing
from kayobe_kerbside.runtime.proxy import handover, messages, relay
from kayobe_kerbside.runtime.proxy.guard import Guard
from kayobe_kerbside.runtime.proxy.messages import Address, Malformed
from kayobe_kerbside.runtime.proxy.session import Channel
from kayobe_kerbside.runtime.sessions.admission import Admissions, Refusal
from kayobe_kerbside.runtime.sessions.lifecycle import Lifecycle
from kayobe_kerbside.runtime.sessions.tables import IS_OPEN, ROW, SESSIONS
from tests.support.qemu import (
    CONNECTION_ID,
    FIRST,
    Qemu,
    everything,
    exactly,
    greeting,
    message,
    moved_to,
)
from tests.unit import loopback

MINE, THEIRS = (f"{digit * 8}-1111-4111-8111-111111111111" for digit in "ab")
WAY_BACK = messages.switch_to(Address("door.example.test", 5899, 5898), "CN=kerbside")
SCREEN, KEYS = message(105, b"the screen"), message(101, b"a password, typed early")
INIT = message(101, bytes(14))
REQUEST = spice.request(spice.MAIN, 0, [spice.CAPABILITIES], [0b1001])
shares_a_guard = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


class Records:
    """In the place of Kerbside's tables, which the lab's tests have."""

    def __init__(self):
        self.reopened, self.forgotten, self.channels = [], [], 0

    def audit(self, channel, message):
        pass

    def reopen(self, channel, address, seconds):
        self.reopened.append(address)

    def channels_elsewhere(self, sessions):
        self.channels += 1  # They come back one by one.
        return dict.fromkeys(sessions, self.channels)

    def forget(self, channel):
        self.forgotten.append(channel.instance)


@pytest.fixture
def guard(history, monkeypatch):
    monkeypatch.setattr(routing, "SETTLING_SECONDS", 0)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    record = Lifecycle(history, "controller0"), Admissions(history, False, 60)
    guard = Guard(loop, *record, Records(), WAY_BACK, limit=2)
    guard.beat()
    yield guard
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def channel(address, instance=MINE, kind="main", id=0, ca="", ref="first"):
    return Channel(ref, kind, id, f"{ref} of {instance}", "kolla", instance, address, ca)


def issued(guard, channel):
    """With a new file, in place of any that an earlier example left."""
    history, server = guard.lifecycle.history, channel.instance.lower()
    history.change(SESSIONS.delete().where(ROW.id == channel.session))
    history.add(channel.session, source="kolla", server_id=server, user_id="ann", owner_id="bob")
    return channel


def row(guard):
    return guard.lifecycle.history.get(f"first of {MINE}")


@contextmanager
def viewer(guard, channel, request=None, meanwhile=lambda: None):
    """Logged in, if the relay gets that far. It ends once the guard has recorded how."""
    before = guard.held()
    address = guard.route(issued(guard, channel))
    meanwhile()
    [session] = set(guard.held()) - set(before)
    with socket.create_connection(address[:2], 5) as sock:
        with suppress(OSError):
            sock.sendall((request or REQUEST) + bytes(132) + KEYS)
            if request:  # It may promise more than it has.
                sock.shutdown(socket.SHUT_WR)
            exactly(sock, len(loopback.link_reply()) + 4)
        yield sock
    session.task.result(5)


def refusals(guard):
    return {reason: count for reason, count in guard.refusals.items() if count}


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize(("found", "shown"), [(MINE, FIRST + SCREEN), (THEIRS, b"")])
def test_nothing_passes_either_way_but_for_the_right_instance(
    guard, tmp_path, secure, found, shown
):
    authority = loopback.Authority("libvirt")
    context = authority.server(tmp_path) if secure else None
    with Qemu(greeting(found) + SCREEN, context=context) as qemu:
        with viewer(guard, channel(qemu.address, MINE.upper(), ca=authority.pem)) as sock:
            assert exactly(sock, len(FIRST + SCREEN)) == shown if shown else not everything(sock)
        assert qemu.done.wait(5)
    assert qemu.heard == (KEYS if shown else b"")
    assert refusals(guard) == ({} if shown else {"wrong-instance": 1})
    assert guard.consoles.forgotten == ([] if shown else [MINE.upper()])


def test_a_closed_session_is_shown_nothing_although_its_password_was_taken(guard):
    def close():
        guard.lifecycle.close([row(guard)], "closed", "operator")

    with (
        Qemu(greeting(MINE) + SCREEN) as qemu,
        viewer(guard, channel(qemu.address), None, close) as sock,
    ):
        assert everything(sock) == b""
    assert (refusals(guard), qemu.heard) == ({"no-session": 1}, b"")


def test_a_hypervisor_with_another_authoritys_certificate_is_not_believed(guard, tmp_path):
    context = loopback.Authority("theirs").server(tmp_path)
    ours = loopback.Authority("libvirt").pem
    with (
        Qemu(greeting(MINE), context=context) as qemu,
        viewer(guard, channel(qemu.address, ca=ours)) as sock,
    ):
        assert everything(sock) == b""
    assert (refusals(guard), guard.consoles.forgotten) == ({"unreachable": 1}, [])
    assert guard.lifecycle.claim(row(guard).id, "another try", "")


def test_a_node_cuts_a_session_that_the_record_has_as_closed(guard):
    with Qemu(greeting(MINE)) as qemu, viewer(guard, channel(qemu.address)) as sock:
        exactly(sock, len(FIRST))
        guard.lifecycle.close([row(guard)], "revoked")
        guard.beat()
        assert everything(sock) == b""
    assert (row(guard).reason, bool(row(guard).ended)) == ("revoked", True)


def test_an_end_that_could_not_be_written_is_written_at_the_next_beat(guard, monkeypatch):
    with (
        monkeypatch.context() as outage,
        Qemu(greeting(MINE)) as qemu,
        viewer(guard, channel(qemu.address)) as sock,
    ):
        exactly(sock, len(FIRST))
        outage.setattr(guard.lifecycle, "end", None)
    assert row(guard).ended is None
    guard.beat()
    assert row(guard).reason == "disconnected"


def test_a_channel_that_reaches_another_node_follows_its_main_channel(guard):
    other = Guard(guard.loop, guard.lifecycle, guard.admissions, Records(), WAY_BACK, limit=2)
    stale = channel(Address("192.0.2.1", 5900, 0), kind="cursor", id=CONNECTION_ID)
    with Qemu(greeting(MINE)) as qemu, viewer(guard, channel(qemu.address)) as sock:
        exactly(sock, len(FIRST))
        assert other.route(stale) == qemu.address


def test_a_qemu_that_never_says_who_it_is_gets_no_viewer(guard, monkeypatch):
    monkeypatch.setattr(relay, "OPENING_SECONDS", 1)
    with Qemu(FIRST + SCREEN) as qemu, viewer(guard, channel(qemu.address)) as sock:
        assert everything(sock) == b""


def test_other_channels_go_only_where_their_own_main_channel_has_been(guard):
    stale = Address("192.0.2.1", 5900, 0)

    def refused(*arguments, **options):
        with pytest.raises(Refusal) as refusal:
            guard.route(channel(*arguments, **options))
        return refusal.value.reason

    with Qemu(greeting(MINE)) as qemu:
        assert refused(qemu.address, kind="inputs", id=CONNECTION_ID) == "no-session"
        with viewer(guard, channel(qemu.address)) as sock:
            exactly(sock, len(FIRST))
            assert guard.route(channel(stale, kind="cursor", id=CONNECTION_ID)) == qemu.address
            assert refused(qemu.address, kind="inputs", id=CONNECTION_ID + 1) == "no-session"
            assert refused(qemu.address, THEIRS, "inputs", CONNECTION_ID) == "no-session"
            assert refused(qemu.address, id=CONNECTION_ID) == "no-session"
            assert refused(qemu.address, THEIRS) == "port-in-use"
        assert refused(qemu.address, kind="inputs", id=CONNECTION_ID) == "no-session"
    assert len(qemu.requests) == 1


def test_a_full_node_refuses_a_new_instance_and_not_one_that_it_holds(guard):
    guard.limit = 1
    with Qemu(greeting(MINE)) as qemu, Qemu(greeting(MINE)) as moved, ExitStack() as held:
        exactly(held.enter_context(viewer(guard, channel(qemu.address))), len(FIRST))
        with pytest.raises(Refusal, match="limit of 1"):
            guard.route(issued(guard, channel(Address("192.0.2.1", 5900, 0), THEIRS)))
        again = held.enter_context(viewer(guard, channel(moved.address, ref="second")))
        assert exactly(again, len(FIRST)) == FIRST


def test_a_migration_sends_the_viewer_to_the_front_door_and_names_no_hypervisor(guard, monkeypatch):
    monkeypatch.setattr(relay, "FOLLOW_SECONDS", 0.1)
    seamless = message(116, b"compute9")
    with (
        Qemu(greeting(MINE) + seamless + moved_to("compute9")) as qemu,
        viewer(guard, channel(qemu.address)) as sock,
    ):
        assert everything(sock) == FIRST + message(111, WAY_BACK)
    assert guard.consoles.reopened == [Address("compute9", 5901, 0)]
    assert qemu.requests[0].endswith(struct.pack("<I", messages.NAME_AND_UUID))


@pytest.mark.parametrize(("follows", "said"), [(True, (1, 0)), (False, (0, 1))])
def test_a_hand_over_counts_only_a_viewer_that_came_back(guard, monkeypatch, follows, said):
    monkeypatch.setattr(relay, "FOLLOW_SECONDS", 0.1)
    with Qemu(greeting(MINE)) as qemu, viewer(guard, channel(qemu.address)) as sock:
        exactly(sock, len(FIRST))
        if follows:
            guard.lifecycle.history.set(ref="on another node")
        assert tuple(handover.Handover(guard).move_batch().values()) == said
        assert everything(sock) == message(111, WAY_BACK)
    guard.stop()
    assert row(guard).reason == ("" if follows else "left-behind")


def test_a_hand_over_waits_for_each_channel_of_a_viewer_that_came_back(guard, monkeypatch):
    monkeypatch.setattr(relay, "FOLLOW_SECONDS", 0.2)
    with Qemu(greeting(MINE)) as qemu, viewer(guard, channel(qemu.address)) as sock:
        exactly(sock, len(FIRST))
        guard.open_sessions()[0].connections += [SimpleNamespace(end=int, has_timed_out=False)] * 12
        guard.lifecycle.history.set(ref="on another node")
        assert handover.Handover(guard).move_batch() == {"handed": 1, "cut": 0}
    assert guard.consoles.channels >= 12


def test_a_hand_over_keeps_no_session_whose_move_ended_while_it_looked(guard, monkeypatch):
    def slowly(sessions):
        time.sleep(0.3)
        return dict.fromkeys(sessions, 8)

    monkeypatch.setattr(relay, "FOLLOW_SECONDS", 0.1)
    monkeypatch.setattr(guard.consoles, "channels_elsewhere", slowly)
    with Qemu(greeting(MINE)) as qemu, viewer(guard, channel(qemu.address)) as sock:
        exactly(sock, len(FIRST))
        guard.lifecycle.history.set(ref="on another node")
        (mover := handover.Handover(guard)).move_batch()
    assert not mover._arrived


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize(
    "first", [b"", message(101, bytes(13)), INIT[:-1], message(1, b"ack") + INIT]
)
def test_qemu_gets_a_displays_login_only_with_its_first_message(guard, tmp_path, secure, first):
    authority = loopback.Authority("libvirt")
    context, is_whole = authority.server(tmp_path) if secure else None, first.endswith(INIT)
    with Qemu(SCREEN, context=context) as qemu:
        display = issued(guard, channel(qemu.address, kind="display", id=1, ca=authority.pem))
        guard.lifecycle.history.set(started=1, connection_id=1, **qemu.address._asdict())
        with socket.create_connection(guard.route(display)[:2], 5) as sock:
            sock.sendall(spice.request(spice.DISPLAY, 1, [spice.CAPABILITIES]) + bytes(132))
            assert exactly(sock, len(loopback.link_reply()) + 4) == loopback.link_reply() + bytes(4)
            sock.sendall(first + KEYS * is_whole)
            if is_whole:
                assert exactly(sock, len(SCREEN)) == SCREEN
        assert qemu.done.wait(5)
    assert qemu.received == (bytes(132) + first + KEYS if is_whole else b"")


def test_a_display_stays_open_to_qemu_until_qemu_has_begun_it(guard, monkeypatch):
    monkeypatch.setattr("kayobe_kerbside.runtime.proxy.display.OPENING_SECONDS", 2)
    with Qemu(says=b"") as qemu:
        display = issued(guard, channel(qemu.address, kind="display", id=1))
        guard.lifecycle.history.set(started=1, connection_id=1, **qemu.address._asdict())
        with socket.create_connection(guard.route(display)[:2], 5) as sock:
            sock.sendall(spice.request(spice.DISPLAY, 1, [spice.CAPABILITIES]) + bytes(132) + INIT)
            exactly(sock, len(loopback.link_reply()) + 4)
        assert not qemu.done.wait(0.5)
        assert qemu.done.wait(5)
    assert qemu.heard == INIT


def test_a_viewer_that_has_stopped_reading_is_cut_and_counted(guard, monkeypatch):
    monkeypatch.setattr(relay, "FOLLOW_SECONDS", 0.3)
    flood = greeting(MINE) + message(109, bytes(2048)) * 2**14
    with Qemu(flood) as qemu, viewer(guard, channel(qemu.address)) as sock:
        exactly(sock, len(FIRST) + 1000)
        assert handover.Handover(guard).move_batch() == {"handed": 0, "cut": 1}


@pytest.mark.parametrize(("piece", "passes"), [(2048, True), (2**26, False)])
def test_a_stream_passes_in_little_memory_and_a_huge_message_does_not(guard, piece, passes):
    stream = message(109, bytes(piece)) * (2**26 // piece)
    size = len(stream)
    with Qemu(greeting(MINE) + stream, hangs_up=True) as qemu:
        tracemalloc.start()
        try:
            with viewer(guard, channel(qemu.address)) as sock:
                got = sum(iter(lambda: len(sock.recv(1 << 16)), 0))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert got == len(FIRST) + size * passes
    assert peak < size / 8


@pytest.mark.parametrize(
    ("profile", "heard", "reason"),
    [
        (Profile("p", clipboard_in=False), message(111, WAY_BACK), "left-behind"),
        (Profile("p", owner_only=True), b"", "revoked"),
    ],
)
def test_a_viewer_does_not_outlast_a_tighter_profile(
    guard, declare, monkeypatch, profile, heard, reason
):
    monkeypatch.setattr(relay, "FOLLOW_SECONDS", 0.1)
    with Qemu(greeting(MINE)) as qemu, viewer(guard, channel(qemu.address)) as sock:
        exactly(sock, len(FIRST))
        declare(profile)
        guard.beat()
        assert everything(sock) == heard
    guard.stop()
    assert row(guard).reason == reason


def test_a_forbidden_channel_is_refused_on_any_node(guard, declare):
    declare(Profile("p", usb=False))
    other = Guard(guard.loop, guard.lifecycle, guard.admissions, Records(), WAY_BACK, limit=2)
    with Qemu(greeting(MINE)) as qemu, viewer(guard, channel(qemu.address)) as sock:
        exactly(sock, len(FIRST))
        for node in (guard, other):
            assert (
                node.route(channel(qemu.address, kind="record", id=CONNECTION_ID)) == qemu.address
            )
            for kind in ("usbredir", "webdav", "port", "unknown"):
                with pytest.raises(Refusal, match="allows no such channel"):
                    node.route(channel(qemu.address, kind=kind, id=CONNECTION_ID))


@pytest.mark.parametrize(("kind", "is_input"), [(3, False), (103, False), (101, True), (112, True)])
def test_only_a_key_or_the_pointer_keeps_a_session_from_idling(guard, declare, kind, is_input):
    declare(Profile("p", idle_minutes=1))
    with (
        Qemu(greeting(MINE)) as qemu,
        viewer(guard, channel(qemu.address)) as main,
        Qemu(b"") as keys,
    ):
        exactly(main, len(FIRST))
        [session] = guard.held()
        session.started, session.channel = (
            time.time() - 61,
            replace(session.channel, address=keys.address),
        )
        inputs = guard.route(channel(qemu.address, kind="inputs", id=CONNECTION_ID))
        with socket.create_connection(inputs[:2], 5) as sock:
            sock.sendall(spice.request(spice.INPUTS, 1, [spice.CAPABILITIES]) + bytes(132))
            exactly(sock, len(loopback.link_reply()) + 4)
            sock.sendall(message(kind, bytes(12)))
        assert keys.done.wait(5)
        guard.beat()
        assert (keys.heard, bool(row(guard).last_input)) == (message(kind, bytes(12)), is_input)
    guard.stop()
    assert row(guard).reason == ("disconnected" if is_input else "idle")


def test_qemu_is_timed_only_once_the_viewer_has_answered_and_never_sees_our_pong(
    guard, monkeypatch
):
    monkeypatch.setattr(relay, "FIRST_PING_SECONDS", 0)
    with Qemu(greeting(MINE)) as qemu:
        with viewer(guard, channel(qemu.address)) as sock:
            ping = exactly(sock, len(FIRST) + 18)[-12:]
            meter = guard.held()[0].relay.meter
            sock.sendall(message(3, bytes(12)) + message(3, ping) * 2)
            assert Deadline(5).until(lambda: meter.user.milliseconds, 0.01)
        assert qemu.done.wait(5)
    assert qemu.heard == KEYS + message(3, bytes(12)) + message(104)


KINDS = st.sampled_from([101, 103, 111, 113, 114, 116]) | st.integers(0, 0xFFFF)
NOISE = st.lists(
    st.builds(message, KINDS, st.binary(max_size=40))
    | st.builds(struct.pack, st.just("<HI"), KINDS, st.integers(4000, 2**32 - 1))
    | st.sampled_from([FIRST, greeting(THEIRS)])
    | st.binary(max_size=8),
    max_size=6,
).map(b"".join)


def mangled(data):
    changes = st.dictionaries(st.integers(0, len(data) - 1), st.integers(0, 255), max_size=3)
    return st.builds(
        lambda new, end: bytes(new.get(at, old) for at, old in enumerate(data))[:end],
        changes,
        st.none() | st.integers(1, len(data)),
    )


def padded(link, more):
    """A link reply whose size takes in what follows it."""
    return link[:12] + spice.WORD.pack(len(link) - messages.LINK_HEADER_SIZE + more) + link[16:]


@shares_a_guard
@example(FIRST * 2, padded(loopback.link_reply(), 4 + len(FIRST)))
@given(NOISE, st.just(loopback.link_reply()) | mangled(loopback.link_reply()))
def test_whatever_another_instance_says_none_of_it_is_shown(guard, noise, link):
    with Qemu(noise, hangs_up=True, link=link) as qemu:
        with viewer(guard, channel(qemu.address)) as sock:
            # Kerbside's proxy gets the whole link reply, however long it says that it is.
            size = int.from_bytes((link + bytes(4) + noise)[12:16], "little")
            longer_by = messages.LINK_HEADER_SIZE + size - len(loopback.link_reply())
            assert len(everything(sock)) <= (max(longer_by, 0) if size <= messages.MAX_SIZE else 0)
        assert KEYS not in qemu.heard
    assert (guard.held(), guard.lifecycle.history.find(IS_OPEN)) == ([], [])


@shares_a_guard
@given(NOISE, mangled(moved_to("compute9")[6:]))
def test_noise_after_the_uuid_ends_that_session_and_no_other(guard, noise, move):
    with (
        Qemu(greeting(THEIRS)) as other,
        viewer(guard, channel(other.address, THEIRS)) as neighbour,
    ):
        exactly(neighbour, len(FIRST))
        with (
            Qemu(greeting(MINE) + message(111, move) + noise, hangs_up=True) as qemu,
            viewer(guard, channel(qemu.address)) as sock,
        ):
            assert b"compute9" not in everything(sock)
        assert [session.channel.instance for session in guard.held()] == [THEIRS]


@shares_a_guard
@given(
    st.lists(st.tuples(st.sampled_from([101, 109, 116]), st.integers(0, 60)), max_size=8),
    st.integers(1, 80),
)
def test_however_the_stream_is_cut_only_what_names_a_hypervisor_is_dropped(
    guard, monkeypatch, sent, chunk
):
    def stream(*kinds):
        return b"".join(message(kind, b"t" * size) for kind, size in sent if kind in kinds)

    monkeypatch.setattr(relay, "CHUNK", chunk)
    with (
        Qemu(greeting(MINE) + stream(101, 109, 116), hangs_up=True) as qemu,
        viewer(guard, channel(qemu.address)) as sock,
    ):
        assert everything(sock) == FIRST + stream(109)


@shares_a_guard
@given(mangled(REQUEST))
def test_no_link_of_a_viewers_reaches_qemu_unsteered(guard, link):
    with Qemu(greeting(THEIRS)) as qemu, viewer(guard, channel(qemu.address), link) as sock:
        assert everything(sock) == b""
    for sent in filter(None, qemu.requests):
        id, kind, _, common, _, at = spice.REQUEST.unpack_from(sent, 16)
        (own,) = spice.WORD.unpack_from(sent, 16 + at + 4 * common)
        assert (id, kind, own & 0b1011) == (0, spice.MAIN, messages.NAME_AND_UUID)


PARSERS = [
    messages.steer, messages.connection_id, messages.instance, messages.destination,
    lambda data: messages.link_size(data.ljust(messages.LINK_HEADER_SIZE)),
]  # fmt: skip


@pytest.mark.parametrize("parse", PARSERS)
@given(data=st.binary(max_size=60))
def test_a_parser_gives_a_result_or_says_malformed(parse, data):
    with suppress(Malformed):
        assert parse(data) is not None


PORTS = st.integers(1, 0xFFFE)


@given(st.from_regex(r"[a-z0-9.:-]{1,255}", fullmatch=True), PORTS, PORTS, st.text())
def test_an_address_that_is_written_reads_back(host, port, tls_port, subject):
    address = Address(host, port, tls_port)
    assert messages.destination(messages.switch_to(address, subject)) == address
