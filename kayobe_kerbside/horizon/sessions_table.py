"""The table of sessions, and the form that narrows it."""

from __future__ import annotations

import re
from typing import Any

from django import forms
from django.conf import settings
from django.template.defaultfilters import date
from django.utils import dateparse, timezone
from horizon import tables

from ..common.handout import title
from ..common.session_facts import ENDINGS
from . import sessions_api
from .middleware import SESSIONS_PATH

_DAY = {
    "required": False,
    "widget": forms.DateInput({"type": "date"}),
    "input_formats": ["%Y-%m-%d"],
}


class Filters(forms.Form):  # type: ignore[misc]
    show = forms.ChoiceField(
        choices=[("all", "Open and past"), ("open", "Open"), ("past", "Past")], required=False
    )
    user = forms.CharField(max_length=255, required=False)
    server = forms.CharField(label="Instance", max_length=255, required=False)
    project = forms.CharField(max_length=255, required=False)
    since = forms.DateField(label="From", **_DAY)
    until = forms.DateField(label="To", **_DAY)

    def query(self) -> dict[str, object]:
        """Gives what the API takes. A day is a whole one, in the user's own time zone."""
        given = self.cleaned_data
        query = {name: given[name] for name in ("user", "server", "project") if given[name]}
        if given["show"] == "open":
            return query
        query |= {"ended": given["show"] == "past", "since": "1970-01-01"}
        for name, clock in ("since", "00:00:00"), ("until", "23:59:59"):
            if given[name]:
                moment = dateparse.parse_datetime(f"{given[name]}T{clock}")
                query[name] = timezone.make_aware(moment).isoformat()
        return query


class EndSession(tables.BatchAction):  # type: ignore[misc]
    name = "end"
    action_type = "danger"
    help_text = "The user's window closes. Their programs go on running."

    @staticmethod
    def action_present(count: int) -> str:
        return "End Session" if count == 1 else "End Sessions"

    @staticmethod
    def action_past(count: int) -> str:
        return "Ended Session" if count == 1 else "Ended Sessions"

    def allowed(self, request: Any, session: Any = None) -> bool:
        return not (session and session["ended_at"])

    def action(self, request: Any, session: str) -> None:
        sessions_api.close(request, session)


def local_time(moment: str | None) -> str | None:
    return moment and date(timezone.localtime(dateparse.parse_datetime(moment)), "Y-m-d H:i:s")


def _state(session: Any) -> str:
    if not session["ended_at"]:
        return "Open"
    ending = ENDINGS.get(session["reason"], session["reason"])
    return f"{ending} by {session['closed_by']}" if session["closed_by"] else str(ending)


def _name(kind: str, label: str, otherwise: str = "", **options: Any) -> Any:
    def name(row: Any) -> str:
        return str(row[f"{kind}_name"] or row[f"{kind}_id"] or otherwise)

    return tables.Column(name, verbose_name=label, truncate=40, classes=["word-break"], **options)


def _page_of(session: Any) -> str:
    return f"{settings.WEBROOT}{SESSIONS_PATH}{session['id']}/"


class SessionsTable(tables.DataTable):  # type: ignore[misc]
    user = _name("user", "User", "No known user", link=_page_of)
    instance = _name("server", "Instance")
    project = _name("project", "Project")
    address = tables.Column("address", verbose_name="Address")
    viewer = tables.Column("viewer", verbose_name="Viewer")
    started = tables.Column("started_at", verbose_name="Started", filters=[local_time])
    ended = tables.Column("ended_at", verbose_name="Ended", filters=[local_time])
    state = tables.Column(_state, verbose_name="State", truncate=60)

    class Meta:
        name = "sessions"
        verbose_name = "Desktop sessions"
        row_actions = (EndSession,)

    def get_object_id(self, session: Any) -> str:
        return str(session["id"])

    def get_object_display(self, session: Any) -> str:
        """Names it with no markup, since Horizon's confirmation takes this for HTML."""
        who, where = (
            session["user_name"] or "no known user",
            session["server_name"] or "an instance",
        )
        return re.sub("[<>&]", "_", title(f"{who} on {where}"))

    def get_pagination_string(self) -> str:
        return self._with_trail([*self._trail(), self.get_object_id(self.data[-1])])

    def get_prev_pagination_string(self) -> str:
        return self._with_trail(self._trail()[:-1])

    def _trail(self) -> list[str]:
        """Gives the marker of each page so far, since the API pages only forwards."""
        return list(self.request.GET.getlist("marker"))

    def _with_trail(self, markers: list[str]) -> str:
        query = self.request.GET.copy()
        query.setlist("marker", markers[-50:])
        return str(query.urlencode())
