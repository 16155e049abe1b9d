"""What one caller may see and end."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from werkzeug.exceptions import Conflict, Forbidden

from ...common.sessions import CLOSED, EXPIRED, GUEST_ENDED, IDLE, REPLACED, REVOKED, TOO_LARGE
from ...common.sockets import Deadline
from ..cloud import policy
from ..cloud.keystone import Caller
from ..sessions.history import RESUMABLE_SECONDS, History, SessionFilter
from ..sessions.tables import CLOSING, EVENT, IS_OPEN, ROW, Row
from .requests import ListRequest

# A node looks for sessions to end every two seconds.
ENDING_SECONDS = 5

# Tells sessions to end, given the reason and the name of whoever asked.
Close = Callable[[Sequence[Row], str, str], None]


class Closed(NamedTuple):
    sessions: Sequence[Row]  # Those that were open.
    revoked: int  # Files that were yet to be used.
    unknown: Sequence[Row]  # Sessions of no known user that are still open on the same instances.


@dataclass(frozen=True)
class SessionService:
    history: History
    tell_to_end: Close
    file_seconds: int  # For how long a file can be used.
    caller: Caller

    def filter(self, rule: str, all_projects: bool, server: str, user: str) -> SessionFilter:
        project = self.caller.project_id
        if not (all_projects or project):
            raise Forbidden("Your login has no project, so ask for all projects.")
        rule += ":all_projects" if all_projects else ""
        self.require(rule)
        return SessionFilter([] if all_projects else [project], server, user)

    def require(self, rule: str) -> None:
        if not self.may(rule):
            raise Forbidden(f"The policy {rule} doesn't allow you this.")

    def listing(self, asked: ListRequest) -> SessionFilter:
        """Another project than the caller's own takes the right to list them all."""
        own = self.caller.project_id
        everyones = asked.all_projects or asked.project not in ("", own, self.caller.project_name)
        wanted = self.filter(policy.LIST, everyones, asked.server, asked.user)
        if not (asked.project and everyones):
            return wanted
        return wanted._replace(
            project_ids=self.history.projects_called(asked.project) or [asked.project]
        )

    def may(self, rule: str, row: Row | None = None) -> bool:
        whose = (row.project_id, row.user_id) if row else (self.caller.project_id, self.caller.id)
        return policy.allows(self.caller, rule, *whose)

    def one(self, rule: str, id: str) -> Row:
        """The answer is the same for another project's session as for one that never was."""
        if row := self.history.get(id):
            is_own = rule == policy.LIST and row.user_id == self.caller.id
            if is_own or self.may(rule, row) or self.may(f"{rule}:all_projects", row):
                return row
        raise Forbidden("There is no such session, or it isn't yours.")

    def closable(self, wanted: SessionFilter) -> Sequence[Row]:
        """Finds all that could still get in, and the last row of each other instance in use."""
        rows = self.history.recent(wanted)
        kind = "server" if wanted.server else "user"
        # Something that was deleted and made again leaves its name behind, on another ID.
        likeliest = list(filter(_is_open, rows)) or list(filter(self._is_unused, rows)) or rows[:1]
        ids = sorted({getattr(row, f"{kind}_id") for row in likeliest})
        if len(set(ids) - {""}) > 1:
            raise Conflict(f"Several {kind}s have that name. Give one of {', '.join(ids)}.")
        rows = [row for row in rows if getattr(row, f"{kind}_id") in ids]
        last = {row.server_id: row.id for row in reversed(rows)}.values()
        lately = time.time() - RESUMABLE_SECONDS
        return [
            row
            for row in rows
            if _is_open(row) or self._is_unused(row) or (row.ended or 0) > lately or row.id in last
        ]

    def close(self, rows: Sequence[Row]) -> Closed:
        """Returns once their nodes have ended them, or the time is up."""
        self.tell_to_end(rows, CLOSED, self.caller.name)
        were_open = ROW.id.in_([row.id for row in rows if _is_open(row)])
        Deadline(ENDING_SECONDS).until(lambda: not self.history.find(were_open, IS_OPEN), 0.2)
        there = ROW.server_id.in_({row.server_id for row in rows})
        return Closed(
            self.history.find(were_open),
            sum(map(self._is_unused, rows)),
            self.history.find(there, IS_OPEN, ROW.user_id == "", ~were_open),
        )

    def obstacle(self, row: Row) -> tuple[str, str]:
        """Why the session's viewer shouldn't open the console again by itself, and through whom."""
        if row.reason in (CLOSED, REVOKED, EXPIRED, IDLE, REPLACED):
            return row.reason, row.closed_by
        for closing in self.history.events(EVENT.session_id == row.id, EVENT.kind == CLOSING):
            return closing.reason, closing.user_name
        if later := self.history.successor(row):
            return REPLACED, later.user_name
        return row.reason if row.reason in (GUEST_ENDED, TOO_LARGE) else "", ""

    def _is_unused(self, row: Row) -> bool:
        is_fresh = row.seen > time.time() - self.file_seconds
        return is_fresh and not (row.started or row.reason or row.closed_by)


def _is_open(row: Row) -> bool:
    return bool(row.started and not row.ended)
