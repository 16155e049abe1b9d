"""Our one way into Horizon. Whatever goes wrong behind it costs the button, and nothing else."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

LOG = logging.getLogger("horizon.kerbside")
PATH, SESSIONS_PATH = "kerbside/desktop/", "kerbside/sessions/"
_SESSIONS = re.compile(f"/{SESSIONS_PATH}(?:([A-Za-z0-9_-]+)/)?$")
_OURS = re.compile(f"/{PATH}(?P<what>status|[0-9a-f-]{{36}})/(?P<browser>browser/)?$")


class Desktops:
    def __init__(self, get_response: Callable[[Any], Any]) -> None:
        self._horizon = get_response
        self._lock = threading.Lock()
        self._fault: str | None = None  # Empty once the button is there.

    def __call__(self, request: Any) -> Any:
        with self._lock:  # Only at a request are Horizon's panels all loaded.
            if self._fault is None:
                self._fault = _add_button()
        try:
            response = self._answer(request)
        except Exception:
            LOG.exception("A page for desktops failed")
            response = None
        return self._horizon(request) if response is None else response

    def _answer(self, request: Any) -> Any:
        if (asked := _OURS.search(request.path)) and asked["what"] == "status":
            return _ours("status").answer(request, self._fault)
        if asked and not self._fault:
            return _ours("browser" if asked["browser"] else "views").open_desktop(
                request, asked["what"]
            )
        if (asked := _SESSIONS.search(request.path)) and not self._fault:
            return _ours("sessions_page").serve(request, asked[1])
        return None


def _add_button() -> str:
    try:
        _ours("browser").take_console_tab()
        _ours("action").add()
        _ours("sessions_page").add_to_menu()
    except Exception as error:
        LOG.exception("Horizon goes on without the action Open desktop")
        return f"{type(error).__name__}: {error}"
    return ""


def _ours(module: str) -> Any:
    return import_module(f".{module}", __package__)
