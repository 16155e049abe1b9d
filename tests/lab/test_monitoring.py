"""A real Prometheus and blackbox exporter watch the lab, on the mixin's files."""

import pytest
from harness import user

from tests.support import monitoring
from tests.support.lab import installs

pytestmark = [pytest.mark.slow, installs(monitoring.install_programs)]


def test_every_panel_has_data_and_no_alert_holds(lab, tmp_path):
    plan = lab.plan()
    plan["groups"]["monitors"] = ["controller0"]
    door = plan["door"]  # The exporter has no DNS for the lab's public name.
    door.update(
        url=door["url"].replace(door["host"], door["external_vip"]), host=door["external_vip"]
    )
    lab.cli("check")  # The proxy has no count of bytes until it has relayed some.
    with user.inside("controller0"), monitoring.prometheus(tmp_path, plan) as query:
        assert query("up == 0") == []
        assert [value for _, value in query("probe_success")] == [1, 1, 1]
        answering = query("kerbside_node_proxy_answers == 1")
        assert {labels["instance"] for labels, _ in answering} == set(plan["groups"]["nodes"])
        assert [title for title, asked in monitoring.panels().items() if not query(asked)] == []
        assert [alert for alert, asked in monitoring.alerts().items() if query(asked)] == []
