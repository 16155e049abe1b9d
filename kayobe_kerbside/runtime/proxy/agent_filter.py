"""Holds a main channel to a profile. The clipboard and dropped files travel there.

They are messages between the viewer and the guest's agent, which SPICE cuts into chunks. Only the
first chunk has a header, and it alone decides. What spice-server would take for a broken stream
ends the session here too, so neither side can be made to see another message than we saw.

Each chunk costs its sender a token, so one that goes no further is paid back.
"""

import struct
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...common.profile import OTHER_IN, OTHER_OUT, Profile
from ...common.spice import WORD
from . import messages
from .messages import Malformed

CHUNK_SIZE = 2048
HEADER = struct.Struct("<IIQI")  # protocol, kind, a field for the agent's own use, size
_PROTOCOL = 1

# The main channel's messages.
FROM_VIEWER, TOKENS_FROM_VIEWER = 107, 108
AGENT_GONE, FROM_GUEST, TOKENS_FROM_GUEST = 108, 109, 110
WATCHED = frozenset({messages.CHANNELS_LIST, AGENT_GONE, FROM_GUEST})
# All that a viewer sends, apart from what goes with a seamless migration.
_KNOWN_OF_A_VIEWER = frozenset({1, 2, 3, 6, *range(101, 110), 112})

# The agent's.
MOUSE, MONITORS, REPLY, CLIPBOARD, DISPLAY, CAPABILITIES, GRAB, REQUEST, RELEASE = range(1, 10)
FILE_START, FILE_STATUS, FILE_DATA, MAX_CLIPBOARD, VOLUME = 10, 11, 12, 14, 15
_FREE = ""
# For each, the switch that governs it.
_INWARDS = {
    **dict.fromkeys((MOUSE, MONITORS, REPLY, DISPLAY, CAPABILITIES, MAX_CLIPBOARD, VOLUME), _FREE),
    **dict.fromkeys((CLIPBOARD, GRAB, RELEASE), "clipboard_in"),
    **dict.fromkeys((FILE_START, FILE_STATUS, FILE_DATA), "files"),
    REQUEST: "clipboard_out",
}
_OUTWARDS = {
    **dict.fromkeys((REPLY, CAPABILITIES, REQUEST, VOLUME), _FREE),
    **dict.fromkeys((CLIPBOARD, GRAB, RELEASE), "clipboard_out"),
    FILE_STATUS: "files",
}
_MAY_BE_LONG = (CLIPBOARD, FILE_START, FILE_DATA)
_TRANSFERS = (CLIPBOARD, FILE_START)

_GRAB_SERIAL = 1 << 17
_NO_CONTENT, _FILES_DISABLED, _ONE_TOKEN = WORD.pack(0), WORD.pack(7), WORD.pack(1)
_MOST_ANSWERS = 64

Send = Callable[[int, bytes], None]


def message(kind: int, body: bytes) -> bytes:
    return HEADER.pack(_PROTOCOL, kind, 0, len(body)) + body


@dataclass
class _Way:
    """One direction, and the message that is under way in it."""

    switches: Mapping[int, str]
    other: str  # What the rest is counted as.
    send: Callable[[bytes], None]
    pay_back: Callable[[], None]
    kind: int = 0
    left: int = 0
    passes: bool = False
    is_allowed: bool = False  # One that is, and doesn't pass as it comes, is rewritten.
    start: bytes = b""  # Of one that doesn't pass.

    def begin(self, chunk: bytes) -> str:
        """Reads a header, and gives the switch for that message."""
        if len(chunk) < HEADER.size:
            raise Malformed("the header of an agent's message is cut short")
        protocol, self.kind, _, size = HEADER.unpack_from(chunk)
        if protocol != _PROTOCOL:
            raise Malformed(f"an agent's message has the protocol {protocol}")
        self.left, self.start = HEADER.size + size, b""
        fits = self.left <= CHUNK_SIZE or self.kind in _MAY_BE_LONG
        return self.switches.get(self.kind, self.other) if fits else self.other


