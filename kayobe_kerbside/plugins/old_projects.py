"""The steps that move a deployed site's roles to our own project, with no outage."""

import json

from ansible.errors import AnsibleConnectionFailure

from kayobe_kerbside.api import account, groups
from kayobe_kerbside.deploy import old_projects
from kayobe_kerbside.onhost import files, node
from kayobe_kerbside.plan import projects
from kayobe_kerbside.plugins.identity import KeystoneStep
from kayobe_kerbside.plugins.nodes import NodeStep
from kayobe_kerbside.plugins.step import Result
from kayobe_kerbside.site.store import KEYSTONE_PASSWORD

NEEDS = "__kerbside_old_projects"
RUNTIME = str(node.RUNNING / "runtime.json")


class JoinProject(KeystoneStep):
    def step(self) -> Result:
        """A node that has moved needs no Keystone, so it can still be repaired without one."""
        try:
            running = self.on_host(files.read, patterns=[RUNTIME])
        except AnsibleConnectionFailure:
            return {}
        if "login_project" in json.loads(running.get(RUNTIME, "{}")):
            return {}
        return self.change(account.join_own_project, groups.join_own_project)


class OldProjects(NodeStep):
    def step(self) -> Result:
        try:
            return {"needs": self._needs()}
        except AnsibleConnectionFailure:
            return {"needs": None}

    def _needs(self) -> list[str]:
        if self.host not in self.plan.our_nodes:
            return list(old_projects.OLD) if self.on_host(files.read, patterns=[RUNTIME]) else []
        wanted = self.files_for(self.host)
        running = {str(node.RUNNING / name): wanted[name] for name in old_projects.FILES}
        if self.on_host(files.write, files=running, check=True):
            return list(old_projects.OLD)
        password = self.store.one(KEYSTONE_PASSWORD)
        return old_projects.named_in(wanted, self.plan.settings.keystone_user, password)


class LeaveProjects(KeystoneStep):
    def step(self) -> Result:
        needs = {host: result["needs"] for host, result in self.registered(NEEDS).items()}
        jobs = []
        for project, leave in (
            (projects.SERVICE, account.leave_old_project),
            (projects.ADMIN, groups.leave_old_project),
        ):
            if why := old_projects.why_kept(self.plan, needs, project):
                self.warn([f"Any role of Kerbside's on {project} stays for now, because {why}"])
            else:
                jobs.append(leave)
        return self.change(*jobs) if jobs else {}
