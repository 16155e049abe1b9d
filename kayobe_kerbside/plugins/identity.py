"""The steps that change Keystone."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from kayobe_kerbside.api import account, canary, catalog, groups
from kayobe_kerbside.api.keystone import Keystone
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.plugins import keystone_precheck
from kayobe_kerbside.plugins.connection import as_admin, as_user
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.problems import NotYet, Problem, Refused
from kayobe_kerbside.site.store import KEYSTONE_PASSWORD

ACCOUNT = "__kerbside_account"  # Where kerbside-account.yml registers its result.

Job = Callable[[Keystone, Settings], None]


class KeystoneStep(Step):
    def change(self, *jobs: Job) -> Result:
        """Does these as the administrator, with one login."""
        with as_admin(self) as admin:
            keystone = Keystone(admin, self.check)
            for job in jobs:
                job(keystone, self.plan.settings)
        self.warn(dict.fromkeys(keystone.warnings))
        return self.changes(dict.fromkeys(keystone.changes)) | {
            "has_old_grants": keystone.has_old_grants
        }

    def ensure(self, *jobs: Job) -> Result:
        try:
            return self.change(*jobs)
        except Refused:
            if not self.check:
                keystone_precheck.forget(self)
            raise

    def remove(self, what: str, *jobs: Job) -> Result:
        """After ``service destroy`` there is no Keystone, and the rest must still be removed."""
        if keystone_precheck.connects(self.plan.cloud.keystone_url):
            with suppress(NotYet):
                return self.change(*jobs)
        unseen = f"it doesn't answer, so {what} could not be looked for"
        fix = "if Keystone still exists, run kerbside-destroy.yml again once it answers"
        self.warn([Problem(unseen, self.plan.cloud.keystone_url, fix)])
        return {}


class Account(KeystoneStep):
    def step(self, state: str = "present") -> Result:
        settings, endpoints = self.plan.settings, self.plan.endpoints
        if settings.mode == "kolla":
            return {"skipped": True, "msg": "The patched role owns the account"}
        if state == "absent":
            what = "Kerbside's account, roles, endpoints and project"
            return self.remove(what, _publishing({}), account.remove)
        password = self.store.one(KEYSTONE_PASSWORD)
        with as_user(self, settings.keystone_user, password, account.PROJECT) as connection:
            itself = Keystone(connection, check=True)
            if account.is_settled(itself, settings) and catalog.published(connection) == endpoints:
                return self.changes([]) | {"has_old_grants": itself.has_old_grants}
        return self.ensure(partial(account.ensure, password=password), _publishing(endpoints))


def _publishing(endpoints: Mapping[str, str]) -> Job:
    return lambda keystone, _: catalog.ensure(keystone, endpoints)


class Groups(KeystoneStep):
    def step(self, state: str = "present") -> Result:
        if state == "absent":
            return self.remove("Kerbside's groups and their role", groups.remove)
        result = self.ensure(groups.ensure)
        # Only the two together show that the precheck would have nothing to find.
        account_done = self.plan.settings.mode == "kolla" or ACCOUNT in self.variables
        if account_done and not self.check:
            keystone_precheck.remember(self)
        return result


class ForgetCanary(KeystoneStep):
    def step(self) -> Result:
        def job(keystone: Keystone, _: Settings) -> None:
            keystone.changes += canary.destroy(keystone.cloud, self.check)

        return self.remove("the canary's project and user", job)
