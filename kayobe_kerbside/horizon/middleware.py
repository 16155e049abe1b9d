"""Our one way into Horizon. Whatever goes wrong behind it costs the button, and nothing else."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

LOG = logging.getLogger("horizon.kerbside")
PATH = "kerbside/desktop/"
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
        asked = _OURS.search(request.path)
        response = self._answer(request, *asked.groups()) if asked else None
        return self._horizon(request) if response is None else response

    def _answer(self, request: Any, what: str, in_browser: str | None) -> Any:
        try:
            if what == "status":
                return _ours("status").answer(request, self._fault)
            view = _ours("browser" if in_browser else "views").open_desktop
            return None if self._fault else view(request, what)
        except Exception:
            LOG.exception("The action Open desktop failed")
            return None


def _add_button() -> str:
    try:
        _ours("browser").take_console_tab()
        _ours("action").add()
    except Exception as error:
        LOG.exception("Horizon goes on without the action Open desktop")
        return f"{type(error).__name__}: {error}"
    return ""


def _ours(module: str) -> Any:
    return import_module(f".{module}", __package__)
