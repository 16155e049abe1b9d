"""How Horizon reaches Kerbside. ``KERBSIDE_DOOR`` is among its settings."""

from __future__ import annotations

import ssl
from functools import cache
from pathlib import Path

from django.conf import settings

from ..common import tls
from ..common.web import Web

SECONDS = 5


def from_here(url: str) -> str:
    """Turns to the inside, as only users may reach the public side. Another region's URL stays."""
    public, inside = (
        settings.KERBSIDE_DOOR[side].rpartition("/")[0] for side in ("public", "inside")
    )
    return inside + url.removeprefix(public) if url.startswith(f"{public}/") else url


def web(seconds: float = SECONDS) -> Web:
    """Makes a client with no web proxy, which is no way to the cloud's own APIs."""
    return Web(_trust(), seconds)


@cache
def _trust() -> ssl.SSLContext:
    """Trusts what Horizon does for the cloud's APIs. It too misses its CAs only at need."""
    if settings.OPENSTACK_SSL_NO_VERIFY:
        return tls.unverified()
    context, ca = tls.trusting("", system=True, check_name=True), settings.OPENSTACK_SSL_CACERT
    if ca and Path(ca).exists():
        context.load_verify_locations(**{"capath" if Path(ca).is_dir() else "cafile": ca})
    return context
