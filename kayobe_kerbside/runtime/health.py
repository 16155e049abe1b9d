"""The containers' own health checks. Each judges its own container alone."""

from __future__ import annotations

from ..wire import tls
from ..wire.sockets import Fault, in_url
from ..wire.web import Web
from . import settings, state

_SECONDS = 5


def check_api() -> None:
    address, port, certificate, _ = settings.listener()
    url = f"{'https' if certificate else 'http'}://{in_url(address)}:{port}/healthz"
    try:
        status = Web(tls.unverified(), _SECONDS).ask(url).status
    except Fault as fault:
        raise settings.Failure(f"The API doesn't answer: {fault.detail}") from None
    # Out of the pool, for a drain or for the proxy's sake, is no fault of this container.
    if status not in (200, 503):
        raise settings.Failure(f"The API answers {status}")


def check_proxy() -> None:
    if not state.proxy_answers():
        raise settings.Failure("The proxy doesn't answer a SPICE link; see kerbside-proxy.log")
