"""What Kerbside is given, from files that a SPICE client would accept."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from cryptography import x509

from kayobe_kerbside.certificates.chain import Chain, chains, flaws, is_root
from kayobe_kerbside.certificates.files import CA, CA_KEY, CERT, KEY, missing, where
from kayobe_kerbside.certificates.issuing import is_marked
from kayobe_kerbside.certificates.names import covered, covers
from kayobe_kerbside.certificates.pem import (
    Key,
    certificates_text,
    is_for,
    key_text,
    read_certificates,
    read_key,
)
from kayobe_kerbside.certificates.renewal import issued
from kayobe_kerbside.certificates.spec import Spec
from kayobe_kerbside.certificates.subject import host_subject
from kayobe_kerbside.problems import Problem, Refused, collecting, truncated_list

T = TypeVar("T")


@dataclass(frozen=True)
class Identity:
    chain: str
    key: str = field(repr=False)
    ca: str
    subject: str
    not_after: datetime
    issued: bool
    warnings: list[Problem]


def load(files: Mapping[str, str], spec: Spec, now: datetime) -> Identity:
    """Reads the files, however their content is arranged. Raises Refused."""
    supply = _read(files)
    # A bundle may offer several ways: an expired copy of a CA, or a cross-signed root.
    chain = min(
        supply.chains(),
        key=lambda chain: (
            not is_for(chain[0], supply.key),
            not is_root(chain[-1]),
            len(list(supply.problems(chain, spec, now))),
            now - _not_after(chain),
            len(chain),
            certificates_text(chain),
        ),
    )
    if problems := list(supply.problems(chain, spec, now)):
        raise Refused(*problems)
    return Identity(
        chain=certificates_text(chain[:-1] or chain),
        key=key_text(supply.key),
        # Clients trust all that the .vv file holds, so the bundle's other CAs stay out.
        ca=certificates_text(chain[-1:]),
        subject=host_subject(chain[0].subject),
        not_after=_not_after(chain),
        issued=supply.issued,
        warnings=list(supply.warnings(chain, spec, now)),
    )


@dataclass(frozen=True)
class _Supply:
    served: list[x509.Certificate]
    trusted: list[x509.Certificate]
    key: Key
    issued: bool

    def chains(self) -> Iterator[Chain]:
        pool = list(dict.fromkeys(self.served + self.trusted))
        issuers = {each.issuer for each in self.served if each.issuer != each.subject}
        leaves = [each for each in self.served if each.subject not in issuers]
        for leaf in leaves or self.served:
            yield from chains((leaf,), pool)

    def problems(self, chain: Chain, spec: Spec, now: datetime) -> Iterator[Problem]:
        leaf, top = chain[0], chain[-1]
        if not is_for(leaf, self.key):
            what = f"the key doesn't match {_title(leaf)} in {CERT}"
            yield Problem(
                what, where(KEY), "supply the key that the certificate was requested with"
            )
        if not covers(leaf, spec.public_host):
            names = truncated_list(str(name.value) for name in covered(leaf)) or "no name"
            yield self._problem(leaf, f"doesn't cover {spec.public_host} (it covers {names})")
        for depth, certificate in enumerate(chain):
            yield from (self._problem(certificate, flaw) for flaw in flaws(chain, depth, now))
        if not is_root(top):
            yield Problem(
                f"the CA '{top.issuer.rfc4514_string()}' that signed {_title(top)} is missing",
                where(CA),
                "add that CA's certificate, and any above it up to the self-signed root",
            )
        elif not set(chain) & set(self.trusted):
            what = f"the file holds no CA of {_title(leaf)}"
            yield Problem(what, where(CA), f"put {_title(top)} in it")

    def warnings(self, chain: Chain, spec: Spec, now: datetime) -> Iterator[Problem]:
        # There is nothing to do about a certificate of ours until it is due for renewal.
        days = min(spec.warn_days, spec.renew_days) if self.issued else spec.warn_days
        for certificate in chain:
            ends = certificate.not_valid_after_utc
            if ends - now < timedelta(days=days):
                what = f"expires on {ends:%Y-%m-%d}, in {(ends - now).days} days"
                yield self._problem(certificate, what)

    def _problem(self, certificate: x509.Certificate, what: str) -> Problem:
        if self.issued:
            fix = "check this host's clock, run kerbside-certificates.yml and commit what it writes"
        elif is_marked(certificate):
            fix = f"restore {CA_KEY} and the files issued with it, or remove all four for a new CA"
        else:
            fix = "get a new certificate from your CA"
        name = CERT if certificate in self.served else CA
        return Problem(f"{_title(certificate)} {what}", where(name), fix)


def _read(files: Mapping[str, str]) -> _Supply:
    problems = missing(files)

    def attempt(read: Callable[[Mapping[str, str], str], T], name: str) -> T | None:
        with collecting(problems):
            return read(files, name) if name in files else None
        return None

    served, trusted = attempt(read_certificates, CERT), attempt(read_certificates, CA)
    key = attempt(read_key, KEY)
    if not (served and trusted and key):
        raise Refused(*problems)
    return _Supply(served, trusted, key, issued(files) is not None)


def _not_after(chain: Chain) -> datetime:
    return min(certificate.not_valid_after_utc for certificate in chain)


def _title(certificate: x509.Certificate) -> str:
    subject = certificate.subject.rfc4514_string()
    return f"the certificate '{subject}'" if subject else "the certificate with no subject"
