"""TLS handshakes that say why they failed."""

from __future__ import annotations

import re
import socket
import ssl

from .sockets import Code, Deadline, Fault, waiting

# OpenSSL's X509_V_ERR_* numbers. Any other means that the chain isn't trusted.
_VERIFY_FAULTS: dict[int, Code] = {9: "expired", 10: "expired", 62: "wrong-name", 64: "wrong-name"}
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", re.ASCII)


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
