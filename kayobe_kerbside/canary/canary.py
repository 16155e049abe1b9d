"""Instances of our own to open a console on, since opening a tenant's would disconnect its user.

Runs share a project, which ``tenancy`` keeps. All that one run makes bears the name of its lease,
so whatever it leaves can be found and is known to be abandoned.
"""

import json
import math
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.api import login
from kayobe_kerbside.api.login import named
from kayobe_kerbside.canary import bootdisk, lease, quota, resources
from kayobe_kerbside.canary.tenancy import GRANTED, NAME, Choices, Tenancy, option
from kayobe_kerbside.common.sockets import Deadline
from kayobe_kerbside.keystone.client import DOMAIN, Keystone, is_ours
from kayobe_kerbside.problems import Problem, Refused

TAG = "kayobe-kerbside-canary"  # On the project that each run of an earlier release had.
MOST = 10  # Instances of one run.
BOOT_SECONDS = 120
PINNED = {"hw:cpu_policy": "dedicated"}


class Canaries:
    def __init__(self, admin: Any, project: Any, tenancy: Tenancy | None = None) -> None:
        self.admin = admin
        self.project = project
        self.tenancy = tenancy or Tenancy(admin, Choices(project=project.id, may_register=True))
        self.name = lease.new()
        self.aggregates = list(admin.compute.aggregates())
        flavor = self.tenancy.choices.flavor
        find = partial(admin.compute.find_flavor, get_extra_specs=True)
        self.sites_flavor = named("flavor", flavor, find, option("flavor")) if flavor else None

    @property
    def member(self) -> Connection:
        """A plain member of the project, logged in, unless ``tenancy.no_member`` says why not."""
        member: Connection = self.tenancy.member
        return member

    @cached_property
    def image(self) -> Any:
        if reference := self.tenancy.choices.image:
            return named("image", reference, self.admin.image.find_image, option("image"))
        try:
            return self.tenancy.inside.image.create_image(
                name=self.name, data=bootdisk.image(), disk_format="raw", container_format="bare",
                visibility="private", allow_duplicates=True, validate_checksum=False,
            )  # fmt: skip
        except exceptions.HttpException as error:
            if error.status_code not in (400, 403, 413, 415):
                raise
            what = f"Glance refuses the canary's own image ({error.details})"
            raise Refused(Problem(what, option("image"), "name an image of the site's")) from None

    @property
    def size(self) -> dict[str, int]:
        """What one canary takes, by Placement's names."""
        if flavor := self.sites_flavor:
            disk = flavor.disk + (flavor.ephemeral or 0) + math.ceil((flavor.swap or 0) / 1024)
            return {"VCPU": flavor.vcpus, "MEMORY_MB": flavor.ram, "DISK_GB": disk}
        image = self.image
        gigabytes = math.ceil((image.virtual_size or image.size or 0) / 2**30)
        return {
            "VCPU": 1,
            "MEMORY_MB": max(128, image.min_ram or 0),
            "DISK_GB": max(1, image.min_disk or 0, gigabytes),
        }

    def boot(self, host: str, pinned: bool = False) -> Any:
        """Boots one. Naming the host skips the scheduler's filters, but not aggregates' traits."""
        flavor = self.sites_flavor or self._flavor(host, pinned)
        create = partial(
            self.tenancy.inside.compute.create_server, name=self.name, image_id=self.image.id,
            flavor_id=flavor.id, networks="none", availability_zone=f":{host}",
        )  # fmt: skip
        try:
            return create()
        except exceptions.HttpException as error:
            if not quota.is_exceeded(error):
                raise
        resources.sweep(self.admin, self.project.id)
        if self.tenancy.is_ours:
            size = self.size | {"PCPU": self.size["VCPU"]}
            amounts = {f"class:{name}": MOST * amount for name, amount in size.items()}
            quota.lift(self.admin, self.project.id, amounts | {"servers": MOST})
        return create()

    def _flavor(self, host: str, pinned: bool) -> Any:
        compute, size = self.admin.compute, self.size
        flavor = compute.create_flavor(
            name=f"{self.name}-{secrets.token_hex(4)}",
            description=resources.FLAVOR_OF + self.project.id,
            vcpus=size["VCPU"],
            ram=size["MEMORY_MB"],
            disk=size["DISK_GB"],
            is_public=False,
        )
        compute.flavor_add_tenant_access(flavor, self.project.id)
        traits = {
            key: value
            for aggregate in self.aggregates
            if host in aggregate.hosts
            for key, value in aggregate.metadata.items()
            if key.startswith("trait:")
        }
        if specs := traits | (PINNED if pinned else {}):
            compute.create_flavor_extra_specs(flavor, specs)
        return flavor

    def settled(self, server: Any) -> Any:
        """The instance once it has stopped building, or as it is when time is up."""
        compute = self.member.compute  # The member logs in while the instance builds.
        Deadline(BOOT_SECONDS).until(lambda: server.fetch(compute).status != "BUILD", 0.2)
        return server


