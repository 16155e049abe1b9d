"""The step that looks at each host."""

import time
from contextlib import suppress
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from kayobe_kerbside.deploy import balancer_files
from kayobe_kerbside.onhost import (
    button,
    database_tls,
    files,
    firewall,
    listener,
    node,
    qemu,
    survey,
)
from kayobe_kerbside.plan import nova, scheduler
from kayobe_kerbside.plugins.step import Call, Result, Step
from kayobe_kerbside.problems import Refused
from kayobe_kerbside.site import values
from kayobe_kerbside.site.kolla.model import Kolla
from kayobe_kerbside.wire.scrub import one_line

REGISTRY_PASSWORD = "docker_registry_password"


class Surveyor(Step):
    def look(self, more: dict[str, Call], purpose: str = "") -> dict[str, Any]:
        """The host's ``Seen``, with the answers to ``more`` from the same round trip."""
        calls = {**more, "survey": self._survey_call(purpose)}  # Last, since it reads the clock.
        try:
            seen = dict(zip(calls, self.all_on_host(calls.values()), strict=True))
        except AnsibleConnectionFailure as failure:
            self.warn([f"{self.host} is unreachable, and is skipped"])
            return {"error": one_line(str(failure), limit=200)}
        return seen | {"skew": seen["survey"]["time"] - time.time()}

    def _survey_call(self, purpose: str) -> Call:
        plan, own, ask_qemu = self.plan, self.plan.cloud.on(self.host), ""
        if self.host in plan.parts.hypervisors and purpose in ("precheck", "validation"):
            in_container = {"precheck": "image", "validation": "container"}[purpose]
            ask_qemu = in_container if plan.cloud.libvirt_in_container else "host"
        return survey.survey, {
            "container_engine": plan.hosts[self.host].engine,
            "folder": plan.cloud.config_directory,
            "options": [*nova.WATCHED, *scheduler.OPTIONS, "DEFAULT.host"],
            "image": plan.image.name if self.host in plan.our_nodes else "",
            "ask_qemu": ask_qemu,
            "libvirt_image": own.libvirt_image if own.libvirt_image_is_whole else "",
        }


class SurveyStep(Surveyor):
    def step(self, purpose: str = "") -> Result:
        """``purpose`` is "precheck" or "validation", each of which asks more, or empty."""
        calls = self._validation_calls() if purpose == "validation" else {}
        rows = self.plan.rows_for(self.host)
        if purpose == "precheck" or (rows and purpose == "validation"):
            has_table = self.plan.settings.firewall == "mixin"
            asked = {"rows": rows, "has_table": has_table, "spare": [], "force": False}
            calls["firewall"] = firewall.reconcile, asked | {"check": True}
        if purpose == "precheck" and self.host in self.plan.our_nodes:
            calls["sessions"] = node.consoles, {}
            if (db := self.plan.database).tls and not db.proxysql:
                where = {"host": db.host, "port": db.port, "ca": self.store.site_authorities()}
                calls["database_distrust"] = database_tls.distrust, where
        if purpose == "precheck" and self.host in self.plan.parts.balancers:
            with suppress(Refused):  # A new site has no password yet.
                wanted = balancer_files.wanted_for_proxysql(self.plan, self.store)
                calls["proxysql_due"] = files.write, {"files": wanted, "check": True}
        seen = self.look(calls, purpose)
        found = seen.get("survey", {})
        if found.get("lacks_libvirt_image") and not found["engine_fault"] and self._may_pull():
            return self._pull(seen)
        return {"seen": seen}

    def _may_pull(self) -> bool:
        """Kolla too pulls only an image that is missing, so one that is there is the one to ask."""
        refused_anyway = self.plan.errors or self.plan.conflicts
        due = self.delivery.nova and self.delivery.may_prepare
        return due and not (self.check or refused_anyway)

    def _pull(self, seen: dict[str, Any]) -> Result:
        image = self.plan.cloud.on(self.host).libvirt_image
        engine = self.plan.hosts[self.host].engine
        self.say(f"{self.host} pulls {image}, so that its QEMU can be asked for SPICE")
        try:
            pulled = self.on_host(
                qemu.in_pulled_image, engine=engine, image=image, login=self._login(image)
            )
        except AnsibleConnectionFailure:
            pulled = {"fault": "the connection to the host was lost", "qemu": None}
        seen["survey"] |= {"qemu": pulled["qemu"], "lacks_libvirt_image": bool(pulled["fault"])}
        return {"changed": not pulled["fault"], "seen": seen | {"pull_fault": pulled["fault"]}}

    def _login(self, image: str) -> dict[str, str]:
        """Kolla's own, and only for the registry that it belongs to."""
        kolla = Kolla(self.site, [])
        registry, user, in_globals = (
            kolla.maybe(name, values.text) or ""
            for name in ("docker_registry", "docker_registry_username", REGISTRY_PASSWORD)
        )
        registry = registry.partition("/")[0]
        if not (user and image.startswith(f"{registry}/")):
            return {}
        # Kayobe copies its own setting to passwords.yml only after this hook.
        password = (
            self.site.get(f"kolla_{REGISTRY_PASSWORD}")
            or self.store.passwords(REGISTRY_PASSWORD).get(REGISTRY_PASSWORD)
            or in_globals
        )
        return {"registry": registry, "user": user, "password": str(password)}

    def _validation_calls(self) -> dict[str, Call]:
        plan, host = self.plan, self.plan.hosts[self.host]
        calls: dict[str, Call] = {}
        if self.host in plan.our_nodes:
            calls["node"] = node.status, {"container_engine": host.engine, "test": not self.check}
        if self.host in plan.button.hosts:
            where = {
                "scheme": plan.button.scheme,
                "address": host.address,
                "port": plan.button.port,
            }
            calls["button"] = button.status, where
        if self.host in plan.parts.hypervisors and host.address and not self.check:
            first, last = plan.settings.console_ports
            # It has to outlast this task on every other host.
            seconds = 60 + 2 * len(self.variables["ansible_play_hosts"])
            calls["beacon"] = (
                listener.start,
                {"address": host.address, "first": first, "last": last, "seconds": seconds},
            )
        return calls
