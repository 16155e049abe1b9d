"""What Kerbside leaves out when it talks to a cloud: the region, and the system's CAs."""

from __future__ import annotations

import ssl
import tempfile
from functools import cache
from pathlib import Path

import certifi
import yaml

from . import settings

SITE_CAS = "etc/kerbside/cloud-ca.pem"


def region(url: str, username: str) -> str | None:
    """Of the source with this login. Without one, the catalog's first Nova would be asked."""
    sources = yaml.safe_load(settings.path("etc/kerbside/sources.yaml").read_bytes())
    ours = (each for each in sources if (each.get("url"), each.get("username")) == (url, username))
    return next((each.get("region_name") for each in ours), None)


@cache
def trusted(verify: bool | str) -> bool | str:
    """Kolla adds a site's CAs to the system's, and a bundle's path would replace them."""
    if verify != str(settings.path(SITE_CAS)):
        return verify
    bundles = filter(None, (certifi.where(), ssl.get_default_verify_paths().cafile, str(verify)))
    with tempfile.NamedTemporaryFile(suffix=".pem", delete=False) as both:
        both.write(b"\n".join(Path(bundle).read_bytes() for bundle in bundles))
    return both.name
