"""Logs in through this node, to a pretend QEMU on loopback, so that no guest is needed.

Three things must hold: the wrong instance stays hidden, the right one opens, and so does a display.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import NamedTuple

from ...common import peer, spice, ticket
from ...common.sockets import Deadline, Fault, dial, send
from . import pretend_qemu
from .messages import Address
from .pretend_qemu import CONNECTION_ID, Peer


class Door(NamedTuple):
    """This node's own SPICE port."""

    # Gives the password of a console that exists for the time being.
    issue: Callable[[str, Address], AbstractContextManager[str]]
    address: Address
    expected: peer.Expected

    def open(self, until: ExitStack, password: str, channel: int) -> Peer | None:
        """Logs in, and waits for QEMU's first message. Raises ``Fault`` if the login fails."""
        deadline, id = Deadline(pretend_qemu.SECONDS), CONNECTION_ID * (channel != spice.MAIN)
        plain = until.enter_context(dial([self.address.host], self.address.tls_port, deadline))
        sock = until.enter_context(self.expected.handshake(plain, deadline))
        self.expected.check_subject(sock)
        ticket.login(sock, spice.link(sock, deadline, channel, id), password, deadline)
        with suppress(Fault):
            if channel == spice.DISPLAY:
                send(sock, ticket.display_init(spice.CAPABILITIES), deadline, "a picture")
            (viewer := Peer(sock, deadline)).hear()
            return viewer
        return None


def fault(door: Door) -> str:
    """What went wrong, or nothing."""
    step = "A login with a new password"
    try:
        with pretend_qemu.running() as qemu, ExitStack() as stack:
            password = stack.enter_context(door.issue(pretend_qemu.new_instance(), qemu.address))
            if door.open(stack, password, spice.MAIN):
                return "A console opened another instance than its own"
            password = stack.enter_context(door.issue(qemu.instance, qemu.address))
            if not door.open(stack, password, spice.MAIN):
                return "A console's main channel didn't open"
            step = "A login to a console's display"
            if not door.open(stack, password, spice.DISPLAY):
                return "A console's display channel didn't open"
    except Fault as failure:
        return f"{step} failed: {failure.detail}"
    return ""
