"""What Kerbside leaves out when it talks to a cloud: the region, a time limit and the CAs."""

import ssl
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import certifi
import yaml
from keystoneauth1.identity import v3
from keystoneauth1.plugin import BaseAuthPlugin
from keystoneauth1.session import Session

from .. import settings

SITE_CAS = "etc/kerbside/cloud-ca.pem"
SECONDS = 15
_LOGIN = ("username", "password", "project_name", "user_domain_id", "project_domain_id")
_logged_in: dict[tuple[Any, ...], Session] = {}


class Unavailable(Exception):
    """Says which of the cloud's APIs gave no answer."""


def sources() -> list[dict[str, Any]]:
    """The first is the site's own cloud. A deploy may change the file at any time."""
    return list(yaml.safe_load(settings.path("etc/kerbside/sources.yaml").read_bytes()))


def session(auth: BaseAuthPlugin, verify: bool | str | None) -> Session:
    """Makes one with a time limit, or a Keystone or Nova that hung would hold a thread for ever."""
    verify = {"true": True, "none": True, "false": False}.get(str(verify).lower(), str(verify))
    # HAProxy could close a kept connection just as it was used again.
    once = {"Connection": "close"}
    return Session(auth=auth, verify=trusted(verify), timeout=SECONDS, additional_headers=once)


def as_account(source: Mapping[str, Any]) -> Session:
    """Gives a login that is kept, since Keystone takes 250 ms to check a password."""
    login, verify = {key: source[key] for key in _LOGIN}, source.get("verify", True)
    key = source["url"], verify, *login.values()
    if key not in _logged_in:
        _logged_in[key] = session(v3.Password(auth_url=source["url"], **login), verify)
    return _logged_in[key]


def region(url: str, username: str) -> str | None:
    """Finds that of the source with this login, or the catalog's first Nova would be asked."""
    login = url, username
    ours = (each for each in sources() if (each.get("url"), each.get("username")) == login)
    return next((each.get("region_name") for each in ours), None)


@cache
def trusted(verify: bool | str) -> bool | str:
    """Adds the system's CAs to a bundle's, as Kolla does. A bundle's path would replace them."""
    if verify != str(settings.path(SITE_CAS)):
        return verify
    bundles = filter(None, (certifi.where(), ssl.get_default_verify_paths().cafile, str(verify)))
    with tempfile.NamedTemporaryFile(suffix=".pem", delete=False) as both:
        both.write(b"\n".join(Path(bundle).read_bytes() for bundle in bundles))
    return both.name
