"""Kerbside verifies the database's certificate, which Kolla's own services may not."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import certifi
from cryptography import x509

from kayobe_kerbside.certificates import chain, names
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.run.facts import FactsByHost
from kayobe_kerbside.site.store import Store

_END = "-----END CERTIFICATE-----"
_PROXYSQLS = ("proxysql-cert.pem", "proxysql-ca.pem")


def problems(plan: Plan, facts: FactsByHost, store: Store) -> Iterator[Problem]:
    """Checks the TLS. ProxySQL's is judged by the site's files, since this run may replace it."""
    db = plan.database
    if not (plan.managed and db.tls):
        return
    seen = (each.get("database_distrust", "") for each in facts.values())
    if why := _distrust_files(db.host, store) if db.proxysql else next(filter(None, seen), ""):
        fix = (
            f"give it a certificate for {db.host}, and put its CA in kolla/certificates/ca; or set"
            " sql_url in the site's kerbside.ini"
        )
        what = f"Kerbside would refuse the database's TLS ({why})"
        yield Problem(what, "database_enable_tls_internal", fix)


def _distrust_files(host: str, store: Store) -> str:
    paths = [store.certificates_path / name for name in _PROXYSQLS]
    if not all(map(Path.is_file, paths)):  # Kolla's own precheck says so.
        return ""
    try:
        leaf, *sent = x509.load_pem_x509_certificates("\n".join(map(store.read, paths)).encode())
    except ValueError:
        return f"{_PROXYSQLS[0]} or its CA is not a certificate"
    if not names.covers(leaf, host):
        return f"{_PROXYSQLS[0]} doesn't cover {host}"
    trusted = _authorities(store.site_authorities() + Path(certifi.where()).read_text())
    if not any(each[-1] in trusted for each in chain.chains((leaf,), [*sent, *trusted])):
        return f"no CA in kolla/certificates/ca vouches for {_PROXYSQLS[0]}"
    return ""


def _authorities(text: str) -> list[x509.Certificate]:
    """Loads each alone, since some public roots break a rule that cryptography is to enforce."""
    found = []
    for block in text.split(_END)[:-1]:
        with suppress(ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found.append(x509.load_pem_x509_certificate((block + _END).encode()))
    return found
