"""A short-lived listener among a hypervisor's console ports.

The firewall refuses a connection just as a port with no listener does. So checking it needs a port
that is known to listen and that is nobody's console.
"""

from __future__ import annotations

import socket
import subprocess
import sys
from contextlib import suppress

# Accepts and hangs up, sending and reading nothing, and ends soon after it was last needed.
_SERVE = """
import signal, socket, sys
open("/proc/self/comm", "w").write(sys.argv[3])
listener = socket.socket(fileno=int(sys.argv[1]))
signal.alarm(int(sys.argv[2]))
while True:
    listener.accept()[0].close()
    listener.settimeout(30)
"""
# The precheck knows it by this name's first word, and refuses any other program on these ports.
PROGRAM = "kerbside-listen"


def start(address: str, first: int, last: int, seconds: int) -> int:
    """Takes the highest free port, far from those that QEMU takes next. 0 if none is free."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    for port in range(last, first - 1, -1):
        with suppress(OSError), socket.create_server((address, port), family=family) as listener:
            quiet = subprocess.DEVNULL
            arguments = [str(listener.fileno()), str(seconds), PROGRAM]
            subprocess.Popen(
                [sys.executable, "-IS", "-c", _SERVE, *arguments],
                stdin=quiet, stdout=quiet, stderr=quiet,
                pass_fds=[listener.fileno()], start_new_session=True, cwd="/",
            )  # fmt: skip
            return port
    return 0
