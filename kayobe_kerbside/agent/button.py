"""Asks the Horizon on this host about the action "Open desktop"."""

from __future__ import annotations

import json
from contextlib import ExitStack, suppress
from typing import TypedDict
from urllib.parse import urlsplit

from ..common import fetch, tls
from ..common.scrub import one_line
from ..common.sockets import Deadline, Fault, dial, in_url

# A worker's first request loads all of Horizon's panels.
SECONDS = 30


class ButtonStatus(TypedDict):
    silence: str  # Why Horizon didn't answer.
    stamp: str  # Empty where it runs none of our code.
    fault: str  # Why it has no button.
    door: str  # Why it gets no answer from Kerbside.


def status(scheme: str, address: str, port: int) -> ButtonStatus:
    found, deadline = ButtonStatus(silence="", stamp="", fault="", door=""), Deadline(SECONDS)
    url = urlsplit(f"{scheme}://{in_url(address)}:{port}/kerbside/desktop/status/")
    try:
        with ExitStack() as held, suppress(ValueError):
            sock = held.enter_context(dial([address], port, deadline))
            if scheme == "https":  # Nothing secret is sent, and the peer is this host.
                sock = held.enter_context(tls.handshake(sock, tls.unverified(), address, deadline))
            found.update(json.loads(fetch.get(sock, url, deadline, 64 * 1024)))
    except Fault as fault:
        _, _, http = fault.code.partition("http-")
        if http != "404":
            found["silence"] = f"it gives the error {http}" if http else one_line(fault.detail)
    return found
