"""The page "Desktop sessions", and the page of one session."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import horizon
from django import shortcuts
from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse
from django.template import engines
from django.utils.cache import add_never_cache_headers
from django.views.decorators.csrf import csrf_protect
from horizon import messages
from horizon.utils.functions import get_page_size

from ..common.handout import Denied, NoConsole
from ..common.session_facts import COLUMNS, facts
from . import sessions_api, views
from .middleware import SESSIONS_PATH
from .sessions_table import Filters, SessionsTable, local_time

_PAGE = """\
{% extends "base.html" %}
{% block title %}{{ page_title }}{% endblock %}
{% block page_header %}<div class="page-header"><h1>{{ page_title }}</h1></div>{% endblock %}
{% block main %}
{% if filters %}
<form class="form-inline" id="session-filters" style="margin-bottom: 1em">
{% for field in filters %}
  <div class="form-group{% if field.errors %} has-error{% endif %}" style="margin: 0 1em .5em 0">
    <label for="{{ field.id_for_label }}" style="display: block">{{ field.label }}</label>
    {{ field }}
  </div>
{% endfor %}
  <button class="btn btn-primary" style="margin-top: 1.2em">Filter</button>
</form>
{% endif %}
{% if problem %}<div class="alert alert-danger">{{ problem }}</div>{% endif %}
{% if diagnosis %}<p class="alert alert-{{ tone }}" id="diagnosis">{{ diagnosis }}</p>{% endif %}
{% if table %}{{ table.render }}{% endif %}
{% if facts %}
<table class="table table-condensed" id="facts">
{% for label, values in facts.items %}
  <tr>
    <th style="width: 20em">{{ label }}</th>
    <td class="word-break">{% for one in values %}<div>{{ one }}</div>{% empty %}-{% endfor %}</td>
  </tr>
{% endfor %}
</table>
{% endif %}
{% endblock %}
"""
_TIMES = ("Started", "Ended", "Last Input")


class DesktopSessions(horizon.Panel):  # type: ignore[misc]
    name = "Desktop sessions"
    slug = "desktop_sessions"

    def allowed(self, context: Any) -> bool:
        return bool(views.front_door(context["request"]))

    def get_absolute_url(self) -> str:
        return f"{settings.WEBROOT}{SESSIONS_PATH}"


def add_to_menu() -> None:
    """Lists it under Compute. Horizon's URLs are fixed by now, so the middleware serves it."""
    dashboard = horizon.get_dashboard("project")
    dashboard._register(DesktopSessions)
    if group := dashboard.get_panel_group("compute"):
        group.panels.append(DesktopSessions.slug)


@csrf_protect  # type: ignore[untyped-decorator]
def serve(request: Any, session: str | None) -> Any:
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    values: dict[str, Any] = {"page_title": "Desktop session" if session else DesktopSessions.name}
    try:
        if request.method == "POST":
            return _end(request)
        _one(request, session, values) if session else _many(request, values)
    except NoConsole as why:
        values["problem"] = str(why)
    dashboard = horizon.get_dashboard("project")
    request.horizon.update(dashboard=dashboard, panel=dashboard.get_panel(DesktopSessions.slug))
    response = HttpResponse(engines["django"].from_string(_PAGE).render(values, request))
    add_never_cache_headers(response)
    return response


def _end(request: Any) -> Any:
    """Looks the session up by itself, since the list may have moved on since it was shown."""
    *_, session = SessionsTable.check_handler(request)
    table = SessionsTable(request, [sessions_api.shown(request, session or "-")["session"]])
    if table.data[0]["ended_at"]:
        messages.info(request, "That session had ended already.")
        return shortcuts.redirect(request.get_full_path())
    return table.maybe_handle() or shortcuts.redirect(request.get_full_path())


def _many(request: Any, values: dict[str, Any]) -> None:
    filters = values["filters"] = Filters(request.GET)
    for field in filters.fields.values():
        field.widget.attrs["class"] = "form-control"
    if not filters.is_valid():
        raise NoConsole(
            " ".join(f"{each.label}: {each.errors[0]}" for each in filters if each.errors)
        )
    query = filters.query() | {"limit": get_page_size(request)}
    query |= {"marker": marker} if (marker := request.GET.get("marker")) else {}
    page = None
    with suppress(Denied):  # The policy says who sees more than their own project.
        page = sessions_api.listed(request, **query, all_projects=True)
    page = page or sessions_api.listed(request, **query)
    table = values["table"] = SessionsTable(request, page["sessions"])
    # Horizon keeps these in what all requests share.
    table.has_more_data, table.has_prev_data = lambda: page["next_marker"], lambda: marker


def _one(request: Any, session: str, values: dict[str, Any]) -> None:
    shown = sessions_api.shown(request, session)
    found = facts(shown)
    found |= {label: local_time(found[label]) for label in _TIMES}
    found["Viewer Stopped Reading"] = "Yes" if found["Viewer Stopped Reading"] else "No"
    values["diagnosis"] = found.pop("Diagnosis")
    values["tone"] = "warning" if shown["slow_at"] else "info"
    values["table"] = SessionsTable(request, [shown["session"]])
    values["facts"] = {
        label: value if isinstance(value, list) else [value] * (value is not None)
        for label, value in sorted(found.items(), key=lambda fact: fact[0] in COLUMNS)
    }
