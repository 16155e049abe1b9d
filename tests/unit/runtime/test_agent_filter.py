"""What passes between a viewer and a guest's agent, whatever either of them sends."""

import struct
import tracemalloc
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kayobe_kerbside.common import spice
from kayobe_kerbside.common.profile import Profile
from kayobe_kerbside.runtime.proxy import messages
from kayobe_kerbside.runtime.proxy.agent_filter import AgentFilter
from kayobe_kerbside.runtime.proxy.messages import Malformed, Splitter
from tests.support.qemu import message as framed

CLIPBOARD, CAPABILITIES, GRAB, REQUEST, RELEASE, START, STATUS, DATA = 4, 6, 7, 8, 9, 10, 11, 12
SECRET = b"\xfe" * 9  # No header holds it, and no answer is as long.
PROFILES = st.builds(
    Profile,
    st.just("p"),
    clipboard_in=st.booleans(),
    clipboard_out=st.booleans(),
    files=st.booleans(),
)


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


def whole(kind, body):
    return struct.pack("<IIQI", 1, kind, 0, len(body)) + body


def chunks(kind, body, first=2048, rest=2048):
    data = whole(kind, body)
    return [data[:first], *(data[at : at + rest] for at in range(first, len(data), rest))]


def read(pieces):
    """As the receiver joins them: the last may be unfinished."""
    data, found = b"".join(pieces), []
    while data:
        protocol, kind, _, size = struct.unpack_from("<IIQI", data)
        assert protocol == 1
        found.append((kind, data[20 : 20 + size]))
        data = data[20 + size :]
    return found


class Ends:
    def __init__(self, profile):
        self.guest, self.viewer, self.counts = [], [], Counter()
        self.filter = AgentFilter(
            profile,
            lambda *sent: self.guest.append(sent),
            lambda *sent: self.viewer.append(sent),
            lambda *counted: self.counts.update([counted]),
        )

    def send_in(self, *pieces):
        for piece in pieces:
            self.filter.from_viewer(107, piece)

    def send_out(self, *pieces):
        for piece in pieces:
            self.filter.from_guest(109, piece)

    @property
    def came_in(self):
        return read(body for kind, body in self.guest if kind == 107)

    @property
    def came_out(self):
        return read(body for kind, body in self.viewer if kind == 109)


KINDS = st.sampled_from(
    [CLIPBOARD, GRAB, REQUEST, START, STATUS, DATA, CAPABILITIES]
) | st.integers(0, 20)
BODIES = st.builds(lambda times: SECRET * times, st.sampled_from([0, 2, 3, 225, 226, 700]))
MESSAGES = st.lists(
    st.tuples(KINDS, BODIES, st.sampled_from([20, 21, 24, 2048]), st.sampled_from([7, 20, 2048])),
    max_size=5,
)


@given(PROFILES, MESSAGES, MESSAGES, st.randoms(use_true_random=False))
def test_only_what_is_allowed_arrives_whole_and_no_token_is_lost(
    profile, inwards, outwards, random
):
    ends = Ends(profile)
    ways = [
        (send, [piece for each in sent for piece in chunks(*each)])
        for send, sent in ((ends.send_in, inwards), (ends.send_out, outwards))
    ]
    spent = len(ways[0][1])
    while busy := [way for way in ways if way[1]]:
        send, pieces = random.choice(busy)
        send(pieces.pop(0))

    def content(found, *kinds):
        return [(kind, body) for kind, body, *_ in found if kind in kinds and SECRET in body]

    assert content(ends.came_in, CLIPBOARD) == content(inwards, CLIPBOARD) * profile.clipboard_in
    assert content(ends.came_in, START, DATA) == content(inwards, START, DATA) * profile.files
    assert content(ends.came_out, CLIPBOARD) == content(outwards, CLIPBOARD) * profile.clipboard_out
    if profile.is_restricted:
        assert not content(ends.came_out, 0, 1, 2, 5, START, DATA, 13, 14, *range(16, 21))
        assert not content(ends.came_in, 0, 13, *range(16, 21))
        assert all(len(body) <= 2028 for kind, body in ends.came_out if kind != CLIPBOARD)
    else:
        assert ends.came_in == [each[:2] for each in inwards]
        assert ends.came_out == [each[:2] for each in outwards]
    passed = sum(kind == 107 for kind, _ in ends.guest)
    assert passed + ends.viewer.count((110, words(1))) == spent


