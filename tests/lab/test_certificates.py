"""A real SPICE client against each kind of certificate. The demo covers a newly issued one."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from harness import network, user
from harness.paths import ENVIRONMENT

from kayobe_kerbside import certificates
from kayobe_kerbside.plan.model import Plan
from tests.support import pki
from tests.support.lab import statuses

FOLDER = ENVIRONMENT / "kolla/certificates"


def supply(lab, files):
    for name, text in files.items():
        lab.write(f"kolla/certificates/{name}", text)


def test_a_wrong_key_is_refused_before_anything_restarts(lab):
    root = pki.root()
    files = pki.site_files(root.leaf(network.PUBLIC_NAME), root)
    supply(lab, files | {certificates.KEY: root.leaf("other.example.test").key_pem})
    before = lab.started("controller0")
    assert "kerbside-key.pem" in lab.playbook("deploy", ok=False).output
    assert lab.started("controller0") == before


@pytest.mark.slow
def test_remote_viewer_accepts_a_certificate_from_an_intermediate_and_a_renewed_one(lab):
    root = pki.root()
    intermediate = root.intermediate()
    soon = datetime.now(UTC) + timedelta(days=10)
    leaf = intermediate.leaf(
        network.PUBLIC_NAME, key="rsa", subject=r"CN=Desktops,O=Acme\, Inc,C=GB", not_after=soon
    )
    bundle = f"Our CAs\n{root.pem}and\n{intermediate.pem}".replace("\n", "\r\n")
    supply(
        lab, {certificates.CERT: leaf.pem, certificates.KEY: leaf.key_pem, certificates.CA: bundle}
    )
    run = lab.playbook("certificates deploy")
    assert run.output.index("some new consoles will fail") < run.output.index("Drain the node")
    assert (FOLDER / certificates.CERT).read_text() == leaf.pem
    assert user.picture(lab.console_url())
    assert set(statuses(lab.assert_healthy(), "certificate.days").values()) == {"warn"}

    # Back to our own CA, with a leaf that has aged into its last 90 days.
    spec = msgspec.convert(lab.plan(), Plan).certificate
    long_ago = datetime.now(UTC) - timedelta(days=spec.lifetime_days - 40)
    supply(lab, aged := certificates.reconcile({}, spec, long_ago))
    (FOLDER / certificates.KEY).chmod(0o644)
    lab.assert_healthy(after="certificates deploy")
    assert (FOLDER / certificates.CERT).read_text() != aged[certificates.CERT]
    assert (FOLDER / certificates.CA).read_text() == aged[certificates.CA]
    assert (FOLDER / certificates.KEY).stat().st_mode & 0o777 == 0o600
    assert user.picture(lab.console_url())
    lab.keep_changes()  # The cloud keeps the renewed certificate.
