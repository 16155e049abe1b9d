"""Old names lead to the new things, and only others use them."""

import ast
import pkgutil
from pathlib import Path

import pytest

from kayobe_kerbside.released import RENAMED

ROOT = Path(__file__).parents[2]
SOURCES = ("kayobe_kerbside", "ansible", "ansible_collections", "tools", "tests")


@pytest.mark.parametrize("old", RENAMED)
def test_an_old_name_is_the_new_thing(old):
    was, now = (pkgutil.resolve_name(f"kayobe_kerbside.{name}") for name in (old, RENAMED[old]))
    if ":" in old:
        assert was is now
    else:
        public = [name for name in vars(now) if name[0] != "_" and f"{old}:{name}" not in RENAMED]
        assert [name for name in public if getattr(was, name) is not getattr(now, name)] == []


def test_a_moved_package_keeps_its_modules_and_gains_none():
    assert pkgutil.resolve_name("kayobe_kerbside.onhost.runtime.state:FRESH_SECONDS") == 8
    for name in ("onhost.runtime.nothing:x", "store:nothing", "plan.hosts:nothing"):
        with pytest.raises((ImportError, AttributeError)):
            pkgutil.resolve_name(f"kayobe_kerbside.{name}")


def test_a_star_imports_a_moved_modules_names():
    names = {}
    exec("from kayobe_kerbside.store import *", names)
    assert names["Store"] is pkgutil.resolve_name("kayobe_kerbside.site.store:Store")


def test_nothing_in_the_project_imports_an_old_name():
    old = {f"kayobe_kerbside.{name.replace(':', '.')}" for name in RENAMED}
    used = {
        name
        for folder in SOURCES
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        for name in (node.module, f"{node.module}.{alias.name}")
    }
    assert used & old == set()
