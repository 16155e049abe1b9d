"""Finds and removes the instances, images and flavors that the canary's runs hold."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from openstack import exceptions

from kayobe_kerbside.api import login
from kayobe_kerbside.canary import lease
from kayobe_kerbside.common.sockets import Deadline

DELETE_SECONDS = 60
# A flavor belongs to no project, so its description leads any later run to the rest.
FLAVOR_OF = f"{login.OURS} for a canary in the project "


@dataclass
class Held:
    project_id: str
    servers: list[Any] = field(default_factory=list)
    images: list[Any] = field(default_factory=list)
    flavors: list[Any] = field(default_factory=list)


def find(admin: Any, project_id: str) -> dict[str, Held]:
    """Finds, by run, all that is held in this project, and the flavors of runs elsewhere."""
    runs: dict[str, Held] = defaultdict(lambda: Held(project_id))
    for server in _servers(admin, project_id):
        runs[lease.run_of(server.name)].servers.append(server)
    for image in admin.image.images(owner=project_id):
        runs[lease.run_of(image.name)].images.append(image)
    for flavor in admin.compute.flavors(is_public=False, details=False):
        run, description = lease.run_of(flavor.name), flavor.description or ""
        if run and description.startswith(FLAVOR_OF):
            runs.setdefault(run, Held(description.removeprefix(FLAVOR_OF))).flavors.append(flavor)
    runs.pop("", None)  # The site's own.
    return dict(runs)


def release(admin: Any, held: Held) -> None:
    ids = {server.id for server in held.servers}
    for server in held.servers:
        with suppress(exceptions.NotFoundException):  # Another run may be sweeping too.
            admin.compute.delete_server(server, force=True)  # Or a soft delete would keep it.

    def are_gone() -> bool:
        return not any(server.id in ids for server in _servers(admin, held.project_id))

    # Ceph refuses to delete an image while an instance's disk is a clone of it.
    if ids and not Deadline(DELETE_SECONDS).until(are_gone, 0.2):
        raise exceptions.ResourceTimeout(f"The instance {held.servers[0].name} didn't go")
    for image in held.images:
        admin.image.delete_image(image)
    for flavor in held.flavors:
        admin.compute.delete_flavor(flavor)


def sweep(admin: Any, project_id: str, own: str = "") -> None:
    """Removes what the run ``own`` holds, and then whatever it can of abandoned runs."""
    runs = find(admin, project_id)
    if own in runs:
        release(admin, runs.pop(own))
    for run, held in runs.items():
        if lease.is_abandoned(run):
            with suppress(*login.ERRORS):  # Its host may be down, which is no fault of this run.
                is_whole = held.project_id == project_id
                release(admin, held if is_whole else find(admin, held.project_id).get(run, held))


def _servers(admin: Any, project_id: str) -> list[Any]:
    return list(admin.compute.servers(details=False, all_projects=True, project_id=project_id))
