"""Tells validation whether the button is there, and whether Kerbside can be reached from here."""

from __future__ import annotations

from typing import Any

from django.conf import settings
from django.http import JsonResponse

from ..common.scrub import one_line
from ..common.sockets import Fault
from . import door


def answer(request: Any, fault: str) -> Any:
    """Answers a caller on Horizon's own host. None for one that came through a load balancer."""
    if "X-Forwarded-For" in request.headers or not _is_local(request):
        return None
    return JsonResponse(
        {
            "stamp": settings.KERBSIDE_DOOR["stamp"],
            "fault": one_line(fault),
            "door": _door_fault(),
        }
    )


def _is_local(request: Any) -> bool:
    return request.META["REMOTE_ADDR"] in settings.KERBSIDE_DOOR["hosts"]


def _door_fault() -> str:
    """Asks the front door with no token, to which Kerbside itself answers 401."""
    try:
        status = door.web().ask(settings.KERBSIDE_DOOR["inside"]).status
    except Fault as fault:
        return fault.detail
    return "" if status == 401 else f"it answered {status}"
