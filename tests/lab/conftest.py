import pytest

from tests.support.lab import Lab
from tests.support.session import session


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
