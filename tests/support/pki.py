"""A small PKI to order: `root().intermediate().leaf("cloud.example.com")`."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

_USAGES = (
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement"
    " key_cert_sign crl_sign encipher_only decipher_only"
)


@dataclass(frozen=True)
class Issued:
    """A certificate and its key. `root`, `intermediate` and `leaf` take `issue`'s options."""

    certificate: x509.Certificate
    key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

    @property
    def pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def key_pem(self):
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode()

    def intermediate(self, subject="CN=Test Intermediate", **options):
        return issue(subject, issuer=self, ca=True, **options)

    def leaf(self, *names, subject="CN=Test Leaf", **options):
        return issue(subject, issuer=self, names=names, **options)


def root(subject="CN=Test Root", **options):
    return issue(subject, ca=True, **options)


def issue(
    subject,
    *,
    issuer=None,
    ca=False,
    names=(),
    key="ec",
    not_before=None,
    not_after=None,
    path_length=None,
    usages=None,
    purposes=None,
):
    """Self-signed unless given an issuer, and valid from 30 days ago for a year from now.

    `subject` is an x509.Name, or RFC 4514 text, which lists attributes in reverse order.
    `key` is "ec", "rsa" or a private key. `usages` are x509.KeyUsage's argument names.
    `purposes` are extended key usages: serverAuth on a leaf by default, and () for none.
    """
    now = datetime.now(timezone.utc)
    if isinstance(subject, str):
        subject = x509.Name.from_rfc4514_string(subject) if subject else x509.Name([])
    key = new_key(key) if isinstance(key, str) else key
    signer = issuer.key if issuer else key
    usages = usages or (["key_cert_sign", "crl_sign"] if ca else ["digital_signature"])
    if purposes is None:
        purposes = () if ca else [x509.OID_SERVER_AUTH]
    extensions = [
        (x509.BasicConstraints(ca, path_length), True),
        (x509.KeyUsage(**{usage: usage in usages for usage in _USAGES.split()}), True),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    ]
    if purposes:
        extensions.append((x509.ExtendedKeyUsage(purposes), False))
    if names:
        extensions.append((x509.SubjectAlternativeName(map(_general_name, names)), not subject))
    builder = x509.CertificateBuilder(
        subject_name=subject,
        issuer_name=issuer.certificate.subject if issuer else subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
    )
    builder = builder.not_valid_before(not_before or now - timedelta(days=30))
    builder = builder.not_valid_after(not_after or now + timedelta(days=365))
    for value, critical in extensions:
        builder = builder.add_extension(value, critical)
    return Issued(builder.sign(signer, hashes.SHA256()), key)


def new_key(kind):
    if kind == "rsa":
        return rsa.generate_private_key(65537, 2048)
    return ec.generate_private_key(ec.SECP256R1())


def bundle(*issued):
    return "".join(each.pem for each in issued)


def site_files(leaf, *authorities):
    """The three files that a site supplies in kolla/certificates."""
    return {
        "kerbside-cert.pem": leaf.pem,
        "kerbside-key.pem": leaf.key_pem,
        "kerbside-ca.pem": bundle(*authorities),
    }


def _general_name(name):
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)
