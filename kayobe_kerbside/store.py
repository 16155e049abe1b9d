"""What the mixin keeps in the site's active environment: its secrets and its certificates."""

import secrets
import string
from collections.abc import Mapping
from pathlib import Path

import yaml
from ansible.parsing.vault import AnsibleVaultError, VaultLib, VaultSecret, is_encrypted

from kayobe_kerbside import certificates
from kayobe_kerbside.onhost import files
from kayobe_kerbside.plan.site import Site
from kayobe_kerbside.problems import NotYet, Problem, Refused

KEYSTONE_PASSWORD = "kerbside_keystone_password"
DATABASE_PASSWORD = "kerbside_database_password"
SECRETS = (KEYSTONE_PASSWORD, DATABASE_PASSWORD, "kerbside_auth_secret_seed")
CERTIFICATES = (certificates.CA_KEY, certificates.CA, certificates.KEY, certificates.CERT)


def new_secret() -> str:
    """With a letter first, so that no YAML parser takes it for a number."""
    return "k" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(47))


class Store:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.passwords_path = site.environment / "kolla/passwords.yml"
        self.certificates_path = site.environment / "kolla/certificates"
        # Kayobe encrypts passwords.yml exactly when this is set.
        password = site.get("kolla_ansible_vault_password")
        self._vault = VaultLib([("default", VaultSecret(password.encode()))] if password else [])

    def read(self, path: Path) -> str:
        content = path.read_bytes()
        try:
            plain = self._vault.decrypt(content) if is_encrypted(content) else content
        except AnsibleVaultError:
            fix = "give Kayobe the site's Vault password"
            raise Refused(Problem("it can't be decrypted", self._site.where(path), fix)) from None
        return str(plain.decode("utf-8-sig", errors="replace"))

    def _write(self, path: Path, text: str, mode: int) -> None:
        if self._vault.secrets and not mode & 0o004:
            text = self._vault.encrypt(text).decode()
        files.replace(path.resolve(), text, mode)

    def _passwords(self, loader: type = yaml.SafeLoader) -> dict[str, object]:
        path = self.passwords_path
        return (self._site.parse(path, self.read(path), loader) or {}) if path.exists() else {}

    def passwords(self, *names: str) -> dict[str, str]:
        """Those that are set. A site's custom password wins, as it does when Kayobe merges them."""
        parsed = self._passwords()
        custom = self._site.get("kolla_ansible_custom_passwords") or {}
        found, problems = {}, []
        for name in names:
            value = custom.get(name) or parsed.get(name)
            if value in (None, ""):
                continue
            found[name] = text = str(value)
            where = self._site.where(self.passwords_path)
            if (
                not (isinstance(value, str) or custom.get(name))
                and text != self._passwords(yaml.BaseLoader)[name]
            ):
                problems.append(
                    Problem(f"YAML changes {name} as it reads it", where, "put it in quotes")
                )
            elif name in SECRETS and (text != text.strip() or not text.isprintable()):
                what = (
                    f"{name} has a line break, or a space at one end, which kerbside.ini can't hold"
                )
                problems.append(Problem(what, where, "choose another"))
        if problems:
            raise Refused(*problems)
        return found

    def require(self, *names: str) -> dict[str, str]:
        found = self.passwords(*names)
        if missing := [name for name in names if name not in found]:
            fix = "run kerbside-secrets.yml" if missing[0] in SECRETS else "deploy the cloud first"
            raise NotYet(
                Problem(
                    f"it lacks {', '.join(missing)}", self._site.where(self.passwords_path), fix
                )
            )
        return found

    def update_passwords(self, changes: Mapping[str, str | None]) -> None:
        """None removes one. The file is rewritten whole, as Kayobe does at every run."""
        kept = {name: value for name, value in self._passwords().items() if name not in changes}
        new = {name: value for name, value in changes.items() if value is not None}
        self._write(self.passwords_path, yaml.safe_dump(kept | new), 0o640)

    def certificates(self) -> dict[str, str]:
        paths = (self.certificates_path / name for name in CERTIFICATES)
        return {path.name: self.read(path) for path in paths if path.exists()}

    def write_certificate(self, name: str, text: str) -> None:
        self._write(
            self.certificates_path / name, text, 0o600 if name.endswith("key.pem") else 0o644
        )

    def site_authorities(self) -> str:
        """The CAs that Kolla copies into its own containers."""
        paths = sorted(filter(Path.is_file, self.certificates_path.glob("ca/*")))
        return "".join(self.read(path).strip() + "\n" for path in paths)

    def first_of(self, *names: str) -> str:
        """The first of these files of the active environment that exists."""
        for name in names:
            if (path := self._site.environment / name).exists():
                return self.read(path).replace("\r\n", "\n")
        where = self._site.where(self._site.environment / names[-1])
        raise Refused(
            Problem("Kerbside needs it, and it is missing", where, "put it there, as for Kolla")
        )
