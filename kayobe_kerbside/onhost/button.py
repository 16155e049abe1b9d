"""Asks the Horizon on this host about the action "Open desktop"."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TypedDict

from ..wire import tls
from ..wire.sockets import Fault, in_url
from ..wire.web import Web

# A worker's first request loads all of Horizon's panels.
SECONDS = 30


class Status(TypedDict):
    silence: str  # Why Horizon didn't answer.
    stamp: str  # Empty where it runs none of our code.
    fault: str  # Why it has no button.
    door: str  # Why it gets no answer from Kerbside.


def status(scheme: str, address: str, port: int) -> Status:
    found = Status(silence="", stamp="", fault="", door="")
    url = f"{scheme}://{in_url(address)}:{port}/kerbside/desktop/status/"
    try:  # Nothing secret is sent, and the peer is this host.
        reply = Web(tls.unverified(), SECONDS).ask(url)
    except Fault as fault:
        return found | {"silence": fault.detail}
    if reply.status not in (200, 404):
        return found | {"silence": f"it gives the error {reply.status}"}
    with suppress(ValueError):  # Without our code, the answer is a page of Horizon's.
        found.update(json.loads(reply.text))
    return found
