"""Tries a profile on this node, as a viewer that ignores it would, against a pretend QEMU."""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress

from ...common import spice
from ...common.profile import OTHER_OUT, SWITCHED, Profile
from ...common.sockets import Deadline, Fault
from ..sessions.admission import Applicant, Desktop, Refusal, Standing, decide
from . import agent_filter, inputs, messages, pretend_qemu
from .agent_filter import CLIPBOARD, FILE_DATA, FILE_START, FROM_GUEST, FROM_VIEWER, REPLY
from .guard import Guard
from .pretend_qemu import Peer
from .selftest import Door
from .session import Session

_CONTENT = b"on trial"
_NUMBERS = {name: number for number, name in messages.CHANNEL_NAMES.items()}


def fault(door: Door, guard: Guard, profile: Profile, permitted: Collection[int]) -> str:
    """Says what isn't as the profile has it. Kerbside may have ``permitted`` only some channels."""
    try:
        with pretend_qemu.running() as qemu, ExitStack() as stack:
            guard.on_trial[qemu.instance] = profile
            stack.callback(guard.on_trial.pop, qemu.instance)
            password = stack.enter_context(door.issue(qemu.instance, qemu.address))
            if not (viewer := door.open(stack, password, spice.MAIN)):
                return "its main channel didn't open"

            def opens(channel: str) -> Peer | None:
                with suppress(Fault):
                    return door.open(stack, password, _NUMBERS[channel])
                return None

            seen = dict(_transfers(viewer, qemu.mains.get()))
            for channel, what in (*SWITCHED.items(), ("webdav", "folder sharing")):
                if not permitted or _NUMBERS[channel] in permitted:
                    seen[what] = bool(opens(channel))
            wrong = [what for what, passed in seen.items() if passed != profile.allows(what)]
            wrong += _admission(profile)
            wrong += _limits(guard, guard.session_on_trial(qemu.instance), opens("inputs"))
    except Fault as failure:
        return failure.detail
    return f"the node isn't as it says about {', '.join(wrong)}" if wrong else ""


def _transfers(viewer: Peer, guest: Peer) -> Iterator[tuple[str, bool]]:
    """Sends each kind of content, and gives whether it arrived before the message behind it."""
    last = agent_filter.message(REPLY, bytes(8))
    for what, kind, sender, carrier, receiver in (
        ("clipboard_in", CLIPBOARD, viewer, FROM_VIEWER, guest),
        ("files", FILE_START, viewer, FROM_VIEWER, guest),
        ("clipboard_out", CLIPBOARD, guest, FROM_GUEST, viewer),
        (OTHER_OUT, FILE_DATA, guest, FROM_GUEST, viewer),
    ):
        sender.say(carrier, agent_filter.message(kind, bytes(8) + _CONTENT))
        sender.say(carrier, last)
        arrived = [body for _, body in iter(receiver.hear, (carrier, last))]
        yield what, _CONTENT in b"".join(arrived)


def _admission(profile: Profile) -> list[str]:
    def admits(standing: Standing, user_id: str) -> bool:
        with suppress(Refusal):
            decide(Applicant(standing, user_id), Desktop(profile=profile, owner_id="owner"), False)
            return True
        return False

    holds = {
        "a bare URL": admits(Standing.UNPROVEN, "") != profile.is_restricted,
        "owner_only": admits(Standing.ENTITLED, "a colleague") != profile.owner_only,
    }
    return [what for what, is_right in holds.items() if not is_right]


def _limits(guard: Guard, session: Session, keyboard: Peer | None) -> list[str]:
    """Makes the session old, and sees that a key saves it and that nothing else does."""
    profile, wrong = session.profile, []
    if profile.idle_minutes and keyboard:
        session.started = time.time() - 60 * profile.idle_minutes
        was_idle = bool(session.overdue())
        keyboard.say(inputs.KEY_DOWN, bytes(4))
        if not (was_idle and Deadline(2).until(lambda: session.last_input, 0.01)):
            wrong.append("idle_minutes")
    session.started = session.last_input = 0
    guard.cut_if_overdue(session)
    has_limit = bool(profile.idle_minutes or profile.max_hours)
    if has_limit and not Deadline(2).until(lambda: session.relay.was_cut, 0.01):
        wrong.append("its limits of time")
    return wrong
