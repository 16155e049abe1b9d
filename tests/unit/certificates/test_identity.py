import ssl
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
)
from hypothesis import given
from hypothesis import strategies as st

from kayobe_kerbside.certificates import CA, CERT, KEY, load
from kayobe_kerbside.problems import Refused
from tests.support import pki
from tests.support.certificates import HOST, NOW, handshake, spec

DAY = timedelta(days=1)
ROOT = pki.root(key="rsa")
UPPER = ROOT.intermediate("CN=Upper")
LOWER = UPPER.intermediate("CN=Lower")
LEAF = LOWER.leaf(HOST)
FILES = pki.site_files(LEAF, LOWER, UPPER, ROOT)
STRANGER = pki.root("CN=Stranger")
EXPIRED_LOWER = UPPER.intermediate("CN=Lower", key=LOWER.key, not_after=NOW - DAY)
CROSS_SIGNED_ROOT = pki.root("CN=Absent").intermediate("CN=Test Root", key=ROOT.key)
NAMESAKE = pki.root("CN=Upper")


def refusal(files, **settings):
    """The only problem, as `file: what`."""
    with pytest.raises(Refused) as refused:
        load(files, spec(**settings), NOW)
    [problem] = refused.value.problems
    return f"{problem.where.removeprefix('kolla/certificates/')}: {problem.what}"


def under(authority, **options):
    return pki.site_files(authority.leaf(HOST, **options), authority, ROOT)


def altered(issued, change, digest):
    """What cryptography won't write: a certificate from ROOT, edited and signed again."""
    der = issued.certificate.public_bytes(Encoding.DER)
    body = change(issued.certificate.tbs_certificate_bytes[4:])
    signed = b"\x30\x82" + len(body).to_bytes(2, "big") + body
    algorithm = change(der[4 + len(issued.certificate.tbs_certificate_bytes) : -256])
    whole = signed + algorithm + ROOT.key.sign(signed, padding.PKCS1v15(), digest)
    der = b"\x30\x82" + len(whole).to_bytes(2, "big") + whole
    return pki.Issued(x509.load_der_x509_certificate(der), issued.key)


def with_sha1(issued):
    sha256, sha1 = bytes.fromhex("2a864886f70d01010b"), bytes.fromhex("2a864886f70d010105")
    return altered(issued, lambda der: der.replace(sha256, sha1), hashes.SHA1())


def as_version_1(issued):
    return altered(issued, lambda der: der.removeprefix(b"\xa0\x03\x02\x01\x02"), hashes.SHA256())


@pytest.mark.parametrize("key", [LEAF.key, pki.new_key("rsa")], ids=["ec", "rsa"])
def test_a_client_connects_through_intermediates(key, tmp_path):
    leaf = LOWER.leaf(HOST, key=key)
    traditional = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    identity = load(FILES | {CERT: leaf.pem, KEY: traditional.decode()}, spec(), NOW)
    assert handshake(identity, tmp_path) == [HOST]
    assert identity.chain == pki.bundle(leaf, LOWER, UPPER)
    assert (identity.key, identity.ca) == (leaf.key_pem, ROOT.pem)
    assert (identity.subject, identity.issued, identity.warnings) == ("CN=Test Leaf", False, [])
    assert "PRIVATE" not in repr(identity)


@given(st.data())
def test_how_the_files_are_arranged_changes_no_byte(data):
    spares = [STRANGER, EXPIRED_LOWER, CROSS_SIGNED_ROOT, NAMESAKE, LOWER, ROOT, LEAF]
    held = {CERT: [LEAF], CA: [ROOT]}
    for each in [LOWER, UPPER, *data.draw(st.lists(st.sampled_from(spares), max_size=6))]:
        held[data.draw(st.sampled_from([CERT, CA]))].append(each)
    files = {name: pki.bundle(*data.draw(st.permutations(held[name]))) for name in held}
    assert load(FILES | files, spec(), NOW) == load(FILES, spec(), NOW)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("-----BEGIN", "Bag Attributes\n  name: é\n-----BEGIN") + "end",
        lambda text: text.replace("-----\n-----", "----------").strip(),
        lambda text: f"-----BEGIN EC PARAMETERS-----\nBggq\n-----END EC PARAMETERS-----\n{text}",
        lambda text: f"{text}-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
        lambda text: LEAF.pem + LEAF.key_pem + text,
    ],
)
def test_how_the_files_were_saved_changes_no_byte(save):
    saved = {name: save(text) for name, text in FILES.items()}
    assert load(saved, spec(), NOW) == load(FILES, spec(), NOW)


