"""The jobs that the playbooks name, against the package."""

import inspect
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

PLUGINS = "kerbside", "kerbside_openstack"


def tasks(data):
    if isinstance(data, dict):
        yield from ((plugin, data[plugin]) for plugin in PLUGINS if plugin in data)
        if job := data.get("__kerbside_job"):
            yield "kerbside", {"job": job}
        data = list(data.values())
    for each in data if isinstance(data, list) else ():
        yield from tasks(each)


TASKS = [
    (plugin, arguments)
    for path in sorted((Path(__file__).parents[3] / "ansible").rglob("*.yml"))
    for plugin, arguments in tasks(yaml.safe_load(path.read_text()))
    if "{{" not in arguments["job"]
]


@pytest.mark.parametrize("arguments", [each for _, each in TASKS], ids=lambda each: each["job"])
def test_each_task_names_a_job_that_takes_its_arguments(arguments):
    given = dict(arguments)
    job = resolve_name(f"kayobe_kerbside.{given.pop('job')}")
    assert inspect.signature(job).bind("the task", **given)


def test_only_the_plugin_for_openstack_pays_for_its_client():
    modules = {each["job"].rpartition(".")[0] for plugin, each in TASKS if plugin == "kerbside"}
    imports = ", ".join(f"kayobe_kerbside.{module}" for module in modules)
    script = f"import sys, {imports}; assert 'openstack' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