class AgentFilter:
    def __init__(
        self, profile: Profile, to_guest: Send, to_viewer: Send, count: Callable[[str, bool], None]
    ) -> None:
        """Calls ``count`` with a switch's name, and with whether something was allowed."""
        self._profile, self._count = profile, count
        self._to_guest, self._to_viewer = to_guest, to_viewer
        self._inwards = _Way(
            _INWARDS,
            OTHER_IN,
            lambda chunk: to_guest(FROM_VIEWER, chunk),
            lambda: to_viewer(TOKENS_FROM_GUEST, _ONE_TOKEN),
        )
        self._outwards = _Way(
            _OUTWARDS,
            OTHER_OUT,
            lambda chunk: to_viewer(FROM_GUEST, chunk),
            lambda: to_guest(TOKENS_FROM_VIEWER, _ONE_TOKEN),
        )
        self._for_viewer: deque[bytes] = deque(maxlen=_MOST_ANSWERS)
        self._for_guest: deque[bytes] = deque(maxlen=_MOST_ANSWERS)

    def from_viewer(self, kind: int, body: bytes) -> None:
        if kind == FROM_VIEWER:
            self._carry(self._inwards, body)
        elif kind in _KNOWN_OF_A_VIEWER or self._profile.allows(OTHER_IN):
            self._to_guest(kind, body)
        else:
            self._count(OTHER_IN, False)

    def from_guest(self, kind: int, body: bytes) -> None:
        if kind == FROM_GUEST:
            return self._carry(self._outwards, body)
        if kind == AGENT_GONE:  # The rest of its last message will never come.
            self._outwards.left = 0
            self._for_viewer.clear()
        elif kind == messages.CHANNELS_LIST:
            body = messages.only_channels(body, self._profile.admits)
        return self._to_viewer(kind, body)

    def lets_by(self, kind: int, size: int) -> bool:
        """Counts off a chunk in the middle of what the guest may send, which needn't be read."""
        way = self._outwards
        is_middle = kind == FROM_GUEST and way.passes and size < way.left and size <= CHUNK_SIZE
        if is_middle:
            way.left -= size
        return is_middle

    def _carry(self, way: _Way, chunk: bytes) -> None:
        if not way.left:
            self._judge(way, way.begin(chunk))
        if len(chunk) > min(way.left, CHUNK_SIZE):
            raise Malformed("a chunk is longer than its agent's message, or than any may be")
        way.left -= len(chunk)
        if way.passes:
            way.send(chunk)
        else:
            way.start += chunk[: CHUNK_SIZE - len(way.start)]
            # What takes its place goes on the token of its last chunk.
            instead = b"" if way.left else self._instead(way, way.start[HEADER.size :])
            way.send(instead) if instead else way.pay_back()
        outwards = self._outwards
        while self._for_viewer and not (outwards.left and outwards.passes):
            outwards.send(self._for_viewer.popleft())

    def _judge(self, way: _Way, switch: str) -> None:
        profile = self._profile
        way.is_allowed = switch == _FREE or profile.allows(switch)
        if way.kind in _TRANSFERS if way.is_allowed else way.kind != RELEASE:
            self._count(switch, way.is_allowed)
        is_one_way = not (profile.clipboard_in and profile.clipboard_out)
        is_read = is_one_way and switch == _FREE and way.kind in (CAPABILITIES, REQUEST)
        way.passes = way.is_allowed and not is_read

    def _instead(self, way: _Way, body: bytes) -> bytes:
        """Gives what is to go on in place of a whole message. It keeps either side from waiting."""
        if way.is_allowed and way.kind == CAPABILITIES:
            return message(CAPABILITIES, _without_serials(body))
        if way.is_allowed:  # The guest's request. We have no token with which to answer it now.
            self._for_guest.append(_empty_answer(body))
            return message(REQUEST, body)
        if way is self._inwards and way.kind == CLIPBOARD and self._for_guest:
            return self._for_guest.popleft()
        if way is self._inwards and way.kind == REQUEST:
            self._for_viewer.append(_empty_answer(body))
        if way is self._inwards and way.kind == FILE_START:
            self._for_viewer.append(message(FILE_STATUS, body[: WORD.size] + _FILES_DISABLED))
        return b""


def _without_serials(body: bytes) -> bytes:
    """Turns off the numbering of grabs, which one that is dropped would put out of step."""
    if len(body) < 2 * WORD.size:
        return body
    (first,) = WORD.unpack_from(body, WORD.size)
    return body[: WORD.size] + WORD.pack(first & ~_GRAB_SERIAL) + body[2 * WORD.size :]


def _empty_answer(request: bytes) -> bytes:
    """A request names its selection first, if both sides know of several, and then a format."""
    selection = request[: WORD.size] if len(request) > WORD.size else b""
    return message(CLIPBOARD, selection + _NO_CONTENT)