HEADERS = st.builds(
    lambda kind, size: struct.pack("<IIQI", 1, kind, 0, size), KINDS, st.integers(0, 60)
)
NOISE = st.lists(HEADERS | st.just(SECRET) | st.binary(max_size=8), max_size=4).map(b"".join)


@given(
    PROFILES, st.lists(st.tuples(st.booleans(), st.sampled_from([104, 107, 108, 109, 5]), NOISE))
)
def test_no_stream_makes_a_receiver_see_a_forbidden_message(profile, stream):
    ends, came_out = Ends(profile), []
    with suppress(Malformed):
        for is_inwards, kind, body in stream:
            if (is_inwards, kind) == (False, 108):  # The viewer then forgets what it had begun.
                came_out += ends.came_out
                ends.viewer.clear()
            (ends.filter.from_viewer if is_inwards else ends.filter.from_guest)(kind, body)
    pasted_out = [body for kind, body in came_out + ends.came_out if kind == CLIPBOARD]
    assert profile.clipboard_out or all(
        len(body) <= 8 and body[-4:] == bytes(4) for body in pasted_out
    )
    assert profile.clipboard_in or all(
        len(body) <= 8 for kind, body in ends.came_in if kind == CLIPBOARD
    )
    assert profile.files or not {START, DATA} & {kind for kind, _ in ends.came_in}
    assert not profile.is_restricted or 5 not in [kind for kind, _ in ends.guest]


@pytest.mark.parametrize(
    "pieces",
    [
        [whole(CLIPBOARD, SECRET)[:19]],
        [whole(3, b"") + whole(CLIPBOARD, SECRET)],
        [whole(CLIPBOARD, bytes(3000))],
        [b"\2" + whole(CLIPBOARD, SECRET)[1:]],
        [whole(3, bytes(8))[:24], bytes(4) + whole(CLIPBOARD, SECRET)],
    ],
    ids=["split header", "two in one", "long chunk", "protocol", "overrun"],
)
def test_what_spice_server_would_refuse_ends_the_session(pieces):
    with pytest.raises(Malformed):
        Ends(Profile("p", clipboard_in=False)).send_in(*pieces)


@pytest.mark.parametrize("selection", [b"", words(1)])
def test_a_request_that_is_refused_is_answered_with_nothing(selection):
    ends = Ends(Profile("p", clipboard_in=False, clipboard_out=False))
    ends.send_in(*chunks(REQUEST, selection + words(1)))
    ends.send_out(*chunks(REQUEST, selection + words(1)))
    ends.send_in(*chunks(CLIPBOARD, selection + words(1) + SECRET * 900))
    nothing = CLIPBOARD, selection + words(0)
    assert (ends.came_out, ends.came_in) == ([nothing, (REQUEST, selection + words(1))], [nothing])
    assert ends.counts == {("clipboard_out", False): 1, ("clipboard_in", False): 1}


def test_a_file_is_told_that_it_is_disabled_but_not_in_the_middle_of_a_clipboard():
    ends, (first, *rest) = Ends(Profile("p", files=False)), chunks(CLIPBOARD, SECRET * 900)
    ends.send_out(first)
    ends.send_in(*chunks(START, words(42) + b"name=plan"))
    ends.send_out(*rest)
    assert ends.came_out == [(CLIPBOARD, SECRET * 900), (STATUS, words(42, 7))]
    assert ends.counts == {("clipboard_out", True): 1, ("files", False): 1}


