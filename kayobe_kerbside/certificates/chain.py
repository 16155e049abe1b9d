"""The way from a certificate to its root, judged as a SPICE client's OpenSSL judges it.

cryptography's own verifier holds certificates to the public web's rules, which private CAs that
work with every SPICE client often break, and it doesn't say which certificate is at fault.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes

from kayobe_kerbside.certificates.pem import extension

Chain = tuple[x509.Certificate, ...]


def signed(issuer: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def is_root(certificate: x509.Certificate) -> bool:
    return _is_issuer(certificate, certificate)


def _is_issuer(issuer: x509.Certificate, certificate: x509.Certificate) -> bool:
    # cryptography won't verify SHA-1. It is harmless on a root, and `flaws` refuses it elsewhere.
    if _is_weakly_signed(certificate):
        return issuer.subject == certificate.issuer
    return signed(issuer, certificate)


def chains(start: Chain, pool: Sequence[x509.Certificate]) -> Iterator[Chain]:
    """Finds every way up from `start`, each to a root or to where an issuer is missing."""
    top = start[-1]
    issuers = [] if is_root(top) else [c for c in pool if c not in start and _is_issuer(c, top)]
    if not issuers:
        yield start
    for issuer in issuers:
        yield from chains((*start, issuer), pool)


def flaws(chain: Chain, depth: int, now: datetime) -> Iterator[str]:
    """Why a client would reject the certificate at this depth of the chain. The leaf's is 0."""
    certificate = chain[depth]
    if now > certificate.not_valid_after_utc:
        yield f"expired on {certificate.not_valid_after_utc:%Y-%m-%d %H:%M} UTC"
    if now < certificate.not_valid_before_utc:
        yield f"is not valid until {certificate.not_valid_before_utc:%Y-%m-%d %H:%M} UTC"
    if _is_weakly_signed(certificate) and not is_root(certificate):
        yield "is signed with SHA-1 or MD5, which clients reject"
    purposes = extension(certificate, x509.ExtendedKeyUsage)
    if purposes is not None and x509.OID_SERVER_AUTH not in purposes:
        yield "lacks serverAuth in its extended key usage"
    yield from _issuer_flaws(certificate, depth - 1) if depth else _leaf_flaws(certificate)


def _leaf_flaws(leaf: x509.Certificate) -> Iterator[str]:
    if leaf.version is not x509.Version.v3:
        yield "is X.509 version 1, which Kerbside's proxy can't load"
    usage = extension(leaf, x509.KeyUsage)
    if usage and not (usage.digital_signature or usage.key_encipherment or usage.key_agreement):
        yield "lacks digitalSignature in its key usage"


def _issuer_flaws(issuer: x509.Certificate, intermediates_below: int) -> Iterator[str]:
    constraints = extension(issuer, x509.BasicConstraints)
    usage = extension(issuer, x509.KeyUsage)
    predates_extensions = issuer.version is x509.Version.v1 and is_root(issuer)
    is_ca = constraints.ca if constraints else predates_extensions
    if not is_ca or (usage and not usage.key_cert_sign):
        yield "is not a CA, so it may not sign certificates"
    most = constraints.path_length if constraints else None
    if most is not None and intermediates_below > most:
        yield f"allows {most} intermediate CAs below it, and has {intermediates_below}"


def _is_weakly_signed(certificate: x509.Certificate) -> bool:
    return isinstance(certificate.signature_hash_algorithm, hashes.SHA1 | hashes.MD5)
