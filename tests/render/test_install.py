"""The package as a site gets it: built, and installed far from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest
from harness.paths import ROOT
from harness.releases import NEWEST
from harness.site import make_key

from kayobe_kerbside.attach import mixin
from tests.support.render import ISOLATED

COLLECTION = "ansible_collections/kerbside/mixin"


def run(*command, **options):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the work tree as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("checkout")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-mT", cwd=folder)
    for used in ("kayobe_kerbside/agent", "ansible"):
        (folder / used / "__pycache__").mkdir()
        (folder / used / "__pycache__/x.cpython-312.pyc").touch()
    return folder


@pytest.mark.parametrize("route", [["--wheel"], []], ids=["direct", "through the sdist"])
def test_the_wheel_holds_the_package_the_collection_and_the_mixin(checkout, tmp_path, route):
    run("uv", "build", "--python", sys.executable, *route, "--out-dir", tmp_path, checkout)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        held = {name: wheel.read(name) for name in wheel.namelist() if ".dist-info/" not in name}
        assert any(name.endswith(".dist-info/licenses/LICENSE") for name in wheel.namelist())
    places = {
        "kayobe_kerbside": "kayobe_kerbside",
        COLLECTION: COLLECTION,
        "environments/kerbside": "kayobe_kerbside/environment",
    }
    assert held == {
        f"{place}/{name}": content
        for source, place in places.items()
        for name, content in mixin.files(checkout / source, generated=True).items()
    }
    assert f"{COLLECTION}/plugins/module_utils/agent/__init__.py" in held


def test_an_editable_install_copies_nothing(checkout, tmp_path):
    run("uv", "venv", "--python", sys.executable, tmp_path)
    run("uv", "pip", "install", "--python", tmp_path, "--no-deps", "--editable", checkout)
    [packages] = tmp_path.glob("lib/*/site-packages")
    assert not (packages / "ansible_collections").exists()
    assert not (packages / "kayobe_kerbside").exists()
    code = f"import {COLLECTION.replace('/', '.')} as found; print(*found.__path__)"
    assert run(tmp_path / "bin/python", "-c", code, cwd=tmp_path) == f"{checkout / COLLECTION}\n"


def test_from_a_git_url_into_a_clean_kayobe_attach_and_the_hooks_run(checkout, tmp_path):
    venv, config = tmp_path / "venv", tmp_path / "etc/kayobe"
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--python", venv, f"kayobe=={metadata.version('kayobe')}")
    pinned = set(run("uv", "pip", "freeze", "--python", venv).splitlines())
    run("uv", "pip", "install", "--python", venv, f"git+{checkout.as_uri()}")
    assert pinned < set(run("uv", "pip", "freeze", "--python", venv).splitlines())

    shutil.copytree(checkout / "etc/kayobe", config, symlinks=True)
    copy = config / "environments/kerbside"
    copy.unlink()
    (tmp_path / ".ssh").mkdir()
    make_key(tmp_path / ".ssh/id_rsa")  # As kayobe control host bootstrap does.
    env = {
        "PATH": f"{venv}/bin:{os.defpath}",
        "HOME": str(tmp_path),
        "LC_ALL": "C.UTF-8",
        "KAYOBE_CONFIG_PATH": str(config),
        "KAYOBE_ENVIRONMENT": "lab",
        "KOLLA_VENV_PATH": str(NEWEST.kolla_venv()),
    }
    site = {"env": env, "cwd": tmp_path}
    assert run("kayobe-kerbside", "--version", **site) == f"kayobe-kerbside {mixin.version()}\n"
    assert "detach" in run("kayobe-kerbside", "--help", **site)
    commit = run("git", "rev-parse", "HEAD", cwd=checkout)
    assert f"@ git+{checkout.as_uri()}@{commit}" in run("kayobe-kerbside", "attach", **site)
    assert mixin.files(copy) == mixin.files(checkout / "environments/kerbside")

    hooks = copy / "hooks/overcloud-service-deploy"
    offline = *ISOLATED, "kayobe", "playbook", "run"
    assert "play #1" in run(*offline, "--list-tasks", *hooks.glob("post.d/*"), **site)
    assert "kerbside-cert.pem: commit it" in run(*offline, *sorted(hooks.glob("pre.d/*")), **site)
