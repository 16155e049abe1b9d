import pytest
from harness import debian_guest, horizon
from harness.releases import NEWEST, OLDEST

from tests.support import monitoring, wheel
from tests.support.lab import Lab
from tests.support.session import session


@pytest.fixture(scope="session")
def deployed(request):
    files = {item.path.name for item in request.session.items}
    names = " ".join(item.name for item in request.session.items)
    # The tests themselves run in the lab's network, which reaches no package.
    if "test_monitoring.py" in files:
        monitoring.install_programs()
    if "test_manual.py" in files:
        wheel.install(OLDEST)
        OLDEST.kolla_venv()
    if "backing_out" in names or "last_release" in names:
        wheel.install(NEWEST)
        wheel.install_last_release()
    if files & {"test_console_open.py", "test_faults.py", "test_manual.py", "test_sessions.py"}:
        wheel.install_on_laptop()
    if "test_desktop.py" in files:
        debian_guest.build()
    if "oldest_horizon" in names:
        horizon.install("oldest")
    with session(by_kolla=False) as shared:
        yield shared


@pytest.fixture
def lab(deployed):
    with Lab(deployed) as lab:
        yield lab
