"""Puts admission and the record in front of each of Kerbside's ways to a console file."""

from collections.abc import Callable, Sequence
from typing import Any

from kerbside import api, consoletoken, db
from kerbside.config import config

from ...common import sessions as wire
from ...common import vv
from ...common.scrub import one_line
from .. import settings
from ..api.middleware import CALLERS_TOKEN, ONCE_SENT
from ..cloud.clouds import Unavailable
from ..proxy.proxies import demands_tls
from ..sessions.admission import Admissions, Refusal
from ..sessions.history import History
from ..sessions.issuing import FileRequest, Issuer
from ..sessions.lifecycle import Lifecycle
from ..sessions.tables import Row
from ..sessions.urls import Url
from . import tables

_OPTIONS = settings.options()
HISTORY = History(tables.ENGINE)
FILE_SECONDS: int = config.CONSOLE_TOKEN_DURATION * 60

_LIFECYCLE = Lifecycle(HISTORY, config.NODE_NAME)
_ISSUER = Issuer(_LIFECYCLE, Admissions(HISTORY, _OPTIONS.require_user, _OPTIONS.token_seconds))
_terminate = db.terminate_session

_STATUS = {
    wire.REJECTED_LOGIN: 401,
    wire.NO_INSTANCE: 404,
    wire.IN_USE: 409,
    wire.PAUSED: 423,
    wire.USED_URL: 410,
}
_OPENS_NOTHING = {"token": "check", "session_id": ""}
_QUESTION = """\
{% extends "base.html" %}
{% block content %}
<p>{{ who }} If you take it over, their window closes.</p>
<p>
<a class="sf-btn" href="?{{ parameter }}={{ session }}">Take over</a>
<a class="sf-btn" href="/console">Cancel</a>
</p>
{% endblock %}
"""


def tell_to_end(rows: Sequence[Row], reason: str, by: str = "") -> None:
    """Revokes their passwords at once, and has their nodes end them within seconds."""
    _LIFECYCLE.close(rows, reason, by)
    for row in rows:
        if not row.ended:
            _terminate(row.id, row.source, row.server_id, reason=reason)
            _audit(row.source, row.server_id, row.id, f"Session {reason}{by and f' by {by}'}")


def install() -> None:
    api.NovaToken.get = _for_a_url(api.NovaToken.get)
    db.add_console = _admitting(db.add_console)
    web = api.ConsolesProxyVirtViewer
    web.get = api.verify_token(_for_the_web_ui(web.get))
    consoletoken.create_token = _recording(consoletoken.create_token)
    db.terminate_session = _from_the_web_ui


def _for_a_url(console_file: Callable[..., Any]) -> Callable[..., Any]:
    def get(resource: Any) -> Any:
        request, state = api.flask.request, api.flask.g
        state.url = Url(HISTORY, request.args.get("token", ""))
        response = _answer(lambda: console_file(resource))
        if "session_id" in state and request.method == "GET":
            response.headers[wire.ID_HEADER] = state.session_id
            request.environ[ONCE_SENT] = state.url.mark_delivered
        return response

    return get


def _admitting(add_console: Callable[..., Any]) -> Callable[..., Any]:
    """Admits a URL that Nova has vouched for, before Kerbside changes the console's address."""

    def add(**console: Any) -> Any:
        request, state = api.flask.request, api.flask.g
        token, is_check = request.environ[CALLERS_TOKEN], wire.CHECK in request.args
        _admit(console["source"], console["uuid"], url=state.url, token=token, is_check=is_check)
        # The web UI writes the name into its files, where a new line would begin an option.
        name = one_line(state.admitted.get("server_name", ""), limit=255) or console["uuid"]
        if "browser" in request.args and not console["secure_port"]:
            console["secure_port"] = _tls_port(console)
        return add_console(**{"name": name} | console)

    return add


