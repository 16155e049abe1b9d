"""What may go in and out of a project's desktops, and for how long they may stay open."""

from __future__ import annotations

from typing import NamedTuple

# The channels that every desktop may have, and those that a profile has a switch for.
_ESSENTIAL = ("main", "display", "inputs", "cursor", "playback")
SWITCHED = {"usbredir": "usb", "record": "microphone", "smartcard": "smartcard"}
SWITCHES = ("clipboard_in", "clipboard_out", "files", *SWITCHED.values())
# What has no switch, and is refused wherever anything is: folder sharing, and all that is unknown.
OTHER_IN, OTHER_OUT, OTHER_CHANNEL = "other_in", "other_out", "other_channel"


class Profile(NamedTuple):
    """With no name it is that of a project which has none, and allows everything."""

    name: str = ""
    clipboard_in: bool = True
    clipboard_out: bool = True
    files: bool = True
    usb: bool = True
    microphone: bool = True
    smartcard: bool = True
    idle_minutes: int = 0
    max_hours: int = 0
    owner_only: bool = False

    @property
    def is_restricted(self) -> bool:
        return self != Profile(self.name)

    @property
    def gates(self) -> tuple[object, ...]:
        """The part that a session takes on at its login, and can't change while it is connected."""
        return self.name, self.is_restricted, *map(self.allows, SWITCHES)

    def allows(self, what: str) -> bool:
        return bool(getattr(self, what)) if what in SWITCHES else not self.is_restricted

    def admits(self, channel: str) -> bool:
        return channel in _ESSENTIAL or self.allows(SWITCHED.get(channel, OTHER_CHANNEL))


def counted_as(channel: str) -> str:
    """Gives the name under which a session's record counts that kind of channel, if it does."""
    return "" if channel in _ESSENTIAL else SWITCHED.get(channel, OTHER_CHANNEL)
