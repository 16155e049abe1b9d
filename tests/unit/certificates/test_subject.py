import re
from configparser import ConfigParser

import pytest
from cryptography import x509
from cryptography.x509 import NameOID
from cryptography.x509.name import _ASN1Type
from hypothesis import given
from hypothesis import strategies as st

from kayobe_kerbside.certificates.subject import host_subject

OIDS = {
    "ST": NameOID.STATE_OR_PROVINCE_NAME,
    "L": NameOID.LOCALITY_NAME,
    "O": NameOID.ORGANIZATION_NAME,
    "OU": NameOID.ORGANIZATIONAL_UNIT_NAME,
    "CN": NameOID.COMMON_NAME,
}
ORDINARY = st.text("aZ9 ,=+#;%\"'ü東", min_size=1, max_size=16).map(str.strip).filter(bool)
ANY = st.text(
    st.sampled_from("a ,\\\n\r\t\x85") | st.characters(codec="utf-8"), min_size=1, max_size=8
)


def subjects(values):
    return st.lists(st.tuples(st.sampled_from(sorted(OIDS)), values), min_size=1, max_size=4)


def subject_of(pairs):
    return host_subject(x509.Name([x509.NameAttribute(OIDS[k], value) for k, value in pairs]))


def as_a_client_reads(subject):
    """Through Kerbside's INI file, then split at the commas that aren't escaped."""
    ini = ConfigParser(interpolation=None)
    ini.read_string("\n".join(f"[kerbside]\nsubject = {subject}".splitlines()))
    parts = re.findall(r"(\w+)=((?:\\.|[^,\\])+)", ini["kerbside"]["subject"])
    return [(label, re.sub(r"\\(.)", r"\1", value)) for label, value in parts]


@given(subjects(ORDINARY))
def test_an_ordinary_subject_reaches_the_client_whole_and_in_order(pairs):
    assert as_a_client_reads(subject_of(pairs)) == pairs


@given(subjects(ANY))
def test_any_subject_is_exact_or_left_out(pairs):
    assert as_a_client_reads(subject_of(pairs)) in (pairs, [])


def test_the_order_is_the_certificates_own_and_commas_are_escaped():
    name = x509.Name.from_rfc4514_string(r"1.2.840.113549.1.9.1=a@b.c,O=Acme\, Inc.,C=GB,DC=org")
    assert host_subject(name) == r"DC=org,C=GB,O=Acme\, Inc.,emailAddress=a@b.c"


@pytest.mark.parametrize(
    "text", ["CN=a,STREET=b", "CN=a+O=b", r"CN=a\\b", r"CN=a\ ", "O=" + "a" * 65]
)
def test_a_subject_that_clients_would_misread_is_left_out(text):
    assert host_subject(x509.Name.from_rfc4514_string(text)) == ""


def test_an_empty_subject_or_value_leaves_the_subject_out():
    assert subject_of([]) == ""
    assert subject_of([("O", ""), ("CN", "a")]) == ""


@pytest.mark.parametrize(("value", "expected"), [("Zurich", "L=Zurich"), ("Zürich", "")])
def test_an_old_string_type_is_trusted_only_for_ascii(value, expected):
    attribute = x509.NameAttribute(OIDS["L"], value, _ASN1Type.T61String)
    assert host_subject(x509.Name([attribute])) == expected
