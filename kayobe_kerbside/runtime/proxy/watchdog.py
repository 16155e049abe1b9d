"""Notice a proxy that is alive but no longer answers.

Its ports and its metrics can look well, and only a SPICE link over TLS shows that it is hung.
"""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ...common import spice, tls
from ...common.sockets import Deadline, Fault, dial
from .. import settings, state
from ..log import Log

LINK_SECONDS = 4


def link_fault() -> str:
    """Link to our own proxy. With no login, it counts as a connection and never as a denial."""
    deadline = Deadline(LINK_SECONDS)
    address, port = settings.option("vdi_address"), int(settings.option("vdi_secure_port"))
    try:
        with (
            dial([address], port, deadline) as plain,
            tls.handshake(plain, tls.unverified(), "localhost", deadline) as sock,
        ):
            error = spice.link(sock, deadline).error
    except Fault as fault:
        is_busy = fault.code == "timeout" and state.is_admitting_viewers()
        return "" if is_busy else fault.detail
    return f"SPICE error {error}" if error else ""


@dataclass(frozen=True)
class Watchdog:
    database_answers: Callable[[], bool]
    probe: Callable[[], str] = link_fault
    interval: float = 3
    # A restart ends every session on the node, so a busy spell must not be taken for a hang.
    patience: float = 15
    # The daemon lists the consoles of every other cloud before it listens.
    patience_at_start: float = 180

    def watch(self, daemon: subprocess.Popen[bytes], log: Log) -> None:
        """Feed the heartbeat. Return when the daemon has exited, or is hung."""
        started, last_fault = False, ""
        excused_until = time.monotonic()
        try:
            while daemon.poll() is None:
                fault = self.probe()
                if started and bool(fault) != bool(last_fault):
                    log.note(f"The proxy doesn't answer: {fault}" if fault else "The proxy is back")
                if not fault:
                    state.beat()
                    started = True
                patience = self.patience if started else self.patience_at_start
                # Open sessions outlive a database outage, and a restart wouldn't end the outage.
                if not fault or not self.database_answers():
                    excused_until = time.monotonic()
                elif time.monotonic() - excused_until > patience:
                    log.note(f"The proxy is hung though the database answers: {fault}")
                    return
                last_fault = fault
                with suppress(subprocess.TimeoutExpired):
                    daemon.wait(self.interval if started else self.interval / 6)
        finally:
            state.stop_beating()
