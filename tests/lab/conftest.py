import pytest
from harness import install
from harness.releases import NEWEST, OLDEST

from tests.support import monitoring, wheel
from tests.support.lab import Lab
from tests.support.session import session


@pytest.fixture(scope="session")
def deployed(request):
    wanted = (mark.args for item in request.session.items for mark in item.iter_markers("needs"))
    install.apt(*sorted({package for packages in wanted for package in packages}))
    files = {item.path.name for item in request.session.items}
    # The tests themselves run in the lab's network, which reaches no package.
    if "test_monitoring.py" in files:
        monitoring.install_programs()
    if "test_manual.py" in files:
        wheel.install(OLDEST, NEWEST)
        OLDEST.kolla_venv()
    with session(by_kolla=False) as shared:
        yield shared


@pytest.fixture
def lab(deployed):
    with Lab(deployed) as lab:
        yield lab