@contextmanager
def canaries(admin: Connection, tenancy: Tenancy | None = None) -> Iterator[Canaries]:
    """Holds a run's canaries. With no ``tenancy``, it adds nothing to Keystone."""
    for project in _abandoned_projects(admin):
        with suppress(*login.ERRORS):  # Another run may be sweeping too, or its host be down.
            remove(admin, project)
    tenancy = tenancy or Tenancy(admin, Choices())
    run = Canaries(admin, tenancy.project, tenancy)
    with _janitor(admin, run):
        try:
            run.image  # noqa: B018 - So that Glance's refusal isn't taken for Nova's.
            yield run
        finally:
            resources.sweep(admin, run.project.id, run.name)


def destroy(admin: Any, check: bool) -> list[str]:
    """Removes all that validation keeps. Returns each change, and with ``check`` makes none."""
    keystone, identity = Keystone(admin, check), admin.identity
    for project in _abandoned_projects(admin):
        keystone.change(f"delete the project {project.name}", partial(remove, admin, project))

    user, found = keystone.find("user", NAME), keystone.find("project", NAME)
    ours = [found] if found and is_ours(found) else []
    user_id = admin.session.get_user_id()
    granted = list(identity.projects(tags=GRANTED + user_id))
    joined = identity.user_projects(user) if user and is_ours(user) else []
    for project_id in dict.fromkeys(project.id for project in (*ours, *granted, *joined)):
        for run, held in resources.find(admin, project_id).items():
            if held.project_id == project_id:
                keystone.change(f"delete the canary {run}", partial(resources.release, admin, held))

    def take_back(project: Any) -> None:
        identity.unassign_project_role_from_user(project, user_id, keystone.find("role", "admin"))
        project.remove_tag(identity, GRANTED + user_id)

    for project in granted:
        what = f"take back the administrator's role on the project {project.name}"
        keystone.change(what, partial(take_back, project))
    keystone.remove_if_ours("user", NAME)
    if ours and not check:
        admin.compute.revert_quota_set(found.id)
    keystone.remove_if_ours("project", NAME)
    return keystone.changes


def _abandoned_projects(admin: Any) -> list[Any]:
    tagged = admin.identity.projects(domain_id=DOMAIN, tags=TAG)
    return [project for project in tagged if lease.is_abandoned_project(project.description)]


def remove(admin: Any, project: Any) -> None:
    """Deletes a project that one run of an earlier release had, with all that is in it."""
    flavors = admin.compute.flavors(is_public=False, details=False)
    held = resources.Held(
        project.id,
        list(admin.compute.servers(details=False, all_projects=True, project_id=project.id)),
        list(admin.image.images(owner=project.id)),
        [flavor for flavor in flavors if flavor.name.startswith(f"{project.name}-")],
    )
    resources.release(admin, held)
    admin.compute.revert_quota_set(project.id)
    for user in admin.identity.users(name=project.name, domain_id=DOMAIN):
        admin.identity.delete_user(user)
    admin.identity.delete_project(project)


@contextmanager
def _janitor(admin: Any, run: Canaries) -> Iterator[None]:
    """A process that outlives ours, to clean up if ours is killed."""
    verify = admin.session.verify
    orders = {
        "name": run.name,
        "project_id": run.project.id,
        "login": json.loads(admin.session.auth.get_auth_state()),
        "interface": admin.config.get_interface(),
        "region": admin.config.get_region_name(),
        "verify": bool(verify),
        "authorities": Path(verify).read_text() if isinstance(verify, str) else "",
    }
    with subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.janitor"], text=True, start_new_session=True,
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        cwd="/",  # With -m, Python would import from the operator's folder first.
    ) as janitor:  # fmt: skip
        print(json.dumps(orders), file=janitor.stdin, flush=True)
        yield
        janitor.kill()