def _tls_port(console: dict[str, Any]) -> int | None:
    """Finds what Nova withholds for a URL of the type spice-html5, on a cloud whose QEMUs use TLS.

    libvirt takes the next free port. Where that isn't the very next, the guard refuses the login.
    """
    has_ca = (db.get_source(console["source"]) or {}).get("ca_cert")
    # A guest that started before the cloud had TLS has none, and the next port is its neighbour's.
    if not (has_ca and demands_tls(console["hypervisor"], console["insecure_port"])):
        return None
    known = db.get_console(console["source"], console["uuid"]) or {}
    has_stayed = all(known.get(key) == console[key] for key in ("hypervisor", "insecure_port"))
    return int((has_stayed and known["secure_port"]) or console["insecure_port"] + 1)


def _for_the_web_ui(console_file: Callable[..., Any]) -> Callable[..., Any]:
    def get(resource: Any, source: str, uuid: str) -> Any:
        def admitted() -> Any:
            if tables.is_nova(source) and db.get_console(source, uuid):
                _admit(source, uuid, web_user=api.flask.g.web_user)
            return console_file(resource, source=source, uuid=uuid)

        response = _answer(admitted)
        is_person = "text/html" in api.flask.request.headers.get("Accept", "")
        if is_person and (session := response.headers.get(wire.OCCUPANT_HEADER)):
            who = response.get_data(as_text=True)
            asked = {"who": who, "parameter": wire.TAKE_OVER, "session": session}
            return api.flask.Response(api.flask.render_template_string(_QUESTION, **asked))
        return response

    return get


def _admit(source: str, uuid: str, **how: Any) -> None:
    state, take_over = api.flask.g, api.flask.request.args.get(wire.TAKE_OVER, "")
    state.file_request = FileRequest(source, uuid.lower(), take_over=take_over, **how)
    state.admitted, state.limits = _ISSUER.admit(state.file_request)


def _recording(create_token: Callable[..., Any]) -> Callable[..., Any]:
    def create(source: str, uuid: str) -> Any:
        state = api.flask.g
        if "admitted" not in state:  # Not Nova's. If it were, the guard would refuse it.
            return create_token(source, uuid)
        if state.file_request.is_check:
            return _OPENS_NOTHING
        token = create_token(source, uuid)
        _ISSUER.record(state.file_request, token["session_id"], state.admitted)
        state.session_id = token["session_id"]
        who = state.admitted.get("user_name") or "someone who didn't log in"
        _audit(source, uuid, state.session_id, f"Gave a console file to {who}")
        return token

    return create


def _answer(console_file: Callable[[], Any]) -> Any:
    try:
        response = console_file()
        if "admitted" in api.flask.g and response.status_code == 200:
            # A viewer would otherwise try each channel in plaintext first, at two round trips.
            response.set_data(
                vv.changed(response.get_data(as_text=True), {"secure-channels": "all"})
            )
            if api.flask.g.limits:
                response.headers[wire.LIMITS_HEADER] = api.flask.g.limits
        return response
    except Unavailable as outage:
        return api.flask.Response(str(outage), 500, mimetype="text/plain")
    except Refusal as refusal:
        headers = {wire.REFUSAL_HEADER: refusal.reason}
        if refusal.reason == wire.IN_USE and refusal.session:
            headers[wire.OCCUPANT_HEADER] = refusal.session
        status = _STATUS.get(refusal.reason, 403)
        return api.flask.Response(str(refusal), status, headers, mimetype="text/plain")


def _from_the_web_ui(session_id: str, *more: Any, **options: Any) -> None:
    if row := HISTORY.get(session_id):
        _LIFECYCLE.close([row], wire.CLOSED, api.session_username())
        _audit(row.source, row.server_id, row.id, f"Session closed by {api.session_username()}")
    _terminate(session_id, *more, **options)


def _audit(source: str, uuid: str, session: str, message: str) -> None:
    """Adds who did it to the audit trail, where Kerbside's own events name nobody."""
    db.add_audit_event(source, uuid, session, None, None, None, message)
