"""The files in a site's kolla/certificates."""

from collections.abc import Mapping

from kayobe_kerbside.problems import Problem

CERT = "kerbside-cert.pem"
KEY = "kerbside-key.pem"
CA = "kerbside-ca.pem"
CA_KEY = "kerbside-ca-key.pem"


def where(name: str) -> str:
    return f"kolla/certificates/{name}"


def missing(files: Mapping[str, str]) -> list[Problem]:
    """Gives one problem for each file that Kerbside needs and the site lacks."""
    present = ", ".join(name for name in (CERT, KEY, CA, CA_KEY) if name in files)
    fix = (
        f"restore or supply it, or remove {present} to have a certificate issued"
        if present
        else "run kerbside-certificates.yml and commit what it writes, or supply your own files"
    )
    absent = (name for name in (CERT, KEY, CA) if name not in files)
    return [Problem("the file is missing", where(name), fix) for name in absent]
