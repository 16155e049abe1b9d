"""One Kerbside node: its staged config, the copy that it runs on, its health and its database.

The containers mount a copy of the config, taken when they are made. So a staged change stays
staged, also across a reboot, and a restart is pending exactly when the two differ.
"""

from __future__ import annotations

import configparser
import hashlib
import json
import os
import re
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict, cast

from ..common import files, tls
from ..common.scrub import one_line
from ..common.sockets import Deadline, Fault, in_url
from ..common.web import Web
from . import engine
from .jobs import JobError

CONTAINERS = ("kerbside_api", "kerbside_proxy")
UID, KOLLA_GID = 42495, 42400
RUNNING = Path("/var/lib/kerbside/config")
SHARED = Path("/var/lib/kerbside/run")
DRAIN = SHARED / "drain"  # A roll's, which has a deadline.
DRAINED = SHARED / "drained"  # An operator's, which has none.
RESTART_PENDING = SHARED / "restart-pending"  # For the list of nodes.
# What a sound node's health check says.
SOUND = ("ok", "drained")
# Kerbside reads this one again at every request, so changing it needs no restart.
LIVE = "sources.yaml"
# HAProxy checks every 2 s and believes the second answer.
HAPROXY_NOTICES = 5
# On a host that Kolla's run keeps busy, a sound proxy can miss its health check for this long.
BUSY_SECONDS = 30
# It needs no runtime, since the node's may be another release's.
_LIST_REVISIONS = """
import importlib.util, sys
kerbside = importlib.util.find_spec("kerbside") or sys.exit("This image's python3 has no Kerbside")
from alembic.script import ScriptDirectory
scripts = ScriptDirectory(kerbside.submodule_search_locations[0] + "/migrations")
print(*(script.revision for script in scripts.walk_revisions()))
"""


class Status(TypedDict):
    health: str  # "ok", "draining", "drained", "proxy", "login", or "down" with no answer.
    drained: bool
    database: str
    schema: str
    schema_wanted: str
    self_test: str | None  # What failed, or nothing. None if it wasn't tried.
    log_free: int | None  # Bytes.
    declared: dict[str, str]  # A digest of each kind that a deploy stores. Empty if unknown.
    identity: dict[str, str]  # A digest of each thing that all nodes must agree on.


class Setup(TypedDict):
    """Where a node's staged config and its image are."""

    engine: str
    folder: str
    image: str


class Staged(TypedDict):
    files: list[str]  # Those that staging changed.
    pending_restart: list[str]  # What the containers run on an older version of.
    running: bool
    healthy: bool
    drained: bool
    other_schema: bool
    declared: dict[str, str]
    new_identity: list[str]
    new_options: list[str]


def stage(setup: Setup, contents: dict[str, str], check: bool) -> Staged:
    was = files.tree(RUNNING)
    before, old, new = _identity(was), ini_options(was), ini_options(contents)
    changed = files.mirror(Path(setup["folder"]), contents, check, UID)
    changed += update_sources(contents[LIVE], check)
    if DRAIN.exists() and not check:  # A run was cut off while this node drained.
        DRAIN.unlink()
    found = engine.containers(setup["engine"], *CONTAINERS)
    images = {container["image_id"] for container in found.values()}
    has_new_image = images != {engine.image_id(setup["engine"], setup["image"])}
    now = status(setup["engine"])
    runs = sum(container["running"] for container in found.values()) == len(CONTAINERS)
    # A node that is taken for broken restarts with no hand-over, so one failed check isn't enough.
    patience = BUSY_SECONDS if runs else 0
    pending = ["the image"] * has_new_image + pending_restart(contents)
    if SHARED.exists() and not check:
        RESTART_PENDING.touch() if pending else RESTART_PENDING.unlink(missing_ok=True)
    return Staged(
        files=changed,
        pending_restart=pending,
        declared=now["declared"],
        running=runs,
        healthy=now["health"] in SOUND or await_health(patience, settle=False) in SOUND,
        drained=now["drained"],
        other_schema=not now["database"] and now["schema"] != now["schema_wanted"],
        new_identity=[
            k for k, digest in _identity(contents).items() if before.get(k, digest) != digest
        ],
        new_options=sorted(key for key in {*old, *new} if old and old.get(key) != new.get(key)),
    )


def pending_restart(staged: dict[str, str]) -> list[str]:
    """The staged files that the containers would get only from a restart."""
    running = files.tree(RUNNING)
    names = sorted({*running, *staged} - {LIVE})
    return [name for name in names if running.get(name) != staged.get(name)]


def update_sources(text: str, check: bool) -> list[str]:
    return files.write({str(RUNNING / LIVE): text}, check, 0o600, UID) if RUNNING.exists() else []


def activate(setup: Setup) -> None:
    """Makes the staged config the running one. The containers must be gone by now."""
    files.mirror(RUNNING, files.tree(Path(setup["folder"])), False, UID)
    files.mirror(SHARED, {DRAINED.name: ""} if DRAINED.exists() else {}, False, UID)
    engine.run(setup["engine"], "volume", "create", "kolla_logs")
    _, volume, error = engine.run(
        setup["engine"], "volume", "inspect", "--format={{.Mountpoint}}", "kolla_logs"
    )
    if not volume:
        raise JobError(f"there is no volume kolla_logs: {error}")
    logs = Path(volume.strip(), "kerbside")
    logs.mkdir(exist_ok=True)
    os.chown(logs, UID, KOLLA_GID)  # Fluentd reads them as a member of Kolla's group.
    logs.chmod(0o2750)


