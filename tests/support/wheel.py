"""Clean virtualenvs that have our wheel, and know nothing of the checkout."""

import shutil
import subprocess

from harness.paths import BUILD, CACHE, ROOT
from harness.releases import NEWEST
from harness.shell import once, run

LAST_RELEASE = "9b9b193"
FOLDER = CACHE / "from-wheel"
LAST = CACHE / "last-release"
LAPTOP = CACHE / "laptop"  # With the OpenStack client, and no Kayobe or Ansible.
PIP = BUILD / "uv/bin/pip"


def venv(release):
    return FOLDER / release.name


def install(release):
    """As the manual has it for a site with no internet: gathered first, then installed cut off."""
    folder = venv(release)
    shutil.rmtree(folder, ignore_errors=True)
    pip = PIP, "--python", _with_kayobe(folder, release)
    run(*pip, "wheel", "--wheel-dir", folder / "wheels", ROOT)
    offline = "--no-index", "--find-links", folder / "wheels"
    run("unshare", "--net", *pip, "install", *offline, "kayobe-kerbside")


def export(commit, folder):
    folder.mkdir()
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def install_last_release():
    def make():
        python = _with_kayobe(LAST, NEWEST)
        run("uv", "pip", "install", "--python", python, export(LAST_RELEASE, LAST / "source"))

    once(LAST, (LAST_RELEASE, NEWEST), "Install the last release", make)


def install_on_laptop():
    shutil.rmtree(LAPTOP, ignore_errors=True)
    run("uv", "venv", LAPTOP)
    afresh = "--reinstall-package=kayobe-kerbside"
    run("uv", "pip", "install", "--python", LAPTOP, afresh, f"{ROOT}[client]")
    assert not list(LAPTOP.glob("lib/*/site-packages/ansible"))


def _with_kayobe(folder, release):
    run("uv", "venv", "--python", release.python, folder)
    wanted = f"kayobe=={release.kayobe}", release.ansible, "mitogen"
    run("uv", "pip", "install", "--python", folder, *wanted)
    return folder / "bin/python"
