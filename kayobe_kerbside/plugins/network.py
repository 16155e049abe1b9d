"""The steps that change a host's firewall, and a load balancer's files."""

from kayobe_kerbside.checks.firewall import cannot_close
from kayobe_kerbside.checks.seen import Seen
from kayobe_kerbside.deploy import balancer_files
from kayobe_kerbside.onhost import files
from kayobe_kerbside.onhost import firewall as host_firewall
from kayobe_kerbside.onhost.survey import HAPROXY_FILE
from kayobe_kerbside.plan import firewall
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.problems import Refused


class FirewallTable(Step):
    def step(self, retired: bool = False) -> Result:
        """``spare`` is the hosts that may still carry consoles, whose way in must stay for now."""

        def may_run_kerbside(host: str) -> bool:
            survey = self.cloud.get(host, {}).get("survey")
            return not survey or (not retired and "kerbside_proxy" in survey["containers"])

        self.say("\n".join(firewall.as_text(self.plan.firewall)))
        spare = [host.address for name, host in self.plan.hosts.items() if may_run_kerbside(name)]
        due = [host for host, seen in self.cloud.items() if _is_due(seen)]
        return {"spare": list(filter(None, spare)), "due": due}


def _is_due(seen: Seen) -> bool:
    known = seen.get("firewall")
    in_line = known and not (known["added"] or known["removed"] or known["lacks_nftables"])
    return "survey" in seen and not in_line


class Firewall(Step):
    def step(self, spare: list[str], state: str = "present", may_lack: bool = False) -> Result:
        """With ``may_lack``, a host that lacks nftables says so and isn't refused."""
        done = self.on_host(
            host_firewall.reconcile,
            rows=self.plan.rows_for(self.host) if state == "present" else [],
            has_table=self.plan.settings.firewall == "mixin",
            spare=spare,
            force=state == "absent" and self.plan.settings.destroy_force,
            check=self.check,
        )
        excused = done["lacks_nftables"] and (may_lack or self.check)
        if done["fault"] and not excused:
            raise Refused(cannot_close(self.host, done["fault"]))
        if done["kept"] and state == "absent":
            self.warn([
                f"{self.host} keeps its rules, since a guest there still has a SPICE display"
                " with no password."
                " Run this again once each has had a hard reboot, or set kerbside_destroy_force"
            ])  # fmt: skip
        return {"changed": bool(done["added"] or done["removed"]), **done}


class Balancer(Step):
    def step(self, state: str = "present") -> Result:
        plan, wanted = self.plan, state == "present" and self.plan.managed
        if plan.settings.mode == "kolla":
            return {"skipped": True, "msg": "The patched role owns these files"}
        haproxy = f"{plan.cloud.config_directory}/haproxy"
        if state == "present":
            contents = balancer_files.wanted_for_proxysql(plan, self.store)
        else:
            has_our_user = self.cloud[self.host]["survey"]["proxysql"]["running"] is not None
            contents = balancer_files.leaving_proxysql(plan, has_our_user)
            contents[f"{haproxy}/{HAPROXY_FILE}"] = None
        if plan.door.single_frontend:
            path = f"{haproxy}/external-frontend-map"
            current = self.on_host(files.read, patterns=[path]).get(path, "")
            name = plan.door.host if wanted and plan.door.shared else ""
            if (new := balancer_files.frontend_map(current, name)) != current:
                contents[path] = new
        changed = self.on_host(files.write, files=contents, check=self.check)
        return {"changed": bool(changed), "files": changed}
