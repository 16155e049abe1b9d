"""A container's log file, which nothing reaches unscrubbed."""

import json
import logging
import logging.handlers
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ..common.scrub import one_line, scrub
from . import settings

MAX_BYTES = 20 * 1024 * 1024
BACKUPS = 5
MAX_LINE = 64 * 1024
_TIME = "%Y-%m-%dT%H:%M:%SZ"

# In the proxy's own format.
_FORMAT = logging.Formatter("%(asctime)s  WARN runtime: %(message)s", _TIME)
_FORMAT.converter = time.gmtime
# It writes to standard output, which the supervisor copies to the file.
LOG = logging.getLogger("runtime")
LOG.propagate = False
LOG.addHandler(logging.StreamHandler(sys.stdout))
LOG.handlers[0].setFormatter(_FORMAT)


def event(name: str, **fields: object) -> None:
    """Writes one line of JSON."""
    now = time.strftime(_TIME, time.gmtime())
    sys.stdout.write(json.dumps({"time": now, "event": name, **fields}) + "\n")


def reason(error: BaseException) -> str:
    """The error in one line, without the statement that SQLAlchemy's own text would quote."""
    return one_line(repr(getattr(error, "orig", error)))


@contextmanager
def errors(what: str) -> Iterator[None]:
    """Logs an error and goes on, for work whose failure must end no session."""
    try:
        yield
    except Exception as error:
        LOG.warning(f"{what}: {reason(error)}")


class Log:
    def __init__(self, part: str) -> None:
        self.path = settings.path(f"var/log/kolla/kerbside/kerbside-{part}.log")
        self._secrets = [
            value
            for name, value in settings.environment().items()
            if name.startswith("KERBSIDE_") and name.endswith(("_PASSWORD", "_SEED"))
        ]
        os.umask(0o027)
        # On a full disk each lost line would put a traceback in the engine's unbounded log.
        logging.raiseExceptions = False
        # Kolla's logrotate knows only a fixed list of services.
        self._file = logging.handlers.RotatingFileHandler(
            self.path, maxBytes=MAX_BYTES, backupCount=BACKUPS, encoding="utf-8", delay=True
        )

    def note(self, message: str) -> None:
        """Say something of our own, to the container's output as well."""
        print(self._write(_FORMAT.format(logging.makeLogRecord({"msg": message}))), flush=True)

    def copy(self, stream: IO[bytes]) -> None:
        """Take a child's output until it ends."""
        at_start = True
        with stream:
            while piece := stream.readline(MAX_LINE):
                # The tail of an overlong line is dropped: it may open in the middle of a secret.
                if at_start:
                    self._write(piece.decode(errors="replace").rstrip())
                at_start = piece.endswith(b"\n")

    def _write(self, line: str) -> str:
        line = scrub(line, self._secrets)
        self._file.handle(logging.makeLogRecord({"msg": line}))
        return line
