"""The DNS names and IP addresses that a certificate covers."""

import re
from contextlib import suppress
from ipaddress import ip_address

from cryptography import x509

from kayobe_kerbside.certificates.pem import extension

_DNS_NAME = re.compile(r"(\*\.)?([a-z0-9_][a-z0-9_-]*\.)*(?!\d+$)[a-z0-9_][a-z0-9_-]*")


def normalise(name: str) -> str:
    """A name as certificates spell it. Raises ValueError for what is no name or address."""
    name = name.strip()
    with suppress(ValueError):
        return str(ip_address(name.removeprefix("[").removesuffix("]")))
    spelt = name.removesuffix(".").encode("idna").decode().lower()
    if not _DNS_NAME.fullmatch(spelt):
        raise ValueError(name)
    return spelt


def general_name(name: str) -> x509.IPAddress | x509.DNSName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def covered(certificate: x509.Certificate) -> list[x509.IPAddress | x509.DNSName]:
    """The alternative names. As in SPICE clients, the CN counts only where there are none."""
    listed = extension(certificate, x509.SubjectAlternativeName) or ()
    common = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return [name for name in listed if isinstance(name, x509.IPAddress | x509.DNSName)] or [
        x509.DNSName(str(name.value)) for name in common if name.value.isascii()
    ]


def covers(certificate: x509.Certificate, name: str) -> bool:
    wanted, offered = general_name(name), covered(certificate)
    if isinstance(wanted, x509.IPAddress):
        return wanted in offered
    # What every client agrees on: a wildcard is one whole label, with two or more after it.
    parent = name.partition(".")[2]
    matches = {name, f"*.{parent}"} if "." in parent else {name}
    return any(str(each.value).lower() in matches for each in offered)