@pytest.mark.parametrize(("rules", "kept"), [({"clipboard_in": False}, 0), ({"files": False}, 1)])
def test_grabs_lose_their_serials_where_some_are_dropped(rules, kept):
    ends, sent = Ends(Profile("p", **rules)), chunks(CAPABILITIES, words(1, 1 << 17 | 96, 5), 20, 1)
    ends.send_in(*sent)
    ends.send_out(*sent)
    assert ends.came_in == ends.came_out == [(CAPABILITIES, words(1, kept << 17 | 96, 5))]


@pytest.mark.parametrize(
    ("rules", "listed"),
    [
        ({}, [2, 3, 4, 5, 6, 8, 9, 10, 11, 77]),
        ({"max_hours": 1}, [2, 3, 4, 5, 6, 8, 9]),
        ({"usb": False, "microphone": False}, [2, 3, 4, 5, 8]),
        ({"smartcard": False}, [2, 3, 4, 5, 6, 9]),
    ],
)
def test_a_viewer_hears_only_of_the_channels_that_it_may_open(rules, listed):
    def listing(kinds):
        return words(len(kinds)) + b"".join(bytes([kind, 0]) for kind in kinds)

    ends = Ends(Profile("p", **rules))
    ends.filter.from_guest(messages.CHANNELS_LIST, listing([2, 3, 4, 5, 6, 8, 9, 10, 11, 77]))
    assert ends.viewer == [(104, listing(listed))]


def test_an_endless_message_and_endless_requests_take_little_memory():
    ours = AgentFilter(Profile("p", clipboard_in=False, files=False), *[lambda *_: None] * 3)
    ours.from_guest(109, chunks(CLIPBOARD, bytes(9000))[0])  # No answer can go while this is open.
    tracemalloc.start()
    for _ in range(5000):
        ours.from_viewer(107, whole(START, words(1)))
    ours.from_viewer(107, struct.pack("<IIQI", 1, CLIPBOARD, 0, 2**32 - 1))
    for _ in range(5000):
        ours.from_viewer(107, bytes(2048))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


@given(st.lists(st.tuples(st.sampled_from([1, 2]), st.binary(max_size=9))), st.integers(1, 40))
def test_however_a_channel_is_cut_its_messages_are_the_same(sent, size):
    data, splitter = (
        b"".join(framed(*each) for each in sent),
        Splitter(spice.message_header(8), {1}),
    )
    found = [
        each for at in range(0, len(data), size) for each in splitter.split(data[at : at + size])
    ]
    assert [each for each in found if each[0] == 1] == [each for each in sent if each[0] == 1]
    assert b"".join(framed(*each) if each[0] == 1 else each[1] for each in found) == data


@given(
    PROFILES,
    st.lists(st.tuples(st.sampled_from([CLIPBOARD, DATA, GRAB]), st.integers(0, 9000)), max_size=4),
    st.sampled_from([700, 2048, 2049]),
    st.integers(500, 5000),
)
def test_leaving_chunks_unread_changes_nothing_that_arrives(profile, sent, rest, size):
    def arrives(is_quick):
        ends, found = Ends(profile), b""
        quick = {"lets_by": ends.filter.lets_by} if is_quick else {}
        splitter = Splitter(spice.message_header(8), {109}, **quick)
        with suppress(Malformed):
            for at in range(0, len(data), size):
                for kind, body in splitter.split(data[at : at + size]):
                    if kind == messages.UNREAD:
                        found += body
                    else:
                        ends.send_out(body)
                    while ends.viewer:
                        found += framed(*ends.viewer.pop(0))
        return found, ends.guest, ends.counts

    pieces = (each for kind, length in sent for each in chunks(kind, bytes(length), rest=rest))
    data = b"".join(framed(109, piece) for piece in pieces)
    assert arrives(is_quick=True) == arrives(is_quick=False)