def await_health(seconds: int, settle: bool) -> str:
    if not Deadline(seconds).until(lambda: health() in SOUND) or DRAINED.exists():
        return health()
    if settle:
        time.sleep(HAPROXY_NOTICES)  # The next node must not drain before this one is back in.
    return "ok"


def database(setup: Setup, command: list[str], given: dict[str, Any]) -> bool:
    """Runs a command in the new image on the staged config, and says if it changed anything."""
    status, output, error = engine.run(
        setup["engine"], "run", "--rm", "--interactive", "--network=host", f"--user={UID}",
        f"--volume={setup['folder']}:/etc/kerbside:ro,z", "--env=PYTHONPATH=/etc/kerbside",
        "--entrypoint=python3", setup["image"], "-m", "kayobe_kerbside.runtime", *command,
        stdin=json.dumps(given), seconds=600,
    )  # fmt: skip
    if status:
        raise JobError(f"{' '.join(command)} failed: {error.strip()[-500:]}")
    return bool(json.loads(output.splitlines()[-1])["changed"])


def incompatibility(container_engine: str, image: str) -> str:
    """Why the image can't take over the database that this node runs on, or nothing."""
    has = status(container_engine)["schema"].partition(" ")[0]  # The rest is the mixin's.
    failed, known, error = engine.run(
        container_engine, "run", "--rm", "--network=none", f"--user={UID}",
        "--entrypoint=python3", image, "-c", _LIST_REVISIONS,
    )  # fmt: skip
    if failed:
        return "it can't run Kerbside: " + one_line(error.strip().rpartition("\n")[2])
    if has and has not in known.split():
        return f"the database's schema, {has}, is newer than that of its Kerbside"
    return ""


def status(container_engine: str, test: bool = False) -> Status:
    """Asks the runtime that the node has. The ``test`` writes to the database for a moment."""
    said = ask("status") or _status_by_command(container_engine)
    return Status(
        health=health(),
        drained=DRAINED.exists(),
        database=said["database"],
        schema=said.get("schema", ""),
        schema_wanted=said.get("schema_wanted", ""),
        self_test=self_test() if test and not said["database"] else None,
        log_free=said.get("log_free"),
        declared=said.get("declared", {}),
        identity=_identity(files.tree(RUNNING)),
    )


def _status_by_command(container_engine: str) -> dict[str, Any]:
    """Takes a second longer than the daemon does, which may be down, or be of release 1.0.0."""
    package = "".join(main.parts[-3] for main in RUNNING.glob("*/runtime/__main__.py"))
    command = "python3", "-m", f"{package}.runtime", "status"
    _, output, error = engine.run(container_engine, "exec", CONTAINERS[0], *command, seconds=20)
    silence = {"database": error.strip()[-200:] or "no answer"}
    return dict(json.loads(output.splitlines()[-1])) if output else silence


def self_test() -> str | None:
    return cast("str | None", ask("self-test"))


def try_profiles() -> dict[str, str]:
    return dict(ask("try-profiles", seconds=120) or {})


def sessions() -> int:
    return int(ask("sessions") or 0)


def ask(command: str, seconds: int = 20) -> Any:
    """The daemon's answer. None from one that is down, or doesn't know the command."""
    with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as sock:
        sock.settimeout(seconds)
        sock.connect(str(SHARED / "control.sock"))
        sock.sendall(f"{command}\n".encode())
        with sock.makefile("rb") as answer:
            return json.load(answer)
    return None


def running_options() -> dict[str, Any]:
    return dict(json.loads(engine.read(RUNNING / "runtime.json") or "{}"))


def health() -> str:
    return api("/healthz").strip() or "down"


def api(path: str) -> str:
    if not (listener := running_options()):
        return ""
    scheme = "https" if listener["tls_cert"] else "http"
    return get(f"{scheme}://{in_url(listener['address'])}:{listener['api_port']}{path}")


def room(address: str) -> int | None:
    """How many more sessions another node admits. None where its metrics can't be read."""
    port = ini_options(files.tree(RUNNING)).get("prometheus_metrics_port")
    metrics = get(f"http://{address}:{port}/metrics")
    found = dict(
        re.findall(r"^kerbside_node_(sessions|session_limit) (\d+)", metrics, re.MULTILINE)
    )
    return max(int(found["session_limit"]) - int(found["sessions"]), 0) if len(found) == 2 else None


def connections() -> int:
    """Those that have logged in. A node of release 1.0.0 also counts those that are yet to."""
    if (logged_in := ask("connections")) is not None:
        return int(logged_in)
    options = ini_options(files.tree(RUNNING))
    address = options.get("prometheus_metrics_address", "127.0.0.1")
    metrics = get(f"http://{in_url(address)}:{options.get('prometheus_metrics_port')}/metrics")
    return sum(
        map(int, re.findall(r"^kerbside_proxy_active_connections\S* (\d+)", metrics, re.MULTILINE))
    )


def ini_options(contents: dict[str, str]) -> dict[str, str]:
    parser = configparser.RawConfigParser(default_section="kerbside")
    parser.read_string(contents.get("kerbside.ini", ""))
    return dict(parser.defaults())


def _identity(contents: dict[str, str]) -> dict[str, str]:
    options = ini_options(contents)
    parts = {
        "seed": options.get("auth_secret_seed"),
        "subject": options.get("proxy_host_subject"),
        "CA": contents.get("kerbside-ca.pem"),
    }
    return {
        name: hashlib.sha256(text.encode()).hexdigest()[:8]
        for name, text in parts.items()
        if text is not None
    }


def get(url: str) -> str:
    """Fetches a node's health or its metrics, for which there is nothing to verify."""
    with suppress(Fault):
        return Web(tls.unverified(), 3).ask(url).text
    return ""
