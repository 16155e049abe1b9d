"""One Kerbside node: its staged config, the copy that it runs on, its health and its database.

The containers mount a copy of the config, taken when they are made. So a staged change stays
staged, also across a reboot, and a restart is owed exactly when the two differ.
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

from ..wire import tls
from ..wire.scrub import one_line
from ..wire.sockets import Deadline, Fault, in_url
from ..wire.web import Web
from . import engine, files
from .jobs import Failure

CONTAINERS = ("kerbside_api", "kerbside_proxy")
UID, KOLLA_GID = 42495, 42400
RUNNING = Path("/var/lib/kerbside/config")
SHARED = Path("/var/lib/kerbside/run")
DRAIN = SHARED / "drain"  # A roll's, which has a deadline.
DRAINED = SHARED / "drained"  # An operator's, which has none.
# What a sound node's health check says.
SOUND = ("ok", "drained")
# Kerbside reads this one again at every request, so changing it needs no restart.
LIVE = "sources.yaml"
# HAProxy checks every 2 s and believes the second answer.
HAPROXY_NOTICES = 5
# On a host that Kolla's run keeps busy, a sound proxy can miss its health check for this long.
BUSY_SECONDS = 30


class Status(TypedDict):
    health: str  # "ok", "draining", "drained", "proxy", "login", or "down" with no answer.
    drained: bool
    database: str
    schema: str
    schema_wanted: str
    self_test: str | None  # What failed, or nothing. None if the node has no guard to ask.
    log_free: int | None  # Bytes.
    identity: dict[str, str]  # A digest of each thing that all nodes must agree on.


def stage(
    container_engine: str, folder: str, contents: dict[str, str], image: str, check: bool
) -> dict[str, Any]:
    was = files.tree(RUNNING)
    before, old, new = _identity(was), ini_options(was), ini_options(contents)
    changed = files.mirror(Path(folder), contents, check, UID)
    changed += update_sources(contents[LIVE], check)
    if DRAIN.exists() and not check:  # A run was cut off while this node drained.
        DRAIN.unlink()
    found = engine.containers(container_engine, *CONTAINERS)
    running = files.tree(RUNNING)
    owed = [
        name
        for name in sorted({*running, *contents} - {LIVE})
        if running.get(name) != contents.get(name)
    ]
    images = {container["image_id"] for container in found.values()}
    if images != {engine.image_id(container_engine, image)}:
        owed = ["the image", *owed]
    now = status(container_engine)
    runs = sum(container["running"] for container in found.values()) == len(CONTAINERS)
    # A node that is taken for broken restarts with no hand-over, so one failed check isn't enough.
    patience = BUSY_SECONDS if runs else 0
    return {
        "files": changed,
        "owed": owed,
        "running": runs,
        "healthy": now["health"] in SOUND or await_health(patience, settle=False) in SOUND,
        "drained": now["drained"],
        "other_schema": not now["database"] and now["schema"] != now["schema_wanted"],
        "new_identity": [
            name for name, now in _identity(contents).items() if before.get(name, now) != now
        ],
        "new_options": sorted(key for key in {*old, *new} if old and old.get(key) != new.get(key)),
    }


def update_sources(text: str, check: bool) -> list[str]:
    return files.write({str(RUNNING / LIVE): text}, check, 0o600, UID) if RUNNING.exists() else []


def activate(container_engine: str, folder: str) -> dict[str, str]:
    """Makes the staged config the running one. The containers must be gone by now."""
    files.mirror(RUNNING, files.tree(Path(folder)), False, UID)
    files.mirror(SHARED, {DRAINED.name: ""} if DRAINED.exists() else {}, False, UID)
    engine.run(container_engine, "volume", "create", "kolla_logs")
    _, volume, error = engine.run(
        container_engine, "volume", "inspect", "--format={{.Mountpoint}}", "kolla_logs"
    )
    if not volume:
        raise Failure(f"there is no volume kolla_logs: {error}")
    logs = Path(volume.strip(), "kerbside")
    logs.mkdir(exist_ok=True)
    os.chown(logs, UID, KOLLA_GID)  # Fluentd reads them as a member of Kolla's group.
    logs.chmod(0o2750)
    return {}


def await_health(seconds: int, settle: bool) -> str:
    if not Deadline(seconds).until(lambda: health() in SOUND) or DRAINED.exists():
        return health()
    if settle:
        time.sleep(HAPROXY_NOTICES)  # The next node must not drain before this one is back in.
    return "ok"


def database(
    container_engine: str, folder: str, image: str, command: list[str], root: dict[str, str]
) -> dict[str, bool]:
    """Runs in a container of the new image with the staged config, before any node is replaced."""
    status, output, error = engine.run(
        container_engine, "run", "--rm", "--interactive", "--network=host", f"--user={UID}",
        f"--volume={folder}:/etc/kerbside:ro", "--env=PYTHONPATH=/etc/kerbside",
        "--entrypoint=python3", image, "-m", "onhost.runtime", *command,
        stdin=json.dumps(root), seconds=600,
    )  # fmt: skip
    if status:
        raise Failure(f"{' '.join(command)} failed: {error.strip()[-500:]}")
    return dict(json.loads(output.splitlines()[-1]))


def misfit(container_engine: str, image: str) -> str:
    """Why the image can't take over the database that this node runs on, or nothing."""
    has = status(container_engine)["schema"].partition(" ")[0]  # The rest is the mixin's.
    ask = "from onhost.runtime import schema; print(*schema.shipped().known)"
    failed, known, error = engine.run(
        container_engine, "run", "--rm", "--network=none", f"--user={UID}",
        f"--volume={RUNNING}:/etc/kerbside:ro", "--env=PYTHONPATH=/etc/kerbside",
        "--entrypoint=python3", image, "-c", ask,
    )  # fmt: skip
    if failed:
        return "it can't run Kerbside: " + one_line(error.strip().rpartition("\n")[2])
    if has and has not in known.split():
        return f"the database's schema, {has}, is newer than that of its Kerbside"
    return ""


def status(container_engine: str, test: bool = False) -> Status:
    """The ``test`` writes to the database for a moment."""
    command = ("python3", "-m", "onhost.runtime", "status")
    _, output, error = engine.run(container_engine, "exec", CONTAINERS[0], *command, seconds=20)
    silence: dict[str, Any] = {"database": error.strip()[-200:] or "no answer"}
    said = json.loads(output.splitlines()[-1]) if output else silence
    return Status(
        health=health(),
        drained=DRAINED.exists(),
        database=said["database"],
        schema=said.get("schema", ""),
        schema_wanted=said.get("schema_wanted", ""),
        self_test=self_test() if test and not said["database"] else None,
        log_free=said.get("log_free"),
        identity=_identity(files.tree(RUNNING)),
    )


def self_test() -> str | None:
    return cast("str | None", ask("self-test"))


def sessions() -> int:
    return int(ask("sessions") or 0)


def consoles() -> float:
    """A node of an earlier release counts only channels, and may hold part of a viewer's four."""
    held = ask("sessions")
    return connections() / 4 if held is None else int(held)


def ask(command: str) -> Any:
    """The daemon's answer. None from one that is down, or of a release that takes no commands."""
    with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as sock:
        sock.settimeout(20)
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
    """Those that have logged in. A node of release 1.0 also counts those that are yet to."""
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
    """Only for a node's health and its metrics, so there is nothing to verify."""
    with suppress(Fault):
        return Web(tls.unverified(), 3).ask(url).text
    return ""
