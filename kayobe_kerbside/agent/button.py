"""Asks the Horizon on this host about the action "Open desktop"."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TypedDict

from ..common import tls
from ..common.scrub import one_line
from ..common.sockets import Fault, in_url
from ..common.web import Web

# A worker's first request loads all of Horizon's panels.
SECONDS = 30


class ButtonStatus(TypedDict):
    silence: str  # Why Horizon didn't answer.
    stamp: str  # Empty where it runs none of our code.
    fault: str  # Why it has no button.
    door: str  # Why it gets no answer from Kerbside.


def status(scheme: str, address: str, port: int) -> ButtonStatus:
    found = ButtonStatus(silence="", stamp="", fault="", door="")
    url = f"{scheme}://{in_url(address)}:{port}/kerbside/desktop/status/"
    try:
        with suppress(ValueError):  # Nothing secret is sent, and the peer is this host.
            reply = Web(tls.unverified(), SECONDS, most_bytes=64 * 1024).ask(url)
            found.update(json.loads(reply.require_ok()))
    except Fault as fault:
        _, _, http = fault.code.partition("http-")
        if http != "404":
            found["silence"] = f"it gives the error {http}" if http else one_line(fault.detail)
    return found
