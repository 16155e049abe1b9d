"""Asks the API of sessions as the logged-in user, so its policy alone says what they may do."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import quote, urlencode

from ..common import handout, sessions
from ..common.handout import Denied, NoConsole
from ..common.sockets import Fault
from . import door, views

SECONDS = 15  # Ending a session takes up to five.


def listed(request: Any, **query: object) -> Any:
    return _ask(request, f"?{urlencode(query)}")


def shown(request: Any, session: str) -> Any:
    return _ask(request, f"/{quote(session, safe='')}")


def close(request: Any, session: str) -> Any:
    return _ask(request, "/close", {"ids": [session]})


def _ask(request: Any, path: str, body: object = None) -> Any:
    """Raises ``NoConsole``, with a sentence for the user."""
    if not (ours := views.front_door(request)):
        raise Denied("This region of the cloud keeps no record of desktop sessions.")
    url = door.from_here(ours + sessions.PATH + path)
    headers = {sessions.TOKEN_HEADER: request.user.token.id, "Content-Type": "application/json"}
    try:
        status, text, _ = door.web(SECONDS).ask(
            url, headers, json.dumps(body).encode() if body else None
        )
        answer = json.loads(text)
    except (Fault, ValueError):
        raise NoConsole(views.SILENT) from None
    if status == 200:
        return answer
    if status == 401:
        raise Denied(handout.LOG_IN_AGAIN)
    raise (Denied if status == 403 else NoConsole)(answer["error"]["message"])
