"""How a session is doing, as its node last measured it, and where that puts any slowness."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

# From here on, typing feels slow.
SLOW_MS = 100


class Figures(NamedTuple):
    user_round_trip_ms: float | None = None
    hypervisor_round_trip_ms: float | None = None
    node_delay_ms: float | None = None
    bytes_to_user_per_second: int | None = None
    bytes_from_user_per_second: int | None = None
    viewer_stalled: bool = False
    channels: Sequence[str] = ()

    def as_text(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_text(cls, text: str | None) -> Figures:
        return cls(**json.loads(text or "{}"))


def diagnose(figures: Figures) -> tuple[str | None, str]:
    """Gives the slow place, if any, and a sentence. A slow node adds to both round trips."""
    user, guest = figures.user_round_trip_ms or 0, figures.hypervisor_round_trip_ms or 0
    node = figures.node_delay_ms or 0
    if figures.viewer_stalled:
        return "viewer", "The viewer has stopped reading: it is frozen, or its network is down."
    if not (user and guest):
        return None, "This session has not been measured yet."
    if node >= max(SLOW_MS, user / 2, guest / 2):
        return "node", f"The slowness is on Kerbside's node, which takes {node:.0f} ms to answer."
    if user >= max(SLOW_MS, guest):
        return "user", f"The slowness is in the user's network, with a round trip of {user:.0f} ms."
    if guest >= SLOW_MS:
        how = f"its hypervisor takes {guest:.0f} ms to answer"
        return "guest", f"The slowness is on the guest's side: {how}."
    return None, "The way to this desktop is quick, so any slowness is inside the guest."
