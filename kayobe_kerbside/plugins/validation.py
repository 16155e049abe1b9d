"""The steps of ``kerbside-validate.yml``."""

from pathlib import Path

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure

from kayobe_kerbside.checks import console, firewall, validation
from kayobe_kerbside.checks.report import Report, skipped
from kayobe_kerbside.checks.seen import reached
from kayobe_kerbside.instances import displays
from kayobe_kerbside.onhost import files, probe, reach
from kayobe_kerbside.plugins import verdict
from kayobe_kerbside.plugins.connection import as_admin, authorities
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.site.store import KEYSTONE_PASSWORD

REACHED = "__kerbside_reached"


class Targets(Step):
    def step(self) -> Result:
        plan, cloud = self.plan, self.cloud
        outsiders = firewall.outsiders(plan, reached(cloud, list(cloud)))
        askers = reached(cloud, [*plan.parts.nodes, *plan.parts.balancers, *outsiders])
        targets = {host: firewall.targets(plan, cloud, host) for host in askers}
        return {"of": {host: found for host, found in targets.items() if found}}


class Reach(Step):
    def step(self, targets: list[tuple[str, int]]) -> Result:
        try:
            verdicts = self.on_host(reach.reach, targets=targets, timeout=3)
        except AnsibleConnectionFailure:
            return {"reach": {}}
        names = (f"{address} {port}" for address, port in targets)
        return {"reach": dict(zip(names, verdicts, strict=True))}


class Validate(Step):
    def step(self) -> Result:
        plan, report = self.plan, Report()
        cloud = {host: seen.copy() for host, seen in self.cloud.items()}
        for host, result in self.registered(REACHED).items():
            cloud[host]["reach"] = result["reach"]
        validation.check_hosts(report, plan, cloud)
        with as_admin(self) as admin:
            validation.check_apis(report, plan, cloud, admin, self.store.one(KEYSTONE_PASSWORD))
            if self.check:
                console.not_run(report, skipped("--check boots no canary"))
            else:
                validation.check_console(report, plan, cloud, admin, self._probe)
        verdict.give(report.as_text(plan.door.url), None if report.ok else "red")
        if self.check:  # What fails now may be just what the real run would mend.
            return {}
        displays.record(self.output / displays.FILE, cloud)
        path = Path(plan.settings.report_path).expanduser()
        files.replace(path, report.as_json(), 0o640)
        return {} if report.ok else {"failed": True, "msg": f"{verdict.POINTER}, and in {path}"}

    def _probe(self, url: str, login: str = "") -> list[probe.Attempt]:
        ca = authorities(self)
        if self.host == "localhost":
            return probe.probe(url, ca=ca, login=login)
        try:
            return list(self.on_host(probe.probe, url=url, ca=ca, login=login))
        except (AnsibleConnectionFailure, AnsibleActionFail):
            lost = probe.Attempt(
                step="name", fault="no-origin", detail=self.host, seconds=0, facts={}
            )
            return [lost]
