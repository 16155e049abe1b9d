"""The containers' own health checks. Each judges its own container alone."""

from ..common import tls
from ..common.sockets import Fault, in_url
from ..common.web import Web
from . import settings, state

_SECONDS = 5


def check_api() -> None:
    options = settings.options()
    scheme = "https" if options.tls_cert else "http"
    url = f"{scheme}://{in_url(options.address)}:{options.api_port}/healthz"
    try:
        status = Web(tls.unverified(), _SECONDS).ask(url).status
    except Fault as fault:
        raise settings.CommandError(f"The API doesn't answer: {fault.detail}") from None
    # Out of the pool, for a drain or for the proxy's sake, is no fault of this container.
    if status not in (200, 503):
        raise settings.CommandError(f"The API answers {status}")


def check_proxy() -> None:
    if not state.proxy_answers():
        raise settings.CommandError("The proxy doesn't answer a SPICE link; see kerbside-proxy.log")
