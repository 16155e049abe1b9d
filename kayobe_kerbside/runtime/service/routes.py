"""The API of sessions, as HTTP. The manual's page on sessions describes it."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

import iso8601
from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Request, Response
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable
from werkzeug.routing import Map, Rule

from ...wire.sessions import PATH, TOKEN_HEADER
from .. import log
from ..history import History, Row
from . import callers, rules
from .desk import CLOSE, LIST, Desk

PAGE, MOST = 100, 1000
MOST_BYTES = 64 * 1024
_TEXT = (
    "id", "user_id", "user_name", "project_id", "project_name", "server_id", "server_name",
    "address", "node", "reason", "closed_by",
)  # fmt: skip

Json = dict[str, Any]


def application(
    history: History, terminate: Callable[[Row], None], usable_seconds: int
) -> Callable[..., Any]:
    @Request.application
    def serve(request: Request) -> Response:
        request.max_content_length = MOST_BYTES
        try:
            caller = callers.identify(request.headers.get(TOKEN_HEADER, ""))
            view, values = _ROUTES.bind_to_environ(request).match()
            desk = Desk(history, terminate, usable_seconds, caller, rules.for_caller(caller))
            return _reply(200, view(desk, request, **values))
        except HTTPException as error:
            return _error(error)
        except SQLAlchemyError as error:
            log.say(f"The history can't be read or written: {log.reason(error)}")
            return _error(ServiceUnavailable("Kerbside's database doesn't answer."))

    return serve


def _list(desk: Desk, request: Request) -> Json:
    asked = request.args
    server, user = asked.get("server", ""), asked.get("user", "")
    whose = desk.whose(LIST, _flag(asked.get("all_projects")), server, user)
    try:
        limit = min(int(asked.get("limit", PAGE)), MOST)
        since = int(iso8601.parse_date(asked["since"]).timestamp()) if "since" in asked else None
        if limit < 1:
            raise ValueError
    except (ValueError, OverflowError):
        raise BadRequest("limit must be a positive number, and since an ISO 8601 time.") from None
    after = desk.one(LIST, asked["marker"]) if "marker" in asked else None
    rows = desk.history.page(whose, _flag(asked.get("ended")), since, after, limit + 1)
    return {
        "sessions": [_shown(row) for row in rows[:limit]],
        "next_marker": rows[limit - 1].id if len(rows) > limit else None,
    }


def _show(desk: Desk, _: Request, id: str) -> Json:
    row = desk.one(LIST, id)
    return {"session": _shown(row), "obstacle": desk.obstacle(row)}


def _close(desk: Desk, request: Request) -> Json:
    asked = request.get_json(silent=True)
    if not isinstance(asked, dict) or sum(key in asked for key in ("server", "user", "ids")) != 1:
        raise BadRequest("The body must be JSON with one of server, user and ids.")
    if "ids" in asked:
        if not (isinstance(asked["ids"], list) and 0 < len(asked["ids"]) <= MOST):
            raise BadRequest(f"ids must be a list of up to {MOST} sessions.")
        rows: Any = [desk.one(CLOSE, id) for id in dict.fromkeys(map(_name, asked["ids"]))]
    else:
        server, user = (_name(asked[key]) if key in asked else "" for key in ("server", "user"))
        rows = desk.usable(desk.whose(CLOSE, _flag(asked.get("all_projects")), server, user))
    closed = desk.close(rows)
    return {"sessions": list(map(_shown, closed)), "revoked": len(rows) - len(closed)}


_ROUTES = Map(
    [
        Rule(PATH, methods=["GET"], endpoint=_list),
        Rule(f"{PATH}/close", methods=["POST"], endpoint=_close),
        Rule(f"{PATH}/<id>", methods=["GET"], endpoint=_show),
    ],
    merge_slashes=False,
)


def _name(given: object) -> str:
    """An empty one would match every session."""
    if not (isinstance(given, str) and given and given.encode(errors="ignore").decode() == given):
        raise BadRequest("A name or an ID must be text, and not empty.")
    return given


def _flag(given: object) -> bool:
    return str(given).lower() in ("true", "1", "yes", "on")


def _shown(row: Row) -> Json:
    times = {f"{name}_at": _time(getattr(row, name)) for name in ("started", "ended")}
    return {name: getattr(row, name) or None for name in _TEXT} | times


def _time(seconds: int | None) -> str | None:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%FT%TZ}" if seconds else None


def _error(error: HTTPException) -> Response:
    return _reply(error.code or 500, {"error": {"code": error.code, "message": error.description}})


def _reply(status: int, body: Json) -> Response:
    headers = {"Cache-Control": "no-store"}
    return Response(json.dumps(body), status, headers, mimetype="application/json")
