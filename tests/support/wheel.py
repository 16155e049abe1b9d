"""Clean virtualenvs that have our wheel, and know nothing of the checkout."""

import shutil

from harness.paths import CACHE, ROOT
from harness.shell import run

FOLDER = CACHE / "from-wheel"
LAPTOP = CACHE / "laptop"  # With the OpenStack client, and no Kayobe or Ansible.


def venv(release):
    return FOLDER / release.name


def install(*releases):
    shutil.rmtree(FOLDER, ignore_errors=True)
    run("uv", "build", "--wheel", "--out-dir", FOLDER, ROOT)
    for release in releases:
        run("uv", "venv", "--python", release.python, venv(release))
        kayobe = f"kayobe=={release.kayobe}", release.ansible, "mitogen"
        for packages in (kayobe, FOLDER.glob("*.whl")):
            run("uv", "pip", "install", "--python", venv(release), *packages)


def install_on_laptop():
    shutil.rmtree(LAPTOP, ignore_errors=True)
    run("uv", "venv", LAPTOP)
    run(
        "uv",
        "pip",
        "install",
        "--python",
        LAPTOP,
        "--reinstall-package=kayobe-kerbside",
        f"{ROOT}[client]",
    )
    assert not list(LAPTOP.glob("lib/*/site-packages/ansible"))
