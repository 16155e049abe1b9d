"""The containers' own health checks. Each judges its own container alone."""

from __future__ import annotations

import http.client
from contextlib import closing

from ..wire import tls
from . import settings, state

_SECONDS = 5


def check_api() -> None:
    address, port, certificate, _ = settings.listener()
    connection = (
        http.client.HTTPSConnection(address, port, timeout=_SECONDS, context=tls.unverified())
        if certificate
        else http.client.HTTPConnection(address, port, timeout=_SECONDS)
    )
    try:
        with closing(connection):
            connection.request("GET", "/healthz")
            status = connection.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        raise settings.Failure(f"The API doesn't answer: {error}") from None
    # Out of the pool, for a drain or for the proxy's sake, is no fault of this container.
    if status not in (http.client.OK, http.client.SERVICE_UNAVAILABLE):
        raise settings.Failure(f"The API answers {status}")


def check_proxy() -> None:
    if not state.proxy_answers():
        raise settings.Failure("The proxy doesn't answer a SPICE link; see kerbside-proxy.log")
