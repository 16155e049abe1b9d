"""The steps that change Keystone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keystoneauth1.exceptions import ConnectionError as Unreachable
from keystoneauth1.exceptions import ServiceUnavailable
from openstack.connection import Connection

from kayobe_kerbside.api import account, groups, login
from kayobe_kerbside.api.keystone import Keystone
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.problems import NotYet, Problem, Refused
from kayobe_kerbside.store import KEYSTONE_PASSWORD

ADMIN_PASSWORD = "keystone_admin_password"


def authorities(step: Step) -> str:
    """The CAs that the site tells Kolla's containers and its own clients to trust."""
    variables = ("kolla_admin_openrc_cacert", "kolla_public_openrc_cacert", "openstack_cacert")
    named = map(step.site.get, variables)
    paths = [Path(path) for path in named if path and Path(path).is_file()]
    return "\n".join([step.store.site_authorities(), *map(step.store.read, paths)]).strip()


@contextmanager
def as_admin(step: Step) -> Iterator[Connection]:
    cloud = step.plan.cloud
    password = step.store.one(ADMIN_PASSWORD)
    auth = login.password(cloud.keystone_url, cloud.admin_user, password, cloud.admin_project)
    with login.trusting(authorities(step)) as bundle:
        try:
            yield login.connect(auth, bundle, cloud.interface, cloud.region)
        except login.ERRORS as error:
            is_down = (
                isinstance(error, Unreachable | ServiceUnavailable)
                or "discover" in str(error).lower()
            )
            fix = (
                "check that this host reaches it, and that keystone_admin_password is"
                " right; openstack_interface chooses the endpoint"
            )
            raise (NotYet if is_down else Refused)(
                Problem(str(error).rstrip("."), cloud.keystone_url, fix)
            ) from None


class Account(Step):
    def step(self, state: str = "present") -> Result:
        if self.plan.settings.mode == "kolla":
            return {"skipped": True, "msg": "The patched role owns the account"}
        with as_admin(self) as admin:
            keystone = Keystone(admin, self.check)
            if state == "absent":
                account.remove(keystone, self.plan.settings)
            else:
                account.ensure(keystone, self.plan.settings, self.store.one(KEYSTONE_PASSWORD))
        return self.changes(keystone.changes)


class Groups(Step):
    def step(self, state: str = "present") -> Result:
        with as_admin(self) as admin:
            keystone = Keystone(admin, self.check)
            (groups.remove if state == "absent" else groups.ensure)(keystone, self.plan.settings)
        return self.changes(keystone.changes)
