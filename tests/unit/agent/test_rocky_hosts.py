"""What Rocky 9 and 10 ask of the code that runs on a host."""

import re
import subprocess
from pathlib import Path

import yaml

import kayobe_kerbside

PACKAGE = Path(kayobe_kerbside.__file__).parent


def test_every_remote_module_loads_in_a_bare_python_3_9():
    paths = [*PACKAGE.glob("agent/[a-z]*.py"), *PACKAGE.glob("common/[a-z]*.py")]
    paths.remove(PACKAGE / "common/websocket.py")  # Only the walk of a browser loads it.
    names = ", ".join(f"kayobe_kerbside.{path.parent.name}.{path.stem}" for path in paths)
    python = "uv", "run", "--quiet", "--no-project", "--isolated", "--python=3.9", "python"
    subprocess.run([*python, "-BSc", f"import {names}"], cwd=PACKAGE.parent, check=True)


def test_each_folder_that_a_container_mounts_is_labelled_for_selinux():
    role = PACKAGE.parent / "ansible/roles/kerbside_containers/vars/main.yml"
    mounts = [
        each for each in yaml.safe_load(role.read_text())["__kerbside_volumes"] if each[0] == "/"
    ]
    for path in PACKAGE.glob("agent/*.py"):
        mounts += re.findall(r'--volume=([^"]+)"', path.read_text())
    assert len(mounts) >= 5
    assert [mount for mount in mounts if not re.search("[:,]z$", mount)] == []