def test_a_self_signed_certificate_is_its_own_ca():
    own = pki.issue("CN=Own", names=[HOST])
    identity = load(pki.site_files(own, own), spec(), NOW)
    assert identity.chain == identity.ca == own.pem


def test_a_certificate_with_no_subject_is_checked_by_name(tmp_path):
    identity = load(under(UPPER, subject=""), spec(), NOW)
    assert (identity.subject, handshake(identity, tmp_path)) == ("", [HOST])


@pytest.mark.parametrize("age", [with_sha1, as_version_1])
def test_an_old_root_is_accepted(age):
    old = age(ROOT)
    assert load(pki.site_files(LEAF, LOWER, UPPER, old), spec(), NOW).ca == old.pem


@pytest.mark.parametrize(
    ("host", "leaf"),
    [
        (HOST, ROOT.leaf("*.example.com")),
        (HOST, ROOT.leaf("other.example", "CLOUD.example.com")),
        (HOST, ROOT.leaf(subject=f"CN={HOST}")),
        ("2001:db8:0::1", ROOT.leaf("2001:db8::1")),
    ],
)
def test_the_public_name_is_covered(host, leaf):
    assert load(pki.site_files(leaf, ROOT), spec(host), NOW).chain == leaf.pem


@pytest.mark.parametrize(
    ("host", "leaf"),
    [
        ("example.com", ROOT.leaf("*.example.com")),
        ("a.b.example.com", ROOT.leaf("*.example.com")),
        ("example.com", ROOT.leaf("*.com")),
        (HOST, ROOT.leaf("cl*.example.com")),
        (HOST, ROOT.leaf("192.0.2.1", subject=f"CN={HOST}")),
        ("192.0.2.1", ROOT.leaf(subject="CN=192.0.2.1")),
    ],
)
def test_an_uncovered_public_name_is_refused(host, leaf):
    assert f"doesn't cover {host} (" in refusal(pki.site_files(leaf, ROOT), public_host=host)


def encrypted(form):
    return LEAF.key.private_bytes(Encoding.PEM, form, BestAvailableEncryption(b"secret")).decode()


LEAF_IS = f"{CERT}: the certificate 'CN=Test Leaf'"
CA_IS = f"{CA}: the certificate 'CN=Test Intermediate'"
FAULTS = {
    f"{KEY}: the key doesn't match the certificate 'CN=Test Leaf'": [
        FILES | {KEY: STRANGER.key_pem},
        FILES | {CERT: pki.bundle(LOWER, LEAF), KEY: LOWER.key_pem},
    ],
    f"{KEY}: the key is encrypted": [
        FILES | {KEY: encrypted(PrivateFormat.PKCS8)},
        FILES | {KEY: encrypted(PrivateFormat.TraditionalOpenSSL)},
    ],
    f"{KEY}: Kerbside's proxy can't use": [
        under(UPPER, key=rsa.generate_private_key(65537, 1024)),
        under(UPPER, key=ec.generate_private_key(ec.SECP521R1())),
    ],
    f"{KEY}: the file holds no PEM private key": [FILES | {KEY: LEAF.pem}],
    f"{CERT}: the file holds no PEM certificate": [FILES | {CERT: LEAF.pem[:-40]}],
    f"{CA}: the CA 'CN=Upper' that signed the certificate 'CN=Lower' is missing": [
        pki.site_files(LEAF, LOWER, ROOT),
        pki.site_files(LEAF, LOWER, NAMESAKE, ROOT),
    ],
    f"{CA}: the CA 'CN=Test Root' that signed": [pki.site_files(LEAF, LOWER, UPPER)],
    f"{CA}: the file holds no CA of": [FILES | {CERT: LEAF.pem + FILES[CA], CA: STRANGER.pem}],
    f"{LEAF_IS} expired on {NOW - DAY:%Y-%m-%d}": [under(UPPER, not_after=NOW - DAY)],
    f"{LEAF_IS} is not valid until": [under(UPPER, not_before=NOW + DAY)],
    f"{LEAF_IS} lacks serverAuth": [under(UPPER, purposes=[x509.OID_CLIENT_AUTH])],
    f"{LEAF_IS} lacks digitalSignature": [under(UPPER, usages=["content_commitment"])],
    f"{LEAF_IS} is signed with SHA-1": [pki.site_files(with_sha1(ROOT.leaf(HOST)), ROOT)],
    f"{LEAF_IS} is X.509 version 1": [pki.site_files(as_version_1(ROOT.leaf(HOST)), ROOT)],
    f"{CA_IS} expired": [under(ROOT.intermediate(not_after=NOW - DAY))],
    f"{CA_IS} lacks serverAuth": [under(ROOT.intermediate(purposes=[x509.OID_CLIENT_AUTH]))],
    f"{CA_IS} is not a CA": [
        under(ROOT.leaf(subject="CN=Test Intermediate", usages=["key_cert_sign"])),
        under(ROOT.intermediate(usages=["crl_sign"])),
    ],
    f"{CA}: the certificate 'CN=Upper' allows 0 intermediate CAs": [
        pki.site_files(
            LEAF, LOWER, ROOT.intermediate("CN=Upper", key=UPPER.key, path_length=0), ROOT
        )
    ],
}


