import pytest
from harness import staff
from harness.shell import wait_until

from tests.support import clicking
from tests.support.lab import Lab
from tests.support.session import session
from tests.support.sessions import let_a_tokens_life_pass, listed


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: bool(item.get_closest_marker("last")))


@pytest.fixture(scope="session")
def deployed(request):
    marks = (mark for item in request.session.items for mark in item.iter_markers("installs"))
    for install, *arguments in dict.fromkeys(mark.args for mark in marks):
        install(*arguments)
    with session(by_kolla=False) as shared:
        yield shared


@pytest.fixture
def lab(deployed):
    with Lab(deployed) as lab:
        yield lab


@pytest.fixture(scope="module")
def staffer(deployed):
    with staff.member(clicking.NAME) as member:
        yield member


@pytest.fixture
def member(lab, staffer):
    """A member of a project, whose instance nobody is on."""
    wait_until(lambda: not listed(lab, staffer.server), "the last test's session to end")
    let_a_tokens_life_pass()
    return staffer
