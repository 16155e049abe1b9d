"""What one caller may see and end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from keystoneauth1.access import AccessInfo
from werkzeug.exceptions import Conflict, Forbidden

from ...wire.sockets import Deadline
from ..guard.recorder import CLOSED, GUEST_ENDED, REPLACED
from ..history import IS_OPEN, ROW, History, Row, Whose
from .rules import May

LIST, CLOSE = "console_session:list", "console_session:close"
# A node looks for sessions to end every two seconds.
ENDING_SECONDS = 5


@dataclass(frozen=True)
class Desk:
    history: History
    terminate: Callable[[Row], None]
    usable_seconds: int  # For how long a file, or a viewer that was cut off, can still get in.
    caller: AccessInfo
    may: May

    def whose(self, rule: str, all_projects: bool, server: str, user: str) -> Whose:
        project = self.caller.project_id or ""
        if not (all_projects or project):
            raise Forbidden("Your login has no project, so ask for all projects.")
        rule += ":all_projects" if all_projects else ""
        if not self.may(rule, {"project_id": project, "user_id": self.caller.user_id or ""}):
            raise Forbidden(f"The policy {rule} doesn't allow you this.")
        return Whose("" if all_projects else project, server, user)

    def one(self, rule: str, id: str) -> Row:
        """The answer is the same for another project's session as for one that never was."""
        if row := self.history.get(id):
            target = {"project_id": row.project_id, "user_id": row.user_id}
            is_own = rule == LIST and row.user_id == self.caller.user_id
            if is_own or self.may(rule, target) or self.may(f"{rule}:all_projects", target):
                return row
        raise Forbidden("There is no such session, or it isn't yours.")

    def usable(self, whose: Whose) -> Sequence[Row]:
        rows = self.history.usable(whose, self.usable_seconds)
        for kind, given in (("server", whose.server), ("user", whose.user)):
            ids = sorted({getattr(row, f"{kind}_id") for row in rows} - {""})
            if given and len(ids) > 1:
                raise Conflict(f"Several {kind}s have that name. Give one of {', '.join(ids)}.")
        return rows

    def close(self, rows: Sequence[Row]) -> Sequence[Row]:
        """Returns those that were open, once their nodes have ended them or the time is up."""
        self.history.close([row.id for row in rows], self.caller.username or "")
        for row in rows:
            self.terminate(row)
        were_open = ROW.id.in_([row.id for row in rows if row.started and not row.ended])
        Deadline(ENDING_SECONDS).until(lambda: not self.history.find(were_open, IS_OPEN), 0.2)
        return self.history.find(were_open)

    def obstacle(self, row: Row) -> str | None:
        """Why the session's viewer shouldn't open the console again by itself."""
        if row.closed_by:
            return CLOSED
        if self.history.is_replaced(row):
            return REPLACED
        return GUEST_ENDED if row.reason == GUEST_ENDED else None
