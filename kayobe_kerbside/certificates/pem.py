"""Certificates and keys, out of PEM files as CAs hand them out, and back into clean PEM."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from kayobe_kerbside.certificates.files import where
from kayobe_kerbside.problems import Problem, Refused

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey
E = TypeVar("E", bound=x509.ExtensionType)

_UNREADABLE = (
    KeyError,
    TypeError,
    ValueError,
    UnsupportedAlgorithm,
    x509.DuplicateExtension,
    x509.InvalidVersion,
    x509.UnsupportedGeneralNameType,
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")
_PRIVATE_KEY = re.compile(r"-----BEGIN ([A-Z ]*PRIVATE KEY)-----.*?-----END \1-----", re.DOTALL)


def read_certificates(files: Mapping[str, str], name: str) -> list[x509.Certificate]:
    """Skips what can't be read: one oddity among a bundle's unrelated CAs does no harm."""
    parsed = map(_parse, _CERTIFICATE.findall(files[name]))
    if certificates := list(dict.fromkeys(filter(None, parsed))):
        return certificates
    what = "the file holds no PEM certificate, or a damaged one"
    fix = "supply whole blocks, each from '-----BEGIN CERTIFICATE-----' to its END line"
    raise Refused(Problem(what, where(name), fix))


def _parse(block: str) -> x509.Certificate | None:
    try:
        found = x509.load_pem_x509_certificate(block.encode())
        # cryptography parses these on first use, and would raise in the middle of a check.
        _ = found.subject, found.issuer, found.extensions
        _ = found.signature_hash_algorithm, found.public_key()
    except _UNREADABLE:
        return None
    return found


def read_key(files: Mapping[str, str], name: str) -> Key:
    # Cut out first: whether other blocks may stand before a key varies with the library's version.
    block = _PRIVATE_KEY.search(files[name])
    try:
        key = serialization.load_pem_private_key(block[0].encode() if block else b"", None)
    except TypeError:
        what = "the key is encrypted with a passphrase"
        fix = "remove the passphrase with 'openssl pkey', and encrypt the file with Ansible Vault"
    except (ValueError, UnsupportedAlgorithm):
        what = "the file holds no PEM private key, or a damaged one"
        fix = "supply the whole block, from its BEGIN line to its END line"
    else:
        if isinstance(key, Key) and _is_servable(key):
            return key
        what = "Kerbside's proxy can't use a key of this type or size"
        fix = "get a certificate for an RSA key of 2048 to 4096 bits, or a P-256 or P-384 key"
    raise Refused(Problem(what, where(name), fix))


def _is_servable(key: Key) -> bool:
    if isinstance(key, rsa.RSAPrivateKey):
        return 2048 <= key.key_size <= 4096
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return isinstance(key.curve, ec.SECP256R1 | ec.SECP384R1)
    return True


def certificates_text(certificates: Iterable[x509.Certificate]) -> str:
    return "".join(each.public_bytes(serialization.Encoding.PEM).decode() for each in certificates)


def key_text(key: Key) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def extension(certificate: x509.Certificate, kind: type[E]) -> E | None:
    return next((e.value for e in certificate.extensions if isinstance(e.value, kind)), None)


def is_for(certificate: x509.Certificate, key: Key) -> bool:
    return certificate.public_key() == key.public_key()
