"""The step of ``kerbside-trace.yml``."""

import secrets
from pathlib import Path

import msgspec
from ansible.errors import AnsibleConnectionFailure

from kayobe_kerbside.checks.seen import reconfigure
from kayobe_kerbside.onhost import option
from kayobe_kerbside.plugins.nodes import NodeStep
from kayobe_kerbside.plugins.step import Result
from kayobe_kerbside.problems import Problem, Refused, playbook, some
from kayobe_kerbside.trace.follow import HostConfig, follow
from kayobe_kerbside.trace.model import Answer, Trace
from kayobe_kerbside.trace.request import KERBSIDE, Request
from kayobe_kerbside.wire.scrub import one_line


class Follow(NodeStep):
    def step(self, request: dict[str, str], answer: str) -> Result:
        """The command reads the file ``answer``, which spares it from parsing Ansible's output."""
        try:
            found = Answer(self._trace(Request(**{k: str(v) for k, v in request.items()})))
        except Refused as refusal:
            found = Answer(problems=refusal.problems)
        Path(answer).write_bytes(msgspec.json.encode(found, enc_hook=lambda text: "".join(text)))
        return {}

    def _trace(self, request: Request) -> Trace:
        plan = self.plan
        if request.service != KERBSIDE:
            return follow(
                self.site, request, self._look(request), reconfigure(plan, "nova", self.host)
            )
        if self.host not in plan.our_nodes:
            fix = (
                f"name one of {some(plan.our_nodes)}"
                if plan.managed
                else "read its config where it runs"
            )
            raise Refused(Problem(f"the mixin runs no Kerbside on {self.host}", "--host", fix))
        ini = self.files_for(self.host)["kerbside.ini"]
        return follow(self.site, request, self._look(request), playbook("deploy"), ini)

    def _look(self, request: Request) -> HostConfig:
        address, salt = self.plan.hosts[self.host].address, secrets.token_hex()
        places = request.places(self.plan.cloud.config_directory)
        try:
            copies = self.on_host(
                option.read,
                container_engine=self.engine,
                places=places,
                name=request.name,
                salt=salt,
            )
        except AnsibleConnectionFailure as failure:
            return HostConfig(address, places, {}, salt, one_line(str(failure)))
        return HostConfig(address, places, copies, salt)
