"""HTTP requests that follow no redirect, and use no web proxy."""

from __future__ import annotations

import http.client
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib import request
from urllib.error import URLError

from .scrub import one_line
from .sockets import Fault

MOST_BYTES = 2**20


class Reply(NamedTuple):
    status: int
    text: str
    headers: Any  # A mapping that takes no notice of case.


class Web(NamedTuple):
    """Makes requests with urllib, which logs no URL at any level. They raise ``Fault``."""

    context: ssl.SSLContext
    seconds: float

    def ask(
        self, url: str, headers: Mapping[str, str] | None = None, body: bytes | None = None
    ) -> Reply:
        opener = request.OpenerDirector()
        for handler in (
            request.HTTPHandler(),
            request.HTTPSHandler(context=self.context),
            request.UnknownHandler(),
        ):
            opener.add_handler(handler)
        try:
            asked = request.Request(url, body, dict(headers or {}))
            with opener.open(asked, timeout=self.seconds) as reply:
                text = reply.read(MOST_BYTES).decode(errors="replace")
                return Reply(reply.status, text, reply.headers)
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = error.reason if isinstance(error, URLError) else error
            is_untrusted = isinstance(reason, ssl.SSLCertVerificationError)
            raise Fault("untrusted" if is_untrusted else "closed", one_line(str(reason))) from None
