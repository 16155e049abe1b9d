"""Which files to write: all of them at first, some at a renewal, and never the site's own."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509

from kayobe_kerbside.certificates import issuing
from kayobe_kerbside.certificates.chain import signed
from kayobe_kerbside.certificates.files import CA, CA_KEY, CERT, KEY, missing
from kayobe_kerbside.certificates.names import covered, general_name
from kayobe_kerbside.certificates.pem import (
    Key,
    certificates_text,
    is_for,
    read_certificates,
    read_key,
)
from kayobe_kerbside.certificates.spec import Spec
from kayobe_kerbside.certificates.subject import build_name
from kayobe_kerbside.problems import Refused

_WRITE_ORDER = (CA_KEY, CA, KEY, CERT)


@dataclass
class Issued:
    """What we have made so far."""

    ca_key: Key | None = None
    ca: x509.Certificate | None = None
    key: Key | None = None
    leaf: x509.Certificate | None = None


def reconcile(
    files: Mapping[str, str], spec: Spec, now: datetime, renew: bool = False
) -> dict[str, str]:
    """The files to write, in an order that the next call finishes from wherever it was cut."""
    have = issued(files)
    if have is None:
        if problems := missing(files):
            raise Refused(*problems)
        return {}
    if not renew and _is_current(have, spec, now):
        return {}

    writes = {}
    ca_key, key = have.ca_key, have.key
    if ca_key is None:
        ca_key = issuing.new_key(spec.key_type)
        writes[CA_KEY] = issuing.marked_key_text(ca_key)
    if have.ca is None or have.ca.not_valid_after_utc < now + timedelta(days=spec.lifetime_days):
        writes[CA] = certificates_text([issuing.issue_ca(ca_key, spec, now)])
    if key is None or issuing.type_of(key) != spec.key_type:
        key = issuing.new_key(spec.key_type)
        writes[KEY] = issuing.marked_key_text(key)
    writes[CERT] = certificates_text([issuing.issue_leaf(key, ca_key, spec, now)])
    return writes


def issued(files: Mapping[str, str]) -> Issued | None:
    """The files, parsed, if they are all our own work. None if the site had a hand in any."""
    present = tuple(name for name in _WRITE_ORDER if name in files)
    if present != _WRITE_ORDER[: len(present)]:
        return None
    try:
        keys = {name: read_key(files, name) for name in (CA_KEY, KEY) if name in files}
        bundles = {name: read_certificates(files, name) for name in (CA, CERT) if name in files}
    except Refused:
        return None
    if not all(len(bundle) == 1 and issuing.is_marked(bundle[0]) for bundle in bundles.values()):
        return None

    ca, leaf = (bundles[name][0] if name in bundles else None for name in (CA, CERT))
    have = Issued(keys.get(CA_KEY), ca, keys.get(KEY), leaf)
    # A key is ours if our certificate is for it. Until that is written, its mark says so.
    ca_key_is_ours = not have.ca_key or (
        is_for(ca, have.ca_key) if ca else issuing.is_marked_key(files[CA_KEY])
    )
    key_is_ours = (
        not have.key or (leaf and is_for(leaf, have.key)) or issuing.is_marked_key(files[KEY])
    )
    leaf_is_ours = not (ca and leaf) or signed(ca, leaf)
    return have if ca_key_is_ours and key_is_ours and leaf_is_ours else None


def _is_current(have: Issued, spec: Spec, now: datetime) -> bool:
    if not (have.ca and have.key and have.leaf):
        return False
    ends = min(have.leaf.not_valid_after_utc, have.ca.not_valid_after_utc)
    return (
        ends >= now + timedelta(days=spec.renew_days)
        and set(covered(have.leaf)) == set(map(general_name, spec.names))
        and have.leaf.subject == build_name(spec.subject)
        and issuing.type_of(have.key) == spec.key_type
        and is_for(have.leaf, have.key)
    )
