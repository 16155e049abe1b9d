"""How Horizon reaches Kerbside. ``KERBSIDE_DOOR`` is among its settings."""

from __future__ import annotations

import ssl
from functools import cache

from django.conf import settings

from ..wire import tls

SECONDS = 5


def from_here(url: str) -> str:
    """Users may be the only ones who reach the public side. Another region's URL stays as it is."""
    base, _, query = url.partition("?")
    door = settings.KERBSIDE_DOOR
    return f"{door['inside']}?{query}" if base == door["public"] else url


@cache
def trust() -> ssl.SSLContext:
    """As Horizon trusts the cloud's APIs."""
    if settings.OPENSTACK_SSL_NO_VERIFY:
        return tls.unverified()
    context = tls.trusting("", system=True, check_name=True)
    if settings.OPENSTACK_SSL_CACERT:
        context.load_verify_locations(settings.OPENSTACK_SSL_CACERT)
    return context
