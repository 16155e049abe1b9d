"""An ordinary member of a project, with an instance: one of those who use the cloud."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from harness import user
from harness.shell import Failed, wait_until
from kayobe_kerbside.canary import bootdisk

PASSWORD = "member-password"
PROJECT = "staff"


class Member(NamedTuple):
    name: str
    cloud: Any
    server: Any


@contextmanager
def member(
    instance: str, image: str = "", size: Mapping[str, int] | None = None
) -> Iterator[Member]:
    """With no image, the instance runs the canary's boot sector."""
    admin: Any = user.connect()
    identity, compute = admin.identity, admin.compute
    with ExitStack() as made:
        project = identity.create_project(name=PROJECT, domain_id="default")
        made.callback(identity.delete_project, project)
        account = identity.create_user(name="member", password=PASSWORD, domain_id="default")
        made.callback(identity.delete_user, account)
        identity.assign_project_role_to_user(project, account, identity.find_role("member"))
        flavor = compute.create_flavor(name="desk", **size or {"vcpus": 1, "ram": 64, "disk": 1})
        made.callback(compute.delete_flavor, flavor)
        image = image or made.enter_context(upload("boot sector", data=bootdisk.image()))

        own: Any = user.connect(account.name, PASSWORD, PROJECT)
        server = own.compute.create_server(
            name=instance, flavor_id=flavor.id, image_id=image, networks="none"
        )
        made.callback(compute.wait_for_delete, server, interval=0.5)
        made.callback(compute.delete_server, server)
        wait_until(lambda: server.fetch(own.compute).status != "BUILD", "the instance", 300)
        if server.status != "ACTIVE":
            raise Failed(f"The instance didn't start: {server.fault}")
        yield Member(account.name, own, server)


@contextmanager
def upload(name: str, **properties: Any) -> Iterator[str]:
    glance: Any = user.connect().image
    image = glance.create_image(
        name, disk_format="raw", container_format="bare", visibility="public",
        allow_duplicates=True, **properties,
    )  # fmt: skip
    try:
        yield image.id
    finally:
        glance.delete_image(image)
