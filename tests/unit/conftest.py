import pytest

from tests.unit import loopback


@pytest.fixture
def servers():
    with loopback.Servers() as servers:
        yield servers
