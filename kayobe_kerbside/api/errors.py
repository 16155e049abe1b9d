"""What went wrong with an API, in plain words and with no exception's text."""

import re
from typing import Any
from urllib.parse import SplitResult, urlsplit

from requests.utils import get_environ_proxies

from kayobe_kerbside.common import reach
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.problems import Problem, sentence

# What a load balancer answers for an API that is down.
OUTAGES = (502, 503, 504)

_URL = re.compile(r"https?://[\w.:\[\]-]*[\w\]]")
# Requests passes on what failed only as text.
_CAUSES = {
    "CERTIFICATE_VERIFY_FAILED": "has a certificate that isn't trusted, or is for another name",
    "SSL": "doesn't complete a TLS handshake",
    "Failed to resolve|Name or service not known": "has a name that doesn't resolve",
    "Connection refused": "refuses the connection",
    "timed out": "doesn't answer in time",
    "Unable to establish connection|Max retries": "can't be reached",
    "iscover|versioned identity": "doesn't answer as an OpenStack API does",
}


def address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def proxy_for(url: str) -> tuple[str, SplitResult] | None:
    """The variable of the shell that sends this URL through a proxy, and that proxy."""
    proxies = get_environ_proxies(url)
    kind = next((kind for kind in (urlsplit(url).scheme, "all") if kind in proxies), None)
    if not kind:
        return None
    typed = proxies[kind]
    return f"{kind}_proxy", urlsplit(typed if "://" in typed else f"http://{typed}")


def dead_proxy(url: str) -> Problem | None:
    if (found := proxy_for(url)) and reach.reach([address(found[1].geturl())]) != ["open"]:
        return Problem(f"{_through(url)} doesn't answer", found[0], _past_proxy(url))
    return None


def _through(url: str) -> str:
    found = proxy_for(url)
    return (
        f"the proxy {found[1].netloc.rpartition('@')[2]} in this shell's {found[0]}"
        if found
        else ""
    )


def _past_proxy(url: str) -> str:
    return f"add {address(url)[0]} to no_proxy, or correct or unset the proxy"


def _url_in(error: Exception) -> str:
    found = _URL.search(f"{getattr(error, 'url', '')} {error}")
    return found[0] if found else ""


def status(error: Exception) -> int | None:
    return getattr(error, "http_status", None) or getattr(error, "status_code", None)


def _is_proxys(error: Exception) -> bool:
    return status(error) in (None, 407, *OUTAGES) and bool(_through(_url_in(error)))


def silent_api(connection: Any, error: Exception) -> str:
    """Names the API whose outage the error means, by the catalog that is already at hand."""
    if not (url := _url_in(error)) or status(error) not in (None, *OUTAGES):
        return ""
    access = connection.session.auth.auth_ref
    for service in access.service_catalog.catalog if access else ():
        if any(address(each["url"]) == address(url) for each in service["endpoints"]):
            return f"the API of {service['name'].capitalize()}"
    return f"the API at {url}"


def explain(error: Exception) -> str:
    if isinstance(error, ValueError | KeyError):
        return "the answer is not one that the API should give"
    url, said = _url_in(error), str(error)
    if _is_proxys(error):
        return f"{url} can't be reached through {_through(url)}"
    cause = next((cause for sign, cause in _CAUSES.items() if re.search(sign, said)), None)
    if cause and not getattr(error, "details", None):
        return f"{url or 'the API'} {cause}"
    return one_line(re.sub(r"^\w+(Exception|Error): ", "", said)).rstrip(".")


def advise(error: Exception, usual: str) -> str:
    """Gives the fix for the error, which is ``usual`` where no proxy is in the way."""
    if not _is_proxys(error):
        return usual
    fix = _past_proxy(_url_in(error))
    return sentence(fix) if usual[0].isupper() else fix
