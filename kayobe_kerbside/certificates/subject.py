"""A certificate's subject, in the form that SPICE clients compare."""

from collections.abc import Mapping
from typing import NamedTuple

from cryptography import x509
from cryptography.x509 import NameOID


class Attribute(NamedTuple):
    oid: x509.ObjectIdentifier
    longest: int
    ascii_only: bool = False


# What every client understands, in the order that we issue. A client rebuilds the subject
# with OpenSSL, which rejects a value beyond these bounds even if the certificate holds it.
ATTRIBUTES = {
    "DC": Attribute(NameOID.DOMAIN_COMPONENT, 63, ascii_only=True),
    "C": Attribute(NameOID.COUNTRY_NAME, 2, ascii_only=True),
    "ST": Attribute(NameOID.STATE_OR_PROVINCE_NAME, 128),
    "L": Attribute(NameOID.LOCALITY_NAME, 128),
    "O": Attribute(NameOID.ORGANIZATION_NAME, 64),
    "OU": Attribute(NameOID.ORGANIZATIONAL_UNIT_NAME, 64),
    "CN": Attribute(NameOID.COMMON_NAME, 64),
    "emailAddress": Attribute(NameOID.EMAIL_ADDRESS, 128, ascii_only=True),
}
_LABELS = {attribute.oid: label for label, attribute in ATTRIBUTES.items()}


def is_expressible(label: str, value: str) -> bool:
    """Whether a value reaches every client unchanged, through an INI file and a .vv file."""
    attribute = ATTRIBUTES[label]
    return (
        0 < len(value.encode(errors="replace")) <= attribute.longest
        and value.isprintable()
        and value == value.strip()
        # Some clients undo one level of backslashes as they read a .vv file, and some don't.
        and "\\" not in value
        and (value.isascii() or not attribute.ascii_only)
        and (label != "C" or (len(value) == 2 and value.isalpha()))
    )


def build_name(subject: Mapping[str, str]) -> x509.Name:
    return x509.Name(
        x509.NameAttribute(attribute.oid, subject[label])
        for label, attribute in ATTRIBUTES.items()
        if label in subject
    )


def host_subject(name: x509.Name) -> str:
    """Spells Kerbside's proxy_host_subject, or "" where the syntax can't say this subject exactly.

    A subject that is slightly off locks every user out. With none, clients check the host
    name instead, and a certificate is accepted only if it covers that.
    """
    parts = [_part(attribute) for attribute in name]
    one_value_each = len(parts) == len(name.rdns)
    return ",".join(parts) if one_value_each and all(parts) else ""


def _part(attribute: x509.NameAttribute) -> str:  # type: ignore[type-arg]
    label, value = _LABELS.get(attribute.oid), str(attribute.value)
    if label is None or not is_expressible(label, value):
        return ""
    # Libraries disagree on what the bytes of the older string types mean beyond ASCII.
    as_utf8 = build_name({label: value}).public_bytes()
    if not value.isascii() and x509.Name([attribute]).public_bytes() != as_utf8:
        return ""
    return f"{label}={value}".replace(",", r"\,")
