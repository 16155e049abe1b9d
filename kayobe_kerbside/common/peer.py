"""A peer's certificate, as SPICE clients judge it."""

from __future__ import annotations

import re
import socket
import ssl
from typing import Any, NamedTuple, TypedDict

from . import tls
from .sockets import Deadline, Fault

_SHORT_NAMES = {
    "countryName": "C",
    "stateOrProvinceName": "ST",
    "localityName": "L",
    "organizationName": "O",
    "organizationalUnitName": "OU",
    "commonName": "CN",
    "domainComponent": "DC",
}


class Certificate(TypedDict):
    subject: str
    names: list[str]
    not_after: int


class Expected(NamedTuple):
    """What a console file tells a viewer to demand. A subject takes the place of the name."""

    host: str
    ca: str
    subject: str

    def handshake(self, plain: socket.socket, deadline: Deadline) -> ssl.SSLSocket:
        context = tls.trusting(self.ca, system=not self.ca, check_name=not self.subject)
        return tls.handshake(plain, context, self.host, deadline)

    def check_subject(self, sock: ssl.SSLSocket) -> None:
        found = certificate(sock)["subject"]
        if self.subject and not same_subject(self.subject, found):
            raise Fault("wrong-subject", f"the subject is {found}, not {self.subject}")


def certificate(sock: ssl.SSLSocket) -> Certificate:
    """Describe a verified peer, with its subject spelt as ``host-subject`` wants it."""
    peer: Any = sock.getpeercert()
    attributes = (
        _SHORT_NAMES.get(key, key) + "=" + re.sub(r"[\\,]", r"\\\g<0>", value)
        for part in peer["subject"]
        for key, value in part
    )
    return Certificate(
        subject=",".join(attributes),
        names=[
            name for kind, name in peer.get("subjectAltName", ()) if kind in ("DNS", "IP Address")
        ],
        not_after=int(ssl.cert_time_to_seconds(peer["notAfter"])),
    )


def same_subject(one: str, other: str) -> bool:
    """Compare as OpenSSL does for SPICE clients: order counts, case and spacing don't."""
    return _attributes(one) == _attributes(other)


def _attributes(subject: str) -> list[tuple[str, list[str]]]:
    pairs = (part.partition("=") for part in re.findall(r"(?:\\.|[^,])+", subject))
    return [
        (_SHORT_NAMES.get(key.strip(), key.strip()), value.lower().split())
        for key, _, value in pairs
    ]
