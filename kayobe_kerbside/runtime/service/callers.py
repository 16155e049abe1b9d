"""Who is calling. A token may validate itself, so this takes no power of Kerbside's account."""

from __future__ import annotations

import re

from keystoneauth1 import access, exceptions, token_endpoint
from keystoneauth1.access import AccessInfo
from keystoneclient.v3.client import Client
from werkzeug.exceptions import ServiceUnavailable, Unauthorized

from .. import clouds

_TOKEN = re.compile(r"[!-~]{1,4096}")


def identify(token: str) -> AccessInfo:
    """Raises ``Unauthorized`` or ``ServiceUnavailable``. Nothing of the token is kept."""
    refusal = Unauthorized("This needs a valid Keystone token.")
    if not _TOKEN.fullmatch(token):
        raise refusal
    source = clouds.sources()[0]
    url = f"{source['url'].rstrip('/').removesuffix('/v3')}/v3"
    session = clouds.session(token_endpoint.Token(url, token), source.get("verify", True))
    try:
        body = Client(session=session).tokens.get_token_data(token, include_catalog=False)
    except (exceptions.Unauthorized, exceptions.Forbidden, exceptions.NotFound):
        raise refusal from None
    except exceptions.ClientException:
        raise ServiceUnavailable("Keystone doesn't answer.") from None
    return access.create(body=body)
