"""TLS handshakes that say why they failed, and certificates as SPICE clients judge them."""

from __future__ import annotations

import re
import socket
import ssl
from typing import Any, TypedDict

from .wire import Deadline, Fault, waiting

# OpenSSL's X509_V_ERR_* numbers. Any other means that the chain isn't trusted.
_VERIFY_FAULTS = {9: "expired", 10: "expired", 62: "wrong-name", 64: "wrong-name"}
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", re.ASCII)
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


def trusting(ca: str, *, system: bool, check_name: bool) -> ssl.SSLContext:
    """Trust the PEM text ``ca``, and the system's CAs too if asked."""
    # Not create_default_context(), which from Python 3.13 refuses CAs that real clients accept.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = check_name
    if system:
        context.load_default_certs()
    if ca:
        try:
            context.load_verify_locations(cadata="\n".join(_PEM.findall(ca)))
        except (ssl.SSLError, ValueError):
            raise Fault("untrusted", "the CA to trust isn't a PEM certificate") from None
    return context


def unverified() -> ssl.SSLContext:
    context = trusting("", system=False, check_name=False)
    context.verify_mode = ssl.CERT_NONE
    return context


def handshake(
    sock: socket.socket, context: ssl.SSLContext, name: str, deadline: Deadline
) -> ssl.SSLSocket:
    """Take over ``sock``. Faults: untrusted, expired, wrong-name, not-tls, closed, timeout."""
    with waiting(sock, deadline, "the TLS handshake"):
        try:
            return context.wrap_socket(sock, server_hostname=name)
        except ssl.SSLCertVerificationError as error:
            code = _VERIFY_FAULTS.get(error.verify_code, "untrusted")
            raise Fault(code, error.verify_message) from None
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
            raise Fault("closed", "the connection closed before the TLS handshake") from None
        except ssl.SSLError as error:
            raise Fault("not-tls", f"the TLS handshake failed: {error.reason}") from None
        except (ValueError, TypeError):
            raise Fault("wrong-name", f"no certificate can name {name}") from None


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
