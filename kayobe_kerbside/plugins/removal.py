"""The steps of ``kerbside-destroy.yml`` that no deploy has."""

from pathlib import Path

import yaml

from kayobe_kerbside.certificates.renewal import issued
from kayobe_kerbside.deploy import remains
from kayobe_kerbside.onhost import files, reach
from kayobe_kerbside.plan import policy
from kayobe_kerbside.plugins import keystone_precheck
from kayobe_kerbside.plugins.step import Result, Step
from kayobe_kerbside.site.store import CERTIFICATES, SECRETS

DATABASE = "__kerbside_database"  # Where the role registers what FindDatabase found.


class Policy(Step):
    def step(self) -> Result:
        """Kolla never takes a policy file off a host, so our rules would stay there for ever."""
        folder, role = self.plan.cloud.config_directory, self.plan.settings.keystone_role
        deployed = self.on_host(
            files.read, patterns=[f"{folder}/{service}*/policy.yaml" for service in policy.DEFAULTS]
        )
        rules = {path: yaml.safe_load(text) or {} for path, text in deployed.items()}
        cleaned = {
            path: yaml.safe_dump(kept)
            for path, held in rules.items()
            if (kept := policy.without(held, role)) != held
        }
        changed = self.on_host(files.write, files=cleaned, check=self.check) if cleaned else []
        return {"changed": bool(changed), "files": changed}


class FindDatabase(Step):
    def step(self) -> Result:
        db = self.plan.database
        return {"answers": self.on_host(reach.reach, targets=[(db.host, db.port)]) == ["open"]}


class Forget(Step):
    def step(self) -> Result:
        """Takes away the control host's files and, only if asked, what the site's config holds."""
        store, destroy_data = self.store, self.plan.settings.destroy_data
        doomed = sorted(self.output.glob("*"))
        doomed += filter(Path.exists, [keystone_precheck.stamp(self)])
        if destroy_data and store.passwords(*SECRETS):
            answers = {host: found["answers"] for host, found in self.registered(DATABASE).items()}
            if left := remains.of_database(self.plan, self.cloud, answers):
                self.warn([left.problem])
                destroy_data = left.is_gone
        secrets = store.passwords(*SECRETS) if destroy_data else {}
        held = store.certificates() if destroy_data else {}
        if held and issued(held):
            doomed += [
                store.certificates_path / name for name in reversed(CERTIFICATES) if name in held
            ]
        if not self.check:
            for path in doomed:
                path.unlink()
            if secrets:
                store.update_passwords(dict.fromkeys(secrets))
        return self.changes(f"delete {name}" for name in [*doomed, *secrets])
