"""The manual, kept true."""

import re
import textwrap
from pathlib import Path

import pytest
import yaml

from kayobe_kerbside.plan import settings
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.report.catalog import CATALOG
from kayobe_kerbside.site.store import SECRETS
from tests.support.site import PlainSite

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text() for path in (ROOT / "docs").glob("*.rst")}
EXAMPLES = [
    textwrap.dedent(block)
    for text in PAGES.values()
    for block in re.findall(r"code-block:: yaml\n\n( +kerbside_.*\n(?: +.*\n)*)", text)
]


def test_the_page_of_checks_lists_them_all():
    listed = re.findall(r"^``(\w+\.[\w-]+)``\n  (.+)$", PAGES["checks.rst"], re.MULTILINE)
    assert listed == [(id, entry.proves) for id, entry in CATALOG.items()]


def test_troubleshooting_names_real_checks():
    table = PAGES["troubleshooting.rst"].partition("Why a console doesn't open\n")[0]
    named = set(re.findall(r"``(\w+\.[\w-]+)``", table))
    assert named
    assert named <= CATALOG.keys()


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/([\w-]+\.rst)", (ROOT / "README.rst").read_text()))
    assert listed == PAGES.keys() - {"index.rst"}


@pytest.mark.parametrize("page", sorted(PAGES.keys() - {"from-patched-role.rst", "monitoring.rst"}))
def test_each_setting_and_playbook_that_is_named_exists(page, tmp_path):
    others = "kerbside_api", "kerbside_proxy", "kerbside_openstack"
    known = {*settings.defaults(PlainSite(tmp_path)), *SECRETS, *others}
    assert set(re.findall(r"(?<![\w/])kerbside_\w+", PAGES[page])) <= known
    for name in re.findall(r"kerbside-\w+\.yml", PAGES[page]):
        assert (ROOT / "ansible" / name).exists()


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_of_settings_is_accepted(example, tmp_path):
    plan = make(PlainSite(tmp_path, **yaml.safe_load(example)))
    assert plan.errors + plan.conflicts == []
