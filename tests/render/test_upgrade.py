"""What an earlier release stored at a site is what this one goes on with."""

import subprocess

import pytest
from harness.releases import NEWEST

from tests.support import wheel
from tests.support.render import ENVIRONMENT, MIXIN, Site, cloud, contents

RELEASED = ["0e35413", "9b9b193"]  # The commit of each stored format.
STORING = ("precheck", "secrets", "certificates")


@pytest.mark.slow
@pytest.mark.parametrize("commit", RELEASED)
def test_a_site_keeps_its_secrets_and_certificates(commit, tmp_path):
    old = wheel.export(commit, tmp_path / "old")
    site = Site(tmp_path, NEWEST, cloud({"controllers": ["ctl0"], "compute": ["cmp0"]}))

    site.env["PYTHONPATH"] = str(old)
    subprocess.run(["kayobe-kerbside", "attach"], env=site.env, cwd=tmp_path, check=True)
    site.play(*STORING)
    mixin, stored = contents(site.config / MIXIN), contents(site.config / ENVIRONMENT)
    assert {"kolla/passwords.yml", "kolla/certificates/kerbside-key.pem"} < stored.keys()

    del site.env["PYTHONPATH"]
    assert "kayobe-kerbside attach" in site.play("precheck", works=False)
    site.attach().play(*STORING)
    assert contents(site.config / MIXIN) != mixin
    assert contents(site.config / ENVIRONMENT) == stored
