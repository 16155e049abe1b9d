"""The steps that write to the site's config."""

from kayobe_kerbside.checks.seen import deployed_on
from kayobe_kerbside.deploy import credentials
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.site import commandline


class _Stored(Step):
    @property
    def may_write(self) -> bool:
        return self.plan.settings.generate_secrets or not commandline.current().is_hook


class Secrets(_Stored):
    def step(self) -> Result:
        new = credentials.secrets(
            self.plan, self.store, deployed_on(self.plan, self.cloud), self.may_write
        )
        if new and not self.check:
            self.store.update_passwords(new)
        where = self.site.where(self.store.passwords_path)
        return self.changes(f"add {name} to {where}: commit it" for name in new)


class Certificates(_Stored):
    def step(self) -> Result:
        new, identity = credentials.certificate(
            self.plan, self.store, deployed_on(self.plan, self.cloud), self.may_write
        )
        self.warn(identity.warnings)
        exposed = self.store.exposed_keys() if self.may_write else []
        if not self.check:
            for key in exposed:
                key.chmod(0o600)
            for name, text in new.items():
                self.store.write_certificate(name, text)
        where = self.site.where(self.store.certificates_path)
        return self.changes(
            [f"make {where}/{key.name} private" for key in exposed]
            + [f"write {where}/{name}: commit it" for name in new]
        )
