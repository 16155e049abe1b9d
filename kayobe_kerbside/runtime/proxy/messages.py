"""The few SPICE messages that the relay reads or writes. Anything amiss is ``Malformed``."""

import struct
from collections.abc import Callable, Container
from typing import NamedTuple
from uuid import UUID

from ...common import spice

LINK_HEADER_SIZE = len(spice.MAGIC) + spice.HEADER.size
TICKET_SIZE = 128
# The most that is ever held of a link, or of a message that the relay reads.
MAX_SIZE = 4096
# The longest that QEMU sends on a main channel is its test of the bandwidth, of 250 KB.
_LONGEST = 1024 * 1024

PING, PONG, CHANNELS_LIST, ATTACH_CHANNELS = 4, 3, 104, 104
MIGRATE_BEGIN, SWITCH_HOST, NAME, INSTANCE, MIGRATE_BEGIN_SEAMLESS = 101, 111, 113, 114, 116
NAME_A_HYPERVISOR = frozenset({MIGRATE_BEGIN, SWITCH_HOST, MIGRATE_BEGIN_SEAMLESS})
SEMI_SEAMLESS, NAME_AND_UUID, SEAMLESS = 1 << 0, 1 << 1, 1 << 3

EVERY_KIND, UNREAD = range(2**16), -1
CHANNEL_NAMES = {
    1: "main", 2: "display", 3: "inputs", 4: "cursor", 5: "playback", 6: "record", 8: "smartcard",
    9: "usbredir", 10: "port", 11: "webdav",
}  # fmt: skip

_SWITCH = struct.Struct("<HHIIII")  # two ports, then a size and an offset for each of two strings
_NO_PORT = 0xFFFF


class Malformed(Exception):
    """The session can't go on."""


class Address(NamedTuple):
    """A SPICE server. A port that it doesn't have is 0."""

    host: str
    port: int
    tls_port: int

    def __str__(self) -> str:
        return f"{self.host} port {self.port or self.tls_port}"


class LinkRequest(NamedTuple):
    """A viewer's link, as the hypervisor is to get it."""

    message: bytes
    capabilities: int
    wants_identity: bool  # The viewer itself asked for the guest's name and UUID.


def link_size(header: bytes) -> int:
    if not header.startswith(spice.MAGIC):
        raise Malformed("it doesn't speak SPICE")
    return checked_size(spice.HEADER.unpack_from(header, len(spice.MAGIC))[2])


def checked_size(size: int) -> int:
    if size > MAX_SIZE:
        raise Malformed(f"a message of {size} bytes is too long for its kind")
    return size


def steer(body: bytes) -> LinkRequest:
    """Asks for the guest's UUID, and declines seamless migration.

    A seamless one has the viewer dial the other hypervisor. Without it QEMU only names that
    hypervisor when the guest has arrived, in a message that the relay can rewrite.
    """
    try:
        connection_id, channel, _, common_words, own_words, at = spice.REQUEST.unpack_from(body)
        words = struct.unpack_from(f"<{checked_size(common_words + own_words)}I", body, at)
    except struct.error:
        raise Malformed("the link is cut short") from None
    if connection_id or channel != spice.MAIN:
        raise Malformed("the link is not for a new main channel")
    common, (first, *rest) = words[:common_words], words[common_words:] or (0,)
    own = [first & ~(SEMI_SEAMLESS | SEAMLESS) | NAME_AND_UUID, *rest]
    message = spice.request(spice.MAIN, 0, common, own)
    return LinkRequest(message, common[0] if common else 0, bool(first & NAME_AND_UUID))


def capabilities(body: bytes) -> int:
    """Those of any channel's that a link asks for."""
    try:
        *_, common_words, _, at = spice.REQUEST.unpack_from(body)
        return int(spice.WORD.unpack_from(body, at)[0]) if common_words else 0
    except struct.error:
        raise Malformed("the link is cut short") from None


def connection_id(body: bytes) -> int:
    """Reads from the main channel's first message what the viewer quotes to open each other one."""
    if len(body) < spice.WORD.size:
        raise Malformed("the first message is cut short")
    return int(spice.WORD.unpack_from(body)[0])


def instance(body: bytes) -> str:
    try:
        return str(UUID(bytes=body))
    except ValueError:
        raise Malformed(f"a UUID of {len(body)} bytes") from None


class Splitter:
    """Cuts one direction of a channel into whole messages."""

    def __init__(
        self,
        header: struct.Struct,
        watched: Container[int] = EVERY_KIND,
        lets_by: Callable[[int, int], bool] = lambda _kind, _size: False,
    ) -> None:
        """``lets_by`` may leave a watched one unread, while no earlier one waits to be read."""
        self._header, self._watched, self._lets_by, self._rest = header, watched, lets_by, b""

    def split(self, data: bytes) -> list[tuple[int, bytes]]:
        """Gives each watched one's kind and body. Each run of others comes whole, as ``UNREAD``."""
        data, watched = self._rest + data, self._watched
        found: list[tuple[int, bytes]] = []
        unpack, header_size, available = self._header.unpack_from, self._header.size, len(data)
        run = at = 0
        while (body := at + header_size) <= available:
            kind, size = unpack(data, at)
            if size > _LONGEST:
                raise Malformed(f"a message of {size} bytes is too long for its channel")
            if body + size > available:
                break
            if kind in watched and (found or not self._lets_by(kind, size)):
                found += [(UNREAD, data[run:at])] * (run < at) + [(kind, data[body : body + size])]
                run = body + size
            at = body + size
        self._rest = data[at:]
        return found + [(UNREAD, data[run:at])] * (run < at)


def only_channels(body: bytes, admits: Callable[[str], bool]) -> bytes:
    """Leaves out of QEMU's list of channels those that the viewer would be refused."""
    pairs = (body[at : at + 2] for at in range(spice.WORD.size, len(body) - 1, 2))
    kept = [pair for pair in pairs if admits(CHANNEL_NAMES.get(pair[0], ""))]
    return spice.WORD.pack(len(kept)) + b"".join(kept)


def destination(body: bytes) -> Address:
    """Where a guest has migrated to."""
    try:
        port, tls_port, size, at, _, _ = _SWITCH.unpack_from(body)
        host = body[at : at + size].removesuffix(b"\0").decode("ascii")
    except (struct.error, UnicodeDecodeError):
        raise Malformed("the guest's new address can't be read") from None
    ports = [0 if each == _NO_PORT else each for each in (port, tls_port)]
    if not (0 < len(host) < 256 and host.isprintable() and any(ports)):
        raise Malformed("the guest's new address has no host, or no port")
    return Address(host, *ports)


def switch_to(address: Address, subject: str) -> bytes:
    """The body that makes a viewer drop every channel, and log in there with the same password."""
    host = address.host.encode() + b"\0"
    name = subject.encode() + b"\0" if subject else b""
    strings = len(host), _SWITCH.size, len(name), _SWITCH.size + len(host) if name else 0
    return _SWITCH.pack(address.port, address.tls_port, *strings) + host + name
