"""Carries what the precheck saw to the last hooks, which Kayobe runs in another process.

They need it only to explain a failure, and looking again would cost every run a round trip.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec
from ansible.constants import DEFAULT_LOCAL_TMP

from kayobe_kerbside.deploy.aftermath import Before
from kayobe_kerbside.onhost import files
from kayobe_kerbside.site import commandline
from kayobe_kerbside.site.config import Site


def _path(site: Site) -> Path:
    """One for each environment, beside the folders that Ansible makes and removes for each run."""
    name = hashlib.sha256(bytes(site.environment)).hexdigest()[:12]
    return Path(DEFAULT_LOCAL_TMP).parent / f"kerbside-{name}.json"


def write(site: Site, before: Before) -> None:
    record = msgspec.json.encode((commandline.process(), before), enc_hook=str.__str__)
    with suppress(OSError):
        files.replace(_path(site), record.decode(), 0o600)


def read(site: Site) -> Before | None:
    """None unless this very run of Kayobe wrote it."""
    with suppress(OSError, msgspec.DecodeError):
        process, before = msgspec.json.decode(_path(site).read_bytes(), type=tuple[str, Before])
        if process and process == commandline.process():
            return before
    return None
