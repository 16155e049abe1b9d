"""``lookup('kerbside.mixin.plan')``, for the mixin's templates."""

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from kayobe_kerbside.ansible.site import AnsibleSite
from kayobe_kerbside.plan import gate, horizon
from kayobe_kerbside.plan.make import checked, make
from kayobe_kerbside.plan.model import as_data
from kayobe_kerbside.problems import Refused
from kayobe_kerbside.site import commandline


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **_: Any) -> list[dict[str, Any]]:
        try:
            if problems := list(gate.evasions(commandline.current())):
                raise Refused(*problems)
            plan = checked(make(AnsibleSite(self._loader, self._templar, variables)))
        except Refused as refusal:
            raise AnsibleError(f"The kerbside mixin refuses these settings:\n{refusal}") from None
        if terms == ["button"]:
            return [as_data(plan.button) | {"sources": horizon.sources()}]
        return [as_data(plan) | {"haproxy_stamp": plan.haproxy_stamp}]