@pytest.mark.parametrize("said", FAULTS)
def test_a_fault_is_refused_by_name(said):
    for files in FAULTS[said]:
        assert refusal(files).startswith(said)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({}, [CERT, KEY, CA]),
        ({CERT: "", KEY: LEAF.key_pem[:90]}, [CA, CERT, KEY]),
        ({CERT: LOWER.leaf("x.example").pem, KEY: LEAF.key_pem, CA: ROOT.pem}, [KEY, CERT, CA]),
    ],
)
def test_every_fault_is_reported_at_once_and_shows_no_key(files, named):
    with pytest.raises(Refused) as refused:
        load(files, spec(), NOW)
    assert [p.where for p in refused.value.problems] == [f"kolla/certificates/{n}" for n in named]
    assert LEAF.key_pem.splitlines()[1] not in str(refused.value)


def test_one_wrong_byte_anywhere_in_a_certificate_is_refused():
    der = LEAF.certificate.public_bytes(Encoding.DER)
    for at in range(len(der)):
        damaged = der[:at] + bytes([der[at] ^ 0x11]) + der[at + 1 :]
        with pytest.raises(Refused):
            load(FILES | {CERT: ssl.DER_cert_to_PEM_cert(damaged)}, spec(), NOW)


def test_the_first_certificate_to_expire_sets_the_date_and_is_warned_of():
    files = under(ROOT.intermediate(not_after=NOW + 29 * DAY))
    identity = load(files, spec(), NOW)
    assert identity.not_after == NOW + 29 * DAY
    assert [warning.what for warning in identity.warnings] == [
        f"the certificate 'CN=Test Intermediate' expires on {NOW + 29 * DAY:%Y-%m-%d}, in 29 days"
    ]
    assert load(files, spec(warn_days=29), NOW).warnings == []


def copy_of_upper(**validity):
    return ROOT.intermediate("CN=Upper", key=UPPER.key, **validity)


def test_of_several_copies_of_a_ca_the_valid_one_that_lasts_longest_is_served():
    leaf = UPPER.leaf(HOST, not_after=NOW + 999 * DAY)
    shorter = [copy_of_upper(not_after=NOW + days * DAY) for days in range(40, 48)]
    future = copy_of_upper(not_before=NOW + DAY, not_after=NOW + 200 * DAY)
    best = copy_of_upper(not_after=NOW + 100 * DAY)
    files = pki.site_files(leaf, *shorter, future, best, ROOT)
    assert load(files, spec(), NOW).chain == pki.bundle(leaf, best)


def test_the_choice_between_equal_copies_of_a_ca_does_not_follow_their_order():
    one, other = (copy_of_upper(not_after=NOW + 100 * DAY) for _ in range(2))
    assert load(pki.site_files(LEAF, LOWER, one, other, ROOT), spec(), NOW) == load(
        pki.site_files(LEAF, LOWER, other, one, ROOT), spec(), NOW
    )


def test_the_fault_named_is_that_of_the_keys_own_certificate_and_its_whole_chain():
    expired = UPPER.leaf(HOST, not_after=NOW - DAY)
    files = pki.site_files(expired, UPPER, ROOT) | {CERT: pki.bundle(UPPER.leaf(HOST), expired)}
    assert "expired" in refusal(files)
    old_root = pki.root(key=ROOT.key, not_after=NOW - DAY)
    assert "expired" in refusal(pki.site_files(LEAF, LOWER, UPPER, CROSS_SIGNED_ROOT, old_root))
