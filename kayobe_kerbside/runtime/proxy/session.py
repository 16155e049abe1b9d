"""One session on this node, from the login of its main channel to its end."""

from __future__ import annotations

import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ...common.profile import Profile
from ...common.sessions import DISCONNECTED, GUEST_ENDED, HYPERVISOR_LOST, LEFT_BEHIND, NETWORK_LOST
from .. import log
from ..sessions.activity import Activity
from ..sessions.admission import Refusal, overdue
from ..sessions.lifecycle import Lifecycle
from ..sessions.tables import Row
from .dispatcher import Connection
from .messages import Address
from .relay import Relay

# The self-test's instances begin so, and none of Nova's can. They are neither counted nor audited.
SELFTEST_UUID_PREFIX = "00000000-5e1f-7e57-"
# How long a password that has run out is good again, for a viewer that was told to come back.
RETURN_SECONDS = 20


@dataclass(frozen=True)
class Channel:
    ref: str
    kind: str
    connection_id: int
    session: str
    source: str
    instance: str
    address: Address  # What Nova last said, to anyone.
    ca: str
    client: str = ""
    password: str = field(default="", repr=False)
    connection: Connection | None = None

    @property
    def is_selftest(self) -> bool:
        return self.instance.startswith(SELFTEST_UUID_PREFIX)


class ConsoleStore(Protocol):
    """Kerbside's own records."""

    def audit(self, channel: Channel, message: str) -> None: ...

    def reopen(self, channel: Channel, address: Address, seconds: int) -> None: ...

    def channels_elsewhere(self, sessions: list[str]) -> dict[str, int]:
        """How many channels each has on the other nodes."""

    def forget(self, channel: Channel) -> None:
        """Forgets the instance, unless it has been given another address meanwhile."""


class Gone(Refusal):
    """The instance is certainly not at that address."""


class Records(NamedTuple):
    lifecycle: Lifecycle
    activity: Activity
    consoles: ConsoleStore


@dataclass(eq=False)
class Session:
    records: Records
    way_back: bytes  # The message that sends a viewer to the front door.
    channel: Channel
    profile: Profile
    claimed: Row | None = None  # Its record at the login. The self-test's have none.
    connection_id: int | None = None
    return_seconds: int = RETURN_SECONDS
    connections: list[Connection] = field(default_factory=list)  # Of all its channels here.
    started: float = field(default_factory=time.time)
    last_input: float = 0
    relay: Relay = field(init=False)
    task: Future[None] = field(init=False)  # The loop itself holds a task only weakly.

    def __post_init__(self) -> None:
        self.relay = Relay(self, self.channel.address, self.channel.ca, self.profile)
        self.connections += filter(None, [self.channel.connection])
        if self.claimed and self.claimed.started:  # A move wins it no time.
            self.started, self.last_input = self.claimed.started, self.claimed.last_input or 0

    def admit(self, connection_id: int, instance: str) -> None:
        channel = self.channel
        if instance != channel.instance.lower():
            raise Gone("wrong-instance", f"{channel.address} is now {instance}")
        if self.claimed:
            route = {"connection_id": connection_id, **channel.address._asdict()}
            viewer = "browser" if channel.connection and channel.connection.is_browser else "native"
            how = channel.client, viewer, self.profile.name
            self.records.lifecycle.start(self.claimed, *how, **route)
        self.connection_id = connection_id

    def redirect(self, destination: Address) -> bytes:
        lifecycle, activity, consoles = self.records
        activity.write()  # Its next node has to know that it isn't idle.
        lifecycle.send_back(self.channel.session, self.channel.ref)
        consoles.reopen(self.channel, destination, self.return_seconds)
        with log.errors("A move couldn't be recorded"):
            consoles.audit(self.channel, f"Sent the viewer back, for {destination}")
        return self.way_back

    def count(self, what: str, is_allowed: bool) -> None:
        if self.claimed:
            self.records.activity.note_transfer(self.channel.session, what, is_allowed)

    def overdue(self) -> str:
        return overdue(self.profile, self.started, self.last_input)

    def why_it_ended(self, otherwise: str) -> str:
        relay = self.relay
        fell_silent = relay.viewer_fell_silent or any(c.has_timed_out for c in self.connections)
        causes = {
            LEFT_BEHIND: relay.was_sent_back,
            HYPERVISOR_LOST: relay.hypervisor_fell_silent,
            GUEST_ENDED: relay.guest_hung_up,
            NETWORK_LOST: fell_silent and otherwise == DISCONNECTED,
        }
        return next((reason for reason, holds in causes.items() if holds), otherwise)
