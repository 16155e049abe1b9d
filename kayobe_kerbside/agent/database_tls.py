"""Whether a node would trust a database's certificate. It sends no login."""

from __future__ import annotations

import struct
from contextlib import suppress

from ..common import tls
from ..common.sockets import Deadline, Fault, dial, receive, resolve, send

_SECONDS = 5
_PROTOCOL_41, _SSL = 1 << 9, 1 << 11
# The size and number of the packet, the flags, the largest packet, and the character set.
_SSL_REQUEST = struct.pack("<HxBIIB23x", 32, 1, _PROTOCOL_41 | _SSL, 1 << 24, 45)


def distrust(host: str, port: int, ca: str) -> str:
    """Why it wouldn't, or nothing. A database that doesn't answer shows nothing."""
    deadline, what = Deadline(_SECONDS), "the database's greeting"
    with suppress(Fault, struct.error), dial(resolve(host, deadline), port, deadline) as sock:
        size = int.from_bytes(receive(sock, 4, deadline, what)[:3], "little")
        version, _, rest = receive(sock, size, deadline, what).partition(b"\0")
        if not version.startswith(b"\x0a"):  # It is an error in place of the greeting.
            return ""
        if not struct.unpack_from("<13xH", rest)[0] & _SSL:
            return "it offers no TLS"
        send(sock, _SSL_REQUEST, deadline, what)
        try:
            tls.handshake(
                sock, tls.trusting(ca, system=True, check_name=True), host, deadline
            ).close()
        except Fault as fault:
            return "" if fault.code in ("closed", "timeout") else fault.detail
    return ""
