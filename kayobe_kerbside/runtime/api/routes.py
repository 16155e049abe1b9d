"""The API of sessions, as HTTP. The manual's page on sessions describes it."""

import json
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

from keystoneauth1.exceptions import ClientException
from pydantic import ValidationError
from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Request, Response
from werkzeug.exceptions import (
    BadRequest,
    Forbidden,
    HTTPException,
    ServiceUnavailable,
    Unauthorized,
)
from werkzeug.routing import Map, Rule

from ...common.sessions import NODES, PATH, REFUSALS, SERVICE_TYPE, TOKEN_HEADER
from .. import log
from ..cloud import keystone
from ..cloud.keystone import Caller
from ..cloud.policy import CLOSE, LIST, LIST_NODES, SHOW_HYPERVISOR
from ..log import LOG
from ..sessions import declared, nodes
from ..sessions.activity import transfers_of
from ..sessions.figures import Figures, diagnose
from ..sessions.history import History, Span
from ..sessions.tables import EVENT, MOVE, REFUSAL, Row
from . import access_rules
from .requests import CloseRequest, ListRequest, RefusalsRequest
from .service import Close, SessionService

_TEXT = (
    "id", "user_id", "user_name", "project_id", "project_name", "server_id", "server_name",
    "address", "node", "reason", "closed_by", "viewer", "profile",
)  # fmt: skip
_OF_A_REFUSAL = (
    "reason", "session_id", "user_id", "user_name", "project_id", "server_id", "server_name",
    "address", "node",
)  # fmt: skip

Json = dict[str, Any]


def application(history: History, tell_to_end: Close, file_seconds: int) -> Callable[..., Any]:
    @Request.application
    def serve(request: Request) -> Response:
        try:
            service = SessionService(history, tell_to_end, file_seconds, _caller(request))
            view, values = _ROUTES.bind_to_environ(request).match()
            return _reply(200, view(service, request, **values))
        except HTTPException as error:
            return _error(error)
        except ValidationError as error:
            first = error.errors()[0]
            what = first["loc"][0] if first["loc"] else "The body"
            return _error(BadRequest(f"{what}: {first['msg'].removeprefix('Value error, ')}."))
        except ClientException:
            return _error(ServiceUnavailable("Keystone doesn't answer."))
        except SQLAlchemyError as error:
            LOG.warning(f"The history can't be read or written: {log.reason(error)}")
            return _error(ServiceUnavailable("Kerbside's database doesn't answer."))

    return serve


def _caller(request: Request) -> Caller:
    if not (caller := keystone.of_this_cloud().identify(request.headers.get(TOKEN_HEADER, ""))):
        raise Unauthorized("This needs a valid Keystone token.")
    if not access_rules.allow(caller, request.method, request.path):
        raise Forbidden(f"Your credential's access rules for {SERVICE_TYPE} don't allow this.")
    return caller


def _list(service: SessionService, request: Request) -> Json:
    asked = ListRequest.model_validate(request.args.to_dict())
    wanted, limit = service.listing(asked), asked.limit
    after = service.one(LIST, asked.marker) if asked.marker else None
    rows = service.history.page(
        wanted, asked.ended, Span(asked.since, asked.until), after, limit + 1
    )
    return {
        "sessions": [_shown(row) for row in rows[:limit]],
        "next_marker": rows[limit - 1].id if len(rows) > limit else None,
    }


def _list_refusals(service: SessionService, request: Request) -> Json:
    asked = RefusalsRequest.model_validate(request.args.to_dict())
    span, before, limit = Span(asked.since, asked.until), int(asked.marker or 0), asked.limit
    rows = service.history.refusals(service.listing(asked), span, before, limit + 1)
    return {
        "refusals": [{"id": str(row.number)} | _event(row, *_OF_A_REFUSAL) for row in rows[:limit]],
        "next_marker": str(rows[limit - 1].number) if len(rows) > limit else None,
    }


def _list_nodes(service: SessionService, _: Request) -> Json:
    service.require(LIST_NODES)
    found = nodes.listed(service.history)
    for node in found:
        node["seen_at"] = _time(node.pop("seen"))
        node["certificate_ends_at"] = _time(node.pop("certificate_ends"))
    return {"nodes": found}


def _show(service: SessionService, _: Request, id: str) -> Json:
    row = service.one(LIST, id)
    obstacle, by = service.obstacle(row)
    figures = Figures.from_text(row.figures)
    slow_at, diagnosis = diagnose(figures)
    may_know = row.host and service.may(SHOW_HYPERVISOR, row)

    def events(kind: str, *fields: str) -> list[Json]:
        found = service.history.events(EVENT.session_id == row.id, EVENT.kind == kind)
        return [_event(each, *fields) for each in found]

    return {
        "session": _shown(row),
        "obstacle": obstacle or None,
        "obstacle_by": by or None,
        "figures": figures._asdict() | {"last_input_at": _time(row.last_input)},
        "slow_at": slow_at,
        "diagnosis": diagnosis,
        "hypervisor": declared.hypervisor(service.history, row.host) if may_know else None,
        "transfers": transfers_of(service.history, row.id),
        "moves": events(MOVE, "node", "address"),
        "refusals": events(REFUSAL, "reason", "node", "address"),
    }


def _close(service: SessionService, request: Request) -> Json:
    asked = CloseRequest.model_validate_json(request.get_data())
    if asked.ids:
        done = service.close([service.one(CLOSE, id) for id in dict.fromkeys(asked.ids)])
    else:
        wanted = service.filter(CLOSE, asked.all_projects, asked.server, asked.user)
        done = service.close(service.closable(wanted))
    return {
        "sessions": list(map(_shown, done.sessions)),
        "revoked": done.revoked,
        "unknown": list(map(_shown, done.unknown)),
    }


_ROUTES = Map(
    [
        Rule(PATH, methods=["GET"], endpoint=_list),
        Rule(f"{PATH}/close", methods=["POST"], endpoint=_close),
        Rule(f"{PATH}/<id>", methods=["GET"], endpoint=_show),
        Rule(REFUSALS, methods=["GET"], endpoint=_list_refusals),
        Rule(NODES, methods=["GET"], endpoint=_list_nodes),
    ],
    merge_slashes=False,
)


def _shown(row: Row) -> Json:
    times = {f"{name}_at": _time(getattr(row, name)) for name in ("started", "ended")}
    return {name: getattr(row, name) or None for name in _TEXT} | times


def _event(row: Row, *fields: str) -> Json:
    return {"time": _time(row.time)} | {name: getattr(row, name) or None for name in fields}


def _time(seconds: int | None) -> str | None:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%FT%TZ}" if seconds else None


def _error(error: HTTPException) -> Response:
    return _reply(error.code or 500, {"error": {"code": error.code, "message": error.description}})


def _reply(status: int, body: Json) -> Response:
    headers = {"Cache-Control": "no-store"}
    return Response(json.dumps(body), status, headers, mimetype="application/json")
