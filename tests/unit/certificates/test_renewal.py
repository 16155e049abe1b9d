from datetime import timedelta
from itertools import combinations

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from kayobe_kerbside.certificates import CA, CA_KEY, CERT, KEY, load, reconcile
from kayobe_kerbside.problems import Refused
from tests.support import pki
from tests.support.certificates import HOST, NOW, handshake, spec

OURS = reconcile({}, spec(), NOW)
ROOT = pki.root()
THEIRS = pki.site_files(ROOT.leaf(HOST), ROOT)
SHORT_CA = reconcile({}, spec(ca_lifetime_days=830), NOW - timedelta(days=800))


def later(days):
    return NOW + timedelta(days=days)


@pytest.mark.parametrize("host", [HOST, "192.0.2.1", "2001:db8::1", "vdi.example"])
def test_a_strict_client_accepts_what_is_issued_under_every_name(host, tmp_path):
    wanted = spec(extra_names="vdi.example")
    identity = load(reconcile({}, wanted, NOW), wanted, NOW)
    assert len(handshake(identity, tmp_path, host)) == 4
    assert (identity.issued, identity.warnings) == (True, [])
    assert (identity.subject, identity.not_after) == ("O=OpenStack,CN=Kerbside", later(825))


def test_a_desktop_whose_clock_is_behind_accepts_a_new_certificate():
    assert load(OURS, spec(), NOW - timedelta(hours=14)).issued


def test_nothing_changes_until_renewal_is_due():
    assert reconcile(OURS, spec(), later(735)) == {}
    assert reconcile(OURS, spec(vips=["2001:db8::1", "192.0.2.1"]), NOW) == {}


def test_a_checkout_with_crlf_and_no_comments_is_still_ours():
    saved = {name: text.partition("#")[0].replace("\n", "\r\n") for name, text in OURS.items()}
    assert load(saved, spec(), NOW) == load(OURS, spec(), NOW)
    assert list(reconcile(saved, spec(), later(736))) == [CERT]


@pytest.mark.parametrize(
    ("before", "wanted", "now", "written"),
    [
        ({}, spec(), NOW, [CA_KEY, CA, KEY, CERT]),
        (OURS, spec(), later(736), [CERT]),
        (OURS, spec(), later(900), [CERT]),
        (OURS, spec(), later(4000), [CA, CERT]),
        (OURS, spec("new.example.com"), NOW, [CERT]),
        (OURS, spec(vips=["192.0.2.1"]), NOW, [CERT]),
        (OURS, spec(subject={"CN": "Consoles"}), NOW, [CERT]),
        (OURS, spec(key_type="rsa"), NOW, [KEY, CERT]),
        (SHORT_CA, spec(), NOW, [CA, CERT]),
    ],
)
def test_a_run_cut_off_at_any_write_is_finished_by_the_next(before, wanted, now, written):
    writes = list(reconcile(before, wanted, now).items())
    assert [name for name, _ in writes] == written
    for done in range(1, len(writes) + 1):
        files = before | dict(writes[:done])
        rest = reconcile(files, wanted, now)
        assert list(rest) == written[done:]
        assert load(files | rest, wanted, now).issued
        assert reconcile(files | rest, wanted, now) == {}


def test_a_new_key_gets_its_certificate_even_if_key_type_was_changed_back():
    files = OURS | {KEY: reconcile({}, spec(), NOW)[KEY]}
    assert list(reconcile(files, spec(), NOW)) == [CERT]


def test_old_and_new_verify_under_either_copy_of_a_renewed_ca(tmp_path):
    old = load(SHORT_CA, spec(), NOW)
    new = load(SHORT_CA | reconcile(SHORT_CA, spec(), NOW), spec(), NOW)
    assert old.ca != new.ca
    assert HOST in handshake(old, tmp_path, ca=new.ca)
    assert HOST in handshake(new, tmp_path, ca=old.ca)


def signed_by_hand_with_our_ca():
    certificate = x509.load_pem_x509_certificate(OURS[CA].encode())
    ca = pki.Issued(certificate, load_pem_private_key(OURS[CA_KEY].encode(), None))
    return pki.site_files(ca.leaf(HOST), ca)


@pytest.mark.parametrize(
    "files",
    [
        THEIRS,
        OURS | THEIRS,
        THEIRS | {CA_KEY: ROOT.key_pem},
        OURS | signed_by_hand_with_our_ca(),
        OURS | {CA: OURS[CA] + ROOT.pem},
        OURS | {CA_KEY: ROOT.key_pem},
        OURS | {CERT: "not yet"},
        OURS | {CERT: SHORT_CA[CERT], KEY: SHORT_CA[KEY]},
        *(OURS | {name: text} for name, text in THEIRS.items()),
    ],
)
def test_what_the_site_put_there_is_never_replaced(files):
    assert reconcile(files, spec("new.example.com"), later(5000)) == {}


@pytest.mark.parametrize("beside", [{}, {CA_KEY: OURS[CA_KEY]}, {CA_KEY: ROOT.key_pem}])
@pytest.mark.parametrize("names", [*combinations(THEIRS, 1), *combinations(THEIRS, 2)])
def test_part_of_a_supplied_set_is_refused_by_name(names, beside):
    with pytest.raises(Refused) as refused:
        reconcile(beside | {name: THEIRS[name] for name in names}, spec(), NOW)
    absent = {f"kolla/certificates/{name}" for name in THEIRS if name not in names}
    assert {problem.where for problem in refused.value.problems} == absent


def test_a_ca_key_of_the_sites_is_not_used():
    with pytest.raises(Refused, match="the file is missing"):
        reconcile({CA_KEY: ROOT.key_pem}, spec(), NOW)


@pytest.mark.parametrize("lost", [KEY, CA])
def test_a_file_that_was_not_committed_is_not_invented_anew(lost):
    with pytest.raises(Refused, match=f"{lost}: the file is missing"):
        reconcile({name: text for name, text in OURS.items() if name != lost}, spec(), NOW)


def test_without_the_cas_key_the_warning_asks_for_it():
    files = {name: text for name, text in OURS.items() if name != CA_KEY}
    assert reconcile(files, spec(), later(800)) == {}
    [warning] = load(files, spec(), later(800)).warnings
    assert warning.fix.startswith(f"restore {CA_KEY}")


def test_our_own_certificate_is_warned_of_only_once_a_run_would_renew_it():
    assert load(OURS, spec(renew_days=10), later(800)).warnings == []
    [warning] = load(OURS, spec(renew_days=10), later(820)).warnings
    assert "run kerbside-certificates.yml" in warning.fix
