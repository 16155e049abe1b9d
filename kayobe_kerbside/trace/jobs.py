"""The job of ``kerbside-trace.yml``."""

import secrets
from pathlib import Path

import msgspec

from kayobe_kerbside.agent import option
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.nodes.config import files_for
from kayobe_kerbside.problems import Problem, Refused, playbook, reconfigure, truncated_list
from kayobe_kerbside.run.task import HostLost, Task
from kayobe_kerbside.trace.follow import HostConfig, follow
from kayobe_kerbside.trace.model import Answer, Trace
from kayobe_kerbside.trace.request import KERBSIDE, Request


def answer(task: Task, request: dict[str, str], path: str) -> None:
    """Writes the trace to ``path``, which spares the command from parsing Ansible's output."""
    try:
        found = Answer(_trace(task, Request(**{k: str(v) for k, v in request.items()})))
    except Refused as refusal:
        found = Answer(problems=refusal.problems)
    Path(path).write_bytes(msgspec.json.encode(found, enc_hook=str.__str__))


def _trace(task: Task, request: Request) -> Trace:
    if request.service != KERBSIDE:
        return follow(task.site, request, _look(task, request), reconfigure("nova", task.host))
    if task.host not in task.plan.our_nodes:
        nodes = truncated_list(task.plan.our_nodes)
        fix = f"name one of {nodes}" if task.plan.managed else "read its config where it runs"
        raise Refused(Problem(f"the mixin runs no Kerbside on {task.host}", "--host", fix))
    ini = files_for(task, task.host)["kerbside.ini"]
    return follow(task.site, request, _look(task, request), playbook("deploy"), ini)


def _look(task: Task, request: Request) -> HostConfig:
    address, salt = task.plan.hosts[task.host].address, secrets.token_hex()
    places = request.places(task.plan.cloud.config_directory)
    try:
        copies = task.on_host(option.read, task.engine, places, request.name, salt)
    except HostLost as lost:
        return HostConfig(address, places, {}, salt, one_line(str(lost)))
    return HostConfig(address, places, copies, salt)
