"""Moves a draining node's sessions to the other nodes, by sending each viewer to the front door."""

from __future__ import annotations

import asyncio
import time

from .. import log
from ..sessions.tables import ROW
from .relay import FOLLOW_SECONDS
from .routing import Guard, Session

# Each viewer opens all its channels again, and a node makes an RSA key for every one.
AT_ONCE = 4
_LOOK_SECONDS = 0.2


def some(guard: Guard) -> dict[str, int]:
    """One batch. The caller looks at the other nodes before it asks for the next."""
    batch = [session for session in guard.held() if session.relay.is_open][:AT_ONCE]
    moves = [asyncio.run_coroutine_threadsafe(_move(each), guard.loop) for each in batch]
    handed = sum(move.result() for move in moves)
    ended = len(set(batch) - set(guard.held()))
    return {"handed": handed, "cut": max(ended - handed, 0)}


async def _move(session: Session) -> bool:
    channel, history = session.channel, session.guard.lifecycle.history
    has_returned = ROW.id == channel.session, ROW.ref != channel.ref
    with log.errors(f"The session {channel.session} couldn't be handed over"):
        await session.relay.redirect()
        deadline = time.monotonic() + FOLLOW_SECONDS + 1
        while time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_SECONDS)
            if await asyncio.to_thread(history.first, *has_returned):
                return True
    return False
