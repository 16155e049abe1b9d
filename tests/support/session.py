"""A deployed lab, for a whole run of tests."""

import os
from contextlib import ExitStack, contextmanager
from functools import cached_property

from harness import demo, user
from harness import lab as the_lab

from kayobe_kerbside.canary import bootdisk
from tests.support.lab import Lab


class Session:
    """What the tests share, each made when it is first wanted."""

    def __init__(self, stays_up):
        self.stays_up = stays_up
        self.own = Lab(self)

    @cached_property
    def admin(self):
        return user.connect()

    @cached_property
    def image(self):
        image = self.admin.image.create_image(
            name="guest", data=bootdisk.image(), disk_format="raw", container_format="bare",
            visibility="public", allow_duplicates=True,
        )  # fmt: skip
        self.own.callback(lambda: self.admin.image.delete_image(image))
        return image.id

    @cached_property
    def flavor(self):
        compute = self.admin.compute
        flavor = compute.find_flavor("tiny") or compute.create_flavor(
            name="tiny", vcpus=1, ram=64, disk=1
        )
        return flavor.id

    @cached_property
    def guest(self):
        return self.own.boot(self.admin, host="compute0")

    def forget(self):
        """After a change that the connection or the guest doesn't survive."""
        self.own.close()
        for name in ("admin", "image", "guest"):
            self.__dict__.pop(name, None)


@contextmanager
def session(by_kolla):
    """The demo deploys the lab. One that was up before is used as it is, and left up."""
    assert os.geteuid() == 0, the_lab.NEEDS_ROOT
    with ExitStack() as stack:
        shared = Session(stays_up=the_lab.is_up())
        if not shared.stays_up:
            stack.callback(the_lab.down)
        demo.ensure(by_kolla)
        stack.enter_context(user.inside())
        stack.callback(shared.forget)
        yield shared
