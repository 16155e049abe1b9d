"""Ends the sessions and files of users who have lost their access in Keystone.

One worker in the whole cloud does each round, which costs two calls for each user. Whatever
Keystone gives no clear answer about stays open, and soon counts as unchecked.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import sqlalchemy as sql
from sqlalchemy.exc import IntegrityError

from ...common.sessions import REVOKED
from .. import log
from ..cloud import keystone
from ..cloud.keystone import KeystoneReader
from ..log import LOG
from .history import RESUMABLE_SECONDS, History
from .logins import Login, WebUi
from .tables import CHORES, EVENT, IS_OPEN, IS_UNUSED, IS_WELCOME, ROW, Row

ROUND_SECONDS = 40
LOOK_SECONDS = 5
AT_ONCE = 4
# Keystone's clock and ours may differ by this much.
_SKEW_SECONDS = 600
_CHORE = "recheck"


class Recheck:
    def __init__(
        self,
        history: History,
        revoke: Callable[[Sequence[Row]], None],
        web_ui: WebUi,
        file_seconds: int,
    ) -> None:
        self._history, self._revoke, self._web_ui = history, revoke, web_ui
        self._file_seconds = file_seconds

    def run_if_due(self) -> None:
        if self._take_turn():
            self.run()

    def run(self) -> None:
        rows = self._due()
        by_web_ui = [row for row in rows if row.login and Login.from_text(row.login).by_web_ui]
        for asked, theirs in (
            (keystone.of_this_cloud(), [row for row in rows if row not in by_web_ui]),
            (self._web_ui.keystone, by_web_ui),
        ):
            with log.errors("The sessions couldn't be checked with Keystone"):
                if theirs:
                    self._check(asked, theirs)

    def _take_turn(self) -> bool:
        now, ours = int(time.time()), CHORES.c.name == _CHORE
        due = {"due": now + ROUND_SECONDS}
        if not self._history.read(CHORES.select().where(ours)):
            with suppress(IntegrityError):
                return bool(self._history.change(CHORES.insert().values(name=_CHORE, **due)))
        # The second is for a turn that was taken by a clock far ahead.
        is_due = (CHORES.c.due <= now) | (CHORES.c.due > now + 2 * ROUND_SECONDS)
        return bool(self._history.change(CHORES.update().where(ours, is_due).values(due)))

    def _due(self) -> Sequence[Row]:
        """Finds those to check, and any that just ended, whose user may next try a bare URL."""
        now, known = time.time(), ROW.user_id != ""
        is_usable = (IS_OPEN & IS_WELCOME) | (IS_UNUSED & (ROW.seen > now - self._file_seconds))
        was_revoked = sql.exists().where(EVENT.session_id == ROW.id, EVENT.reason == REVOKED)
        return [
            *self._history.find(known, ROW.ended.is_(None), is_usable),
            *self._history.find(known, ROW.ended > now - RESUMABLE_SECONDS, ~was_revoked),
        ]

    def _check(self, asked: KeystoneReader, rows: Sequence[Row]) -> None:
        began = int(time.time())
        since = min(row.checked or row.started or row.seen for row in rows) - _SKEW_SECONDS
        answers = _Answers(asked, self._web_ui, since)
        by_user = defaultdict(list)
        for row in rows:
            by_user[row.user_id].append(row)
        failures: Counter[str] = Counter()

        def check(user_id: str) -> None:
            theirs = by_user[user_id]
            # A directory that hangs must not hold up the other domains' users.
            domain = _domain(theirs[0])
            if failures[domain] >= 2 * AT_ONCE:
                return
            try:
                if lost := [row for row in theirs if not answers.has_access(row)]:
                    self._revoke(lost)
                self._history.set(ROW.id.in_([row.id for row in theirs]), checked=began)
            except Exception as error:
                failures[domain] += 1
                LOG.warning(f"The user {user_id} couldn't be checked: {log.reason(error)}")

        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(check, by_user))


class _Answers:
    """Keystone's, each asked for once in a round."""

    def __init__(self, asked: KeystoneReader, web_ui: WebUi, since: float) -> None:
        self._revoked_until = asked.revocations(since)
        self._is_enabled, self._role_ids = cache(asked.is_enabled), cache(asked.role_ids)
        self._is_operator = cache(web_ui.admits)

    def has_access(self, row: Row) -> bool:
        if not self._is_enabled("user", row.user_id):
            return False
        if not row.login:  # No role let it in, so it has none to lose.
            return True
        login = Login.from_text(row.login)
        caller = login.caller
        # A federated user has no password, and gets this event whenever their groups change.
        is_local = caller.mapped_groups is None
        if is_local and caller.issued_at <= self._revoked_until.get(caller.id, 0):
            return False
        places = (
            caller.project_id,
            caller.credentials["project_domain_id"],
            is_local and _domain(row),
        )
        if not all(self._is_enabled("project", id) for id in places if id):
            return False
        if login.by_web_ui:
            return self._is_operator(caller.id)
        listed = self._role_ids(caller.id, caller.project_id, tuple(caller.mapped_groups or ()))
        return login.is_entitled(row.project_id, listed)


def _domain(row: Row) -> str:
    return str(Login.from_text(row.login).caller.credentials["user_domain_id"]) if row.login else ""
