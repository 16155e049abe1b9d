"""Looking into containers, with the command line that Docker and Podman share."""

from __future__ import annotations

import base64
import json
import subprocess
import tempfile
from pathlib import Path
from typing import TypedDict

from ..common.scrub import one_line

# Ours carry this label. Kolla's commands act on containers with the label kolla_version.
LABEL = "org.openstack.kayobe-kerbside"
PULL_SECONDS = 1800


class Container(TypedDict):
    running: bool
    ours: bool
    image_id: str
    pid: int


def run(*command: str, stdin: str = "", seconds: float = 60) -> tuple[int, str, str]:
    """A program that is missing or hangs counts as one that failed."""
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=seconds)
    except (OSError, subprocess.TimeoutExpired) as error:
        return 127, "", str(error)
    return done.returncode, done.stdout, done.stderr


def containers(engine: str, *names: str) -> dict[str, Container]:
    """Those that exist. The engine prints them even though it fails for the others."""
    return {
        found["Name"].lstrip("/"): Container(
            running=found["State"]["Running"] and not found["State"].get("Restarting"),
            ours=LABEL in (found["Config"]["Labels"] or {}),
            image_id=found["Image"].removeprefix("sha256:"),
            pid=found["State"]["Pid"],
        )
        for found in json.loads(run(engine, "container", "inspect", *names)[1] or "[]")
    }


def image_id(engine: str, name: str) -> str:
    return (
        run(engine, "image", "inspect", "--format={{.Id}}", name)[1].strip().removeprefix("sha256:")
    )


def fault(engine: str) -> str:
    """Why the engine doesn't answer, or nothing."""
    status, _, error = run(engine, "version", seconds=20)
    return (one_line(error, limit=160) or "no answer") if status else ""


def transfer(engine: str, verb: str, image: str, login: dict[str, str]) -> str:
    """Pulls or pushes, and says why it failed. No command line or lasting file has the login."""
    command, secrets = [engine, verb, "--quiet", image], []
    with tempfile.TemporaryDirectory() as folder:
        if login:
            token = base64.b64encode(f"{login['user']}:{login['password']}".encode()).decode()
            secrets = [login["password"], token]
            registry = login["registry"]
            if engine == "docker" and registry == "docker.io":
                registry = "https://index.docker.io/v1/"
            path = Path(folder, "config.json")
            path.write_text(json.dumps({"auths": {registry: {"auth": token}}}))
            if engine == "docker":
                command.insert(1, f"--config={folder}")
            else:
                command.insert(2, f"--authfile={path}")
        status, _, error = run(*command, seconds=PULL_SECONDS)
    last = error.strip().rpartition("\n")[2]
    return (one_line(last, secrets) or "no reason was given") if status else ""


def read(path: Path | str, inside: Container | None = None) -> str | None:
    """A file of the host, or the copy that a running container has. None if there is none."""
    root = f"/proc/{inside['pid']}/root" if inside else ""
    try:
        return Path(f"{root}{path}").read_text(errors="replace")
    except OSError:
        return None
