"""Instances of our own to open a console on, since opening a tenant's would disconnect its user.

Each run has a project of its own, and everything else is in it or bears its name. The project goes
last and says who holds it, so whatever a run leaves can be found and is known to be abandoned.
"""

import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from keystoneauth1.identity import v3
from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.api import bootdisk, login
from kayobe_kerbside.api.keystone import DOMAIN

TAG = "kayobe-kerbside-canary"
MOST = 10  # Instances at once.
BOOT_SECONDS = 120
DELETE_SECONDS = 60
LEASE_SECONDS = 1800  # Longer than MOST canaries can take within the limits above.


class Canaries:
    def __init__(self, admin: Any, project: Any) -> None:
        self.admin = admin
        self.project = project
        self._grant("admin", admin.session.get_user_id())
        rescoped = v3.Token(
            login.keystone_url(admin), admin.session.get_token(), project_id=project.id
        )
        self._inside: Any = login.switch(admin, rescoped)
        self.admin.compute.update_quota_set(
            project.id, instances=MOST, cores=MOST, ram=-1, force=True
        )
        self._image = self._inside.image.create_image(
            name=project.name, data=bootdisk.image(), disk_format="raw", container_format="bare",
            visibility="private", allow_duplicates=True, validate_checksum=False,
        )  # fmt: skip
        self._aggregates = list(self.admin.compute.aggregates())

    @cached_property
    def member(self) -> Connection:
        """A plain member of the project, logged in."""
        name, password = self.project.name, secrets.token_urlsafe(24) + "aA1!"
        options = {"ignore_change_password_upon_first_use": True}
        user = self.admin.identity.create_user(
            name=name, domain_id=DOMAIN, password=password, options=options
        )
        self._grant("member", user.id)
        member = login.as_user(self.admin, name, password, name)
        member.session.get_token()
        return member

    def _grant(self, role: str, user_id: str) -> None:
        identity = self.admin.identity
        identity.assign_project_role_to_user(self.project, user_id, next(identity.roles(name=role)))

    def boot(self, host: str) -> Any:
        """Naming the host skips the scheduler's filters, but not its aggregates' traits."""
        compute = self._inside.compute
        flavor = compute.create_flavor(
            name=f"{self.project.name}-{secrets.token_hex(4)}",
            vcpus=1,
            ram=128,
            disk=1,
            is_public=False,
        )
        compute.flavor_add_tenant_access(flavor, self.project.id)
        if traits := {
            key: value
            for aggregate in self._aggregates
            if host in aggregate.hosts
            for key, value in aggregate.metadata.items()
            if key.startswith("trait:")
        }:
            compute.create_flavor_extra_specs(flavor, traits)
        return compute.create_server(
            name=self.project.name, image_id=self._image.id, flavor_id=flavor.id,
            networks="none", availability_zone=f":{host}",
        )  # fmt: skip

    def settled(self, server: Any) -> Any:
        """The instance once it has stopped building, or as it is when time is up."""
        compute = self.member.compute  # The member is made while the instance builds.
        _poll(lambda: server.fetch(compute).status != "BUILD", BOOT_SECONDS)
        return server


@contextmanager
def canaries(admin: Connection) -> Iterator[Canaries]:
    identity: Any = admin.identity
    for project in identity.projects(domain_id=DOMAIN, tags=TAG):
        if _is_abandoned(project):
            with suppress(*login.ERRORS):  # Another run may be sweeping too, or its host be down.
                remove(admin, project)
    name = f"kerbside-canary-{secrets.token_hex(6)}"
    holder = {"machine": _machine(), "pid": os.getpid(), "until": int(time.time()) + LEASE_SECONDS}
    with _janitor(admin, name):
        project = identity.create_project(
            name=name, domain_id=DOMAIN, tags=[TAG], description=json.dumps(holder)
        )
        try:
            yield Canaries(admin, project)
        finally:
            remove(admin, project)


def remove(admin: Any, project: Any) -> None:
    def servers() -> list[Any]:
        return list(admin.compute.servers(details=False, all_projects=True, project_id=project.id))

    for server in servers():
        admin.compute.delete_server(server, force=True)  # Or a site's soft delete would keep it.
    for flavor in admin.compute.flavors(is_public=False, details=False):
        if flavor.name.startswith(f"{project.name}-"):
            admin.compute.delete_flavor(flavor)
    admin.compute.revert_quota_set(project.id)
    for user in admin.identity.users(name=project.name, domain_id=DOMAIN):
        admin.identity.delete_user(user)
    images = list(admin.image.images(owner=project.id))
    if not _poll(lambda: not servers(), DELETE_SECONDS):
        raise exceptions.ResourceTimeout(f"The instances of the project {project.name} didn't go")
    for image in images:
        admin.image.delete_image(image)
    admin.identity.delete_project(project)


def _machine() -> str:
    """The same only where process ids mean the same."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return (
        f"{boot.read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
        if boot.exists()
        else ""
    )


def _is_abandoned(project: Any) -> bool:
    try:
        holder = json.loads(project.description)
        if _machine() and holder["machine"] == _machine():
            os.kill(holder["pid"], 0)
    except ProcessLookupError:
        return True
    except PermissionError:  # It is alive, and another user's.
        pass
    except (ValueError, KeyError):
        return False
    return bool(holder["until"] < time.time())


@contextmanager
def _janitor(admin: Connection, name: str) -> Iterator[None]:
    """A process that outlives ours, to clean up if ours is killed."""
    verify = admin.session.verify
    orders = {
        "name": name,
        "url": login.keystone_url(admin),
        "token": admin.session.get_token(),
        "project_id": admin.session.get_project_id(),
        "interface": admin.config.get_interface(),
        "region": admin.config.get_region_name(),
        "verify": bool(verify),
        "authorities": Path(verify).read_text() if isinstance(verify, str) else "",
    }
    with subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.janitor"], text=True, start_new_session=True,
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
    ) as janitor:  # fmt: skip
        print(json.dumps(orders), file=janitor.stdin, flush=True)
        yield
        janitor.kill()


def _poll(done: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True
