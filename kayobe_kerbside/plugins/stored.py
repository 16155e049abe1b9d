"""The steps that write to the site's config."""

from collections.abc import Iterator

from kayobe_kerbside.checks.seen import deployed_on
from kayobe_kerbside.deploy import credentials
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.site import commandline


class _Stored(Step):
    def step(self) -> Result:
        may_write = self.plan.settings.generate_secrets or not commandline.current().is_hook
        with self.store.locked():
            return self.changes(list(self.keep(deployed_on(self.plan, self.cloud), may_write)))

    def keep(self, deployed: list[str], may_write: bool) -> Iterator[str]:
        """Makes each change, and then describes it."""
        raise NotImplementedError


class Secrets(_Stored):
    def keep(self, deployed: list[str], may_write: bool) -> Iterator[str]:
        new = credentials.secrets(self.plan, self.store, deployed, may_write)
        if new and not self.check:
            self.store.update_passwords(new)
        where = self.site.where(self.store.passwords_path)
        yield from (f"add {name} to {where}: commit it" for name in new)


class Certificates(_Stored):
    def keep(self, deployed: list[str], may_write: bool) -> Iterator[str]:
        new, identity = credentials.certificate(self.plan, self.store, deployed, may_write)
        self.warn(identity.warnings)
        where = self.site.where(self.store.certificates_path)
        for key in self.store.exposed_keys() if may_write else []:
            if not self.check and (problem := self.store.make_private(key)):
                self.warn([problem])
            else:
                yield f"make {where}/{key.name} private"
        for name, text in new.items():
            if not self.check:
                self.store.write_certificate(name, text)
            yield f"write {where}/{name}: commit it"
