"""Keys and certificates of our own making, marked so that a site's are never taken for them."""

from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from kayobe_kerbside.certificates.names import general_name
from kayobe_kerbside.certificates.pem import Key, key_text
from kayobe_kerbside.certificates.spec import Spec
from kayobe_kerbside.certificates.subject import build_name

_MARK = "Made by kayobe-kerbside"
# The Netscape comment, an IA5String, which `openssl x509 -text` shows and clients ignore.
_COMMENT = x509.UnrecognizedExtension(
    x509.ObjectIdentifier("2.16.840.1.113730.1.13"), bytes([0x16, len(_MARK)]) + _MARK.encode()
)
# A desktop's clock may be wrong by a time zone.
_BACKDATE = timedelta(days=1)


def new_key(key_type: str) -> Key:
    if key_type == "rsa":
        return rsa.generate_private_key(public_exponent=65537, key_size=3072)
    return ec.generate_private_key(ec.SECP256R1())


def type_of(key: Key) -> str:
    return "rsa" if isinstance(key, rsa.RSAPrivateKey) else "ec"


def marked_key_text(key: Key) -> str:
    return f"{key_text(key)}# {_MARK}\n"


def is_marked_key(text: str) -> bool:
    return _MARK in text


def is_marked(certificate: x509.Certificate) -> bool:
    return any(each.value == _COMMENT for each in certificate.extensions)


def issue_ca(key: Key, spec: Spec, now: datetime) -> x509.Certificate:
    name = _ca_name(key)
    return (
        _begin(name, key, key, now, spec.ca_lifetime_days)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(ca=True), critical=True)
        .sign(key, hashes.SHA256())
    )


def issue_leaf(key: Key, ca_key: Key, spec: Spec, now: datetime) -> x509.Certificate:
    return (
        _begin(build_name(spec.subject), key, ca_key, now, spec.lifetime_days)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(ca=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(map(general_name, spec.names)), critical=False)
        .sign(ca_key, hashes.SHA256())
    )


def _ca_name(key: Key) -> x509.Name:
    """Follows from the key alone: two clouds' CAs differ, and a renewed CA is the same CA."""
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key()).digest
    return build_name({"O": "kayobe-kerbside", "CN": f"Kerbside CA {identifier[:4].hex()}"})


def _begin(
    subject: x509.Name, key: Key, ca_key: Key, now: datetime, days: int
) -> x509.CertificateBuilder:
    own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    authority = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(_ca_name(ca_key))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _BACKDATE)
        .not_valid_after(now + timedelta(days=days))
        .add_extension(own, critical=False)
        .add_extension(authority, critical=False)
        .add_extension(_COMMENT, critical=False)
    )


def _key_usage(*, ca: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not ca,
        key_cert_sign=ca,
        crl_sign=ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
