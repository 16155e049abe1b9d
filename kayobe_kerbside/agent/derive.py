"""Gives a host the ``nova-libvirt`` image that is derived from the site's, with SPICE in its QEMU.

An image gets the name that Kolla runs only once it has passed its trial, so a failure at any step
leaves the host's libvirt as it was.
"""

from __future__ import annotations

import hashlib
import json
import re
import secrets
import tempfile
from pathlib import Path
from typing import Any, TypedDict

from ..common import files
from ..common.scrub import one_line
from . import engine, qemu, qemu_trial

MOUNT, SCRIPT = "/mnt", "add-spice.sh"
BUILD_SECONDS = 1800

_BASE, _RECIPE = f"{engine.LABEL}.base", f"{engine.LABEL}.recipe"
_NOISE = re.compile(r"\s*|Importing GPG key .*| (Userid|Fingerprint|From) *: .*")


class Order(TypedDict):
    engine: str
    base: str  # The site's image.
    recipe: str  # A digest of what is done to it.
    may_be_base: bool  # A base that has SPICE already is what was asked for.
    name: str  # The name that Kolla runs.
    repository: str  # Where it is in the site's registry, if there is one.


class Derived(TypedDict):
    is_current: bool
    changed: bool
    failed_step: str  # "pull", "build", "trial" or "push".
    fault: str


class _Failed(Exception):
    """A step's name, and why it failed."""


def state(order: Order) -> Derived:
    """Says whether the host has the image for its present base, and changes nothing."""
    base, ours = (_inspect(order["engine"], name) for name in (order["base"], order["name"]))
    is_current = bool(base and ours) and (
        _labels(order, base).items() <= _labels_of(ours).items()
        or (order["may_be_base"] and base["Id"] == ours["Id"])
    )
    return Derived(is_current=is_current, changed=False, failed_step="", fault="")


def provide(
    order: Order, contents: dict[str, str], logins: dict[str, dict[str, str]], push: bool
) -> Derived:
    """Pulls or builds the image, tries it, and names it. ``logins`` has two of the order's keys."""
    try:
        _provide(order, contents, logins, push)
    except _Failed as failure:
        step, fault = failure.args
        is_named = step == "push"
        return Derived(is_current=is_named, changed=is_named, failed_step=step, fault=fault)
    return Derived(is_current=True, changed=True, failed_step="", fault="")


def _provide(
    order: Order, contents: dict[str, str], logins: dict[str, dict[str, str]], push: bool
) -> None:
    tool, base_name = order["engine"], order["base"]
    if not _inspect(tool, base_name):
        _require("pull", engine.transfer(tool, "pull", base_name, logins["base"]))
    base = _inspect(tool, base_name)
    labels = _labels(order, base)
    tag = hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:16]
    shared = order["repository"] and f"{order['repository']}:{tag}"
    if order["may_be_base"] and qemu.in_image(tool, base_name):
        image, shared = base_name, ""
    elif state(order)["is_current"]:  # It was built before, and may not have been pushed.
        image = order["name"]
    elif shared and not engine.transfer(tool, "pull", shared, logins["repository"]):
        image, push = shared, False
    else:
        image = _build(tool, base, labels, contents)

    if fault := qemu_trial.fault(tool, image, [base_name, *_predecessor(tool, labels)]):
        if image not in (base_name, order["name"]):
            engine.run(tool, "rmi", image)
        raise _Failed("trial", fault)
    for name in filter(None, [order["name"], push and shared]):
        _require("build", engine.run(tool, "tag", image, str(name))[2])
    if push and shared:
        _require("push", engine.transfer(tool, "push", shared, logins["repository"]))


def _build(
    tool: str, base: dict[str, Any], labels: dict[str, str], contents: dict[str, str]
) -> str:
    """Runs the script and commits. A Containerfile would keep its files' passwords in a layer."""
    container = f"kerbside_qemu_{secrets.token_hex(4)}"
    changes = [f"LABEL {name}={value}" for name, value in labels.items()]
    changes.append(f"CMD {json.dumps(base['Config'].get('Cmd') or [])}")
    with tempfile.TemporaryDirectory() as folder:
        files.mirror(Path(folder), contents, check=False)
        # Either engine would pass on the host's proxies, whose passwords would stay in the image.
        run = ["run", "--http-proxy=false"] if tool == "podman" else [f"--config={folder}", "run"]
        try:
            status, _, error = engine.run(
                tool, *run, f"--name={container}", "--network=host", "--pull=never",
                f"--volume={folder}:{MOUNT}:ro,z", base["Id"], "sh", f"{MOUNT}/{SCRIPT}",
                seconds=BUILD_SECONDS,
            )  # fmt: skip
            _require("build", reason(error) if status else "")
            options = (f"--change={change}" for change in changes)
            status, output, error = engine.run(tool, "commit", *options, container, seconds=600)
            _require("build", one_line(error) if status else "")
            return output.split()[-1]
        finally:
            engine.run(tool, "rm", "--force", container)


def reason(error: str) -> str:
    """Picks the package manager's last words."""
    # After this line dnf prints that repository's options, with their passwords.
    error = re.sub(r"(?s)(Problem repository: \S+).*", r"\1", error)
    lines = [one_line(line) for line in error.splitlines() if not _NOISE.fullmatch(line)]
    return " ".join(lines[-6:]) or "it gave no reason"


def _predecessor(tool: str, labels: dict[str, str]) -> list[str]:
    """Finds the image that libvirt runs now, if that came from the same base by another recipe."""
    running = engine.containers(tool, "nova_libvirt").get("nova_libvirt")
    image = _inspect(tool, running["image_id"]) if running else {}
    return [image["Id"]] if image and _labels_of(image).get(_BASE) == labels[_BASE] else []


def _labels(order: Order, base: dict[str, Any]) -> dict[str, str]:
    """Knows the base by its content, since its ID differs between the engines' stores."""
    config = [base["Config"].get(name) or None for name in ("Env", "Entrypoint", "Cmd", "Labels")]
    content = json.dumps([base["RootFS"]["Layers"], config], sort_keys=True)
    return {_BASE: hashlib.sha256(content.encode()).hexdigest(), _RECIPE: order["recipe"]}


def _labels_of(image: dict[str, Any]) -> dict[str, str]:
    return image["Config"].get("Labels") or {}


def _inspect(tool: str, image: str) -> dict[str, Any]:
    return next(iter(json.loads(engine.run(tool, "image", "inspect", image)[1] or "[]")), {})


def _require(step: str, fault: str) -> None:
    if fault:
        raise _Failed(step, fault.strip())
