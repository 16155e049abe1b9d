"""Moves a draining node's sessions to the other nodes, by sending each viewer to the front door."""

import asyncio
import time
from collections import Counter

from .. import log
from ..sessions.tables import ROW
from . import relay
from .guard import Guard
from .session import Session

# Each viewer opens all its channels again, and a node makes an RSA key for every one.
AT_ONCE = 4
# A viewer that hasn't left by then is taken for deaf, and no longer holds the others up.
LEAVING_SECONDS = 0.5
# One that has arrived keeps its place until all its channels are back, or for this long.
REJOINING_SECONDS = 3
# The caller looks at the other nodes this often.
SPELL_SECONDS = 2
# When every viewer comes back at once, the last waits long for its turn.
ALL_RETURN_SECONDS = 60
_LOOK_SECONDS = 0.05


class Handover:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._moves: dict[Session, asyncio.Task[None]] = {}
        self._awaited: set[Session] = set()  # Those that hold a place.
        self._arrived: dict[Session, int] = {}  # With the channels that each has there.
        self._deaf_in_a_row = 0
        self._outcomes: Counter[str] = Counter()

    def move_batch(self) -> dict[str, int]:
        """Starts moves for a short spell, and counts those that have ended since the last call.

        Once there is none left to start, it waits for the rest.
        """
        return asyncio.run_coroutine_threadsafe(self._spell(), self._guard.loop).result()

    async def _spell(self) -> dict[str, int]:
        until, due = time.monotonic() + SPELL_SECONDS, self._guard.open_sessions()
        while True:
            due = [each for each in due if not (each in self._moves or each.relay.has_ended)]
            if (due and time.monotonic() > until) or not (due or self._moves):
                break
            # Viewers that don't follow cost the other nodes nothing, so they are told together.
            for session in due[: max(AT_ONCE + self._deaf_in_a_row - len(self._awaited), 0)]:
                self._awaited.add(session)
                self._moves[session] = asyncio.ensure_future(self._move(session))
            await asyncio.sleep(_LOOK_SECONDS)
            with log.errors("The sessions that are moving couldn't be looked up"):
                found = await asyncio.to_thread(self._elsewhere, list(self._moves))
                self._arrived |= {each: found[each] for each in found.keys() & self._moves}
            if self._outcomes["failed"]:
                break
        outcomes, self._outcomes = self._outcomes, Counter()
        return {"handed": outcomes["handed"], "cut": outcomes["cut"]}

    def _elsewhere(self, moving: list[Session]) -> dict[Session, int]:
        by_id = {each.channel.session: each for each in moving}
        rows = self._guard.lifecycle.history.find(ROW.id.in_(by_id))
        moved = [row.id for row in rows if row.ref != by_id[row.id].channel.ref]
        channels = self._guard.consoles.channels_elsewhere(moved) if moved else {}
        return {by_id[id]: channels.get(id, 0) for id in moved}

    async def _move(self, session: Session) -> None:
        outcome = "failed"
        with log.errors(f"The session {session.channel.session} couldn't be handed over"):
            await session.relay.redirect()
            told = time.monotonic()
            while session not in self._arrived or not session.relay.has_ended:
                waited, has_left = time.monotonic() - told, session.relay.has_ended
                if not has_left and waited > LEAVING_SECONDS and session in self._awaited:
                    self._awaited.remove(session)
                    self._deaf_in_a_row += 1
                if has_left and (session.relay.was_cut or waited > relay.FOLLOW_SECONDS + 1):
                    break
                await asyncio.sleep(_LOOK_SECONDS)
            outcome = "handed" if session in self._arrived else "cut"
            until, had = time.monotonic() + REJOINING_SECONDS, len(session.connections)
            while self._arrived.get(session, had) < had and time.monotonic() < until:
                await asyncio.sleep(_LOOK_SECONDS)
        self._deaf_in_a_row *= outcome != "handed"
        self._outcomes[outcome] += 1
        self._awaited.discard(session)
        self._arrived.pop(session, None)
        del self._moves[session]


def send_all_back(guard: Guard, at: float) -> int:
    """Sends every viewer back at that time, for a VIP that then moves. It uses the database now."""

    async def prepare(session: Session) -> None:
        session.return_seconds = max(int(at - time.time()), 0) + ALL_RETURN_SECONDS
        with log.errors(f"The session {session.channel.session} can't be sent back"):
            await session.relay.redirect(at)

    async def prepare_all() -> int:
        return len(await asyncio.gather(*map(prepare, guard.open_sessions())))

    return asyncio.run_coroutine_threadsafe(prepare_all(), guard.loop).result()
