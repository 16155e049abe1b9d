import os
from contextlib import ExitStack
from functools import cached_property

import pytest
from harness import demo, install, user
from harness import lab as the_lab
from harness.releases import NEWEST, OLDEST

from kayobe_kerbside.api import bootdisk
from tests.support import monitoring, wheel
from tests.support.lab import Lab


class Session:
    """What the tests share, each made when it is first wanted."""

    def __init__(self):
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


@pytest.fixture(scope="session")
def deployed(request):
    """The demo deploys the lab. One that was up before is used as it is, and left up."""
    assert os.geteuid() == 0, the_lab.NEEDS_ROOT
    wanted = (mark.args for item in request.session.items for mark in item.iter_markers("needs"))
    install.apt(*sorted({package for packages in wanted for package in packages}))
    files = {item.path.name for item in request.session.items}
    # The tests themselves run in the lab's network, which reaches no package.
    if "test_monitoring.py" in files:
        monitoring.install_programs()
    if "test_manual.py" in files:
        wheel.install(OLDEST, NEWEST)
        OLDEST.kolla_venv()
    with ExitStack() as stack:
        if not the_lab.is_up():
            stack.callback(the_lab.down)
        if not (the_lab.is_up() and demo.REPORT.exists()):
            demo.demonstrate()
        stack.enter_context(user.inside())
        session = Session()
        stack.callback(session.forget)
        yield session


@pytest.fixture
def lab(deployed):
    with Lab(deployed) as lab:
        yield lab
