"""Notes who gets each console file, and ends sessions, through Kerbside's own functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from kerbside import api, consoletoken, db
from kerbside.config import config
from werkzeug.exceptions import HTTPException

from ...wire.sessions import ID_HEADER, NEEDS_USER, RESUME_SECONDS
from .. import log, names
from ..backlog import Backlog
from ..front import CALLERS_TOKEN
from ..history import ROW, History, Row
from ..service import callers
from . import tables

HISTORY = History(tables.ENGINE)
USABLE_SECONDS: int = max(RESUME_SECONDS, config.CONSOLE_TOKEN_DURATION * 60) + 30

_terminate = db.terminate_session
_later = cache(Backlog)  # Its thread has to start in the worker, after gunicorn has forked.


def terminate(row: Row) -> None:
    """Its password stops working at once, and its node ends it within seconds."""
    _terminate(row.id, row.source, row.server_id, reason="closed through the API of sessions")


def install(require_user: bool) -> None:
    api.NovaToken.get = _knowing_who(api.NovaToken.get, require_user)
    consoletoken.create_token = _recording(consoletoken.create_token)
    db.terminate_session = _from_the_web_ui


def _knowing_who(console_file: Callable[..., Any], require_user: bool) -> Callable[..., Any]:
    def get(resource: Any) -> Any:
        request, state = api.flask.request, api.flask.g
        if request.args.get("token"):
            try:
                caller = callers.identify(request.environ[CALLERS_TOKEN])
                state.who = {"user_id": caller.user_id, "user_name": caller.username}
            except HTTPException as error:
                if require_user:
                    return _refusal(error)
        response = console_file(resource)
        if "session_id" in state:
            response.headers[ID_HEADER] = state.session_id
        return response

    return get


def _refusal(error: HTTPException) -> Any:
    if error.code != 401:
        return api.flask.Response("The API of Keystone doesn't answer", 500, mimetype="text/plain")
    log.event("session-refusal", reason="no-user", node=config.NODE_NAME)
    how = "Use Open desktop in the dashboard, or openstack console open."
    return api.flask.Response(f"{NEEDS_USER}. {how}", 403, mimetype="text/plain")


def _recording(create_token: Callable[..., Any]) -> Callable[..., Any]:
    def create(source: str, uuid: str) -> Any:
        token, state = create_token(source, uuid), api.flask.g
        if tables.is_nova(source):
            id = state.session_id = token["session_id"]
            who = state.get("who") or {"user_name": api.session_username() or ""}
            with log.errors("A console file couldn't be recorded"):
                HISTORY.add(id, source=source, server_id=uuid.lower(), **who)
                _later().add(lambda: _name(id, source, uuid))
        return token

    return create


def _name(id: str, source: str, uuid: str) -> None:
    with log.errors(f"The name and the project of {uuid} couldn't be looked up"):
        if found := names.of_instance(source, uuid):
            HISTORY.set(ROW.id == id, **found)


def _from_the_web_ui(session_id: str, *more: Any, **options: Any) -> None:
    HISTORY.close([session_id], api.session_username())
    _terminate(session_id, *more, **options)
