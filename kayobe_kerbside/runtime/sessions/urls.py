"""Lets each URL of Nova's give one file.

A load balancer asks again when a reply is lost. So a URL counts as used only once its reply has
been sent, and a file whose reply wasn't sent makes way for a new one.
"""

import hashlib
import time
from contextlib import suppress
from typing import Any

from sqlalchemy.exc import IntegrityError

from ...common.sessions import REPLACED, USED_URL
from ...common.sockets import Deadline
from .admission import Refusal
from .history import History
from .tables import IS_UNUSED, ROW, URLS, Row

# How long a reply that is on its way is given to arrive.
SENDING_SECONDS = 3


class Url:
    def __init__(self, history: History, token: str) -> None:
        self._history, self._digest = history, hashlib.sha256(token.encode()).hexdigest()
        self._is_this = URLS.c.digest == self._digest

    def require_unused(self) -> None:
        if (use := self._use()) and use.delivered:
            raise _used(use)

    def give(self, id: str, **session: Any) -> None:
        """Records the file, or raises ``Refusal``."""
        ours = {"session_id": id, "time": int(time.time()), "delivered": False}
        with suppress(IntegrityError), self._history.transaction() as history:
            history.change(URLS.insert().values(digest=self._digest, **ours))
            history.add(id, **session)
            return
        Deadline(SENDING_SECONDS).until(lambda: (use := self._use()) and use.delivered, 0.05)
        with self._history.transaction() as history:
            [earlier] = history.read(URLS.select().where(self._is_this))
            lost = ROW.id == earlier.session_id, ROW.claim == "", IS_UNUSED
            if earlier.delivered or not history.set(*lost, reason=REPLACED):
                raise _used(earlier)
            history.change(URLS.update().where(self._is_this).values(ours))
            history.add(id, **session)

    def mark_delivered(self) -> None:
        self._history.change(URLS.update().where(self._is_this).values(delivered=True))

    def _use(self) -> Row | None:
        return next(iter(self._history.read(URLS.select().where(self._is_this))), None)


def _used(use: Row) -> Refusal:
    what = "This URL has given its console file already. Ask for a new console."
    return Refusal(USED_URL, what, use.session_id)
