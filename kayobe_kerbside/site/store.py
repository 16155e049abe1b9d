"""What the mixin keeps in the site's active environment: its secrets and its certificates."""

import fcntl
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import yaml
from ansible.errors import AnsibleError
from ansible.parsing.vault import VaultLib, VaultSecret, is_encrypted

from kayobe_kerbside import certificates
from kayobe_kerbside.common import files
from kayobe_kerbside.problems import NotYet, Problem, Refused, refusing
from kayobe_kerbside.site import passwords
from kayobe_kerbside.site.config import Site

ADMIN_PASSWORD = "keystone_admin_password"
KEYSTONE_PASSWORD = "kerbside_keystone_password"
DATABASE_PASSWORD = "kerbside_database_password"
SECRETS = (KEYSTONE_PASSWORD, DATABASE_PASSWORD, "kerbside_auth_secret_seed")
CUSTOM = "kolla_ansible_custom_passwords"
CERTIFICATES = (certificates.CA_KEY, certificates.CA, certificates.KEY, certificates.CERT)


class Store:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._is_locked = False
        self.passwords_path = site.environment / "kolla/passwords.yml"
        self.certificates_path = site.environment / "kolla/certificates"
        # Kayobe encrypts passwords.yml exactly when this is set.
        password = site.get("kolla_ansible_vault_password")
        self._vault = VaultLib([("default", VaultSecret(password.encode()))] if password else [])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes another run wait. A lock on the folder needs no file, and no right to write."""
        with ExitStack() as stack:
            if not self._is_locked:
                folder = os.open(self._site.environment, os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
                self._is_locked = True
                stack.callback(setattr, self, "_is_locked", False)
            yield

    def _write(self, path: Path, text: str, mode: int) -> None:
        try:
            files.replace(path.resolve(), text, mode)
        except OSError as error:
            what = f"the mixin has to write it, and can't ({error.strerror})"
            fix = "run this in a checkout that you can write to, and commit the result"
            raise Refused(Problem(what, self._site.where(path), fix)) from None

    def _decrypted(self, path: Path) -> bytes:
        content = path.read_bytes()
        try:
            return bytes(self._vault.decrypt(content)) if is_encrypted(content) else content
        except AnsibleError:
            fix = "give Kayobe the site's Vault password"
            raise Refused(Problem("it can't be decrypted", self._site.where(path), fix)) from None

    def read(self, path: Path) -> str:
        """Reads with plain line ends, as a node does: a difference would restart the node."""
        content = io.BytesIO(self._decrypted(path))
        return io.TextIOWrapper(content, "utf-8-sig", errors="replace").read()

    def _write_secret(self, path: Path, text: str, mode: int) -> None:
        stored = self._vault.encrypt(text).decode() if self._vault.secrets else text
        self._write(path, stored, mode)

    def _passwords(self, loader: type = yaml.CSafeLoader) -> dict[str, object]:
        path = self.passwords_path
        parsed = self._site.parse(path, self._decrypted(path), loader) if path.exists() else None
        if parsed and not isinstance(parsed, dict):
            raise Refused(self._fault("it is not a YAML mapping", "restore it from a good copy"))
        return parsed or {}

    @cached_property
    def _custom(self) -> dict[str, object]:
        return self._site.get(CUSTOM) or {}

    def _fault(self, what: str, fix: str) -> Problem:
        return Problem(what, self._site.where(self.passwords_path), fix)

    def passwords(self, *names: str) -> dict[str, str]:
        """Those that are set. A site's custom password wins, as it does when Kayobe merges them."""
        custom, stored = self._custom, self._passwords()
        found: dict[str, str] = {}
        with refusing() as problems:
            for name in names:
                if name in SECRETS and name in custom and custom[name] is None:
                    what = f"{name} is null, so Kayobe would make a new one at every run"
                    problems.append(Problem(what, CUSTOM, "give it a value, or remove it"))
                elif custom.get(name):
                    found[name] = str(custom[name])
                elif stored.get(name) not in (None, ""):
                    found[name] = str(stored[name])
                    problems += self._misread(name, stored[name])
            for name in SECRETS:
                if name in found and not _fits_an_ini_file(found[name]):
                    what = f"kerbside.ini can't hold the line break or the outer space in {name}"
                    problems.append(self._fault(what, "choose another"))
        return found

    def _misread(self, name: str, value: object) -> Iterator[Problem]:
        """Refuses a value that YAML changes. Unquoted, 123 is still 123, but 0123 becomes 83."""
        if not isinstance(value, str) and str(value) != self._passwords(yaml.BaseLoader).get(name):
            yield self._fault(f"YAML changes {name} as it reads it", "put it in quotes")

    def require(self, *names: str) -> dict[str, str]:
        found = self.passwords(*names)
        if missing := [name for name in names if name not in found]:
            fix = "run kerbside-secrets.yml" if missing[0] in SECRETS else "deploy the cloud first"
            raise NotYet(self._fault(f"it lacks {', '.join(missing)}", fix))
        return found

    def one(self, name: str) -> str:
        return self.require(name)[name]

    def invent(self, name: str) -> str:
        """A new value for one of ``SECRETS``."""
        if name != KEYSTONE_PASSWORD:
            return passwords.plain()
        return passwords.for_keystone(passwords.rules(self._site))

    def update_passwords(self, changes: Mapping[str, str | None]) -> None:
        """Sets each, or removes one for None. It rewrites the whole file, as Kayobe does."""
        kept = {name: value for name, value in self._passwords().items() if name not in changes}
        new = {name: value for name, value in changes.items() if value is not None}
        self._write_secret(self.passwords_path, yaml.safe_dump(kept | new), 0o640)

    def certificates(self) -> dict[str, str]:
        paths = (self.certificates_path / name for name in CERTIFICATES)
        with self.locked():
            return {path.name: self.read(path) for path in paths if path.exists()}

    def write_certificate(self, name: str, text: str) -> None:
        path = self.certificates_path / name
        if name in (certificates.KEY, certificates.CA_KEY):
            self._write_secret(path, text, 0o600)
        else:
            self._write(path, text, 0o644)

    def exposed_keys(self) -> list[Path]:
        """Finds the keys that others can read, as in a fresh clone: git keeps no permissions."""
        keys = (self.certificates_path / name for name in (certificates.KEY, certificates.CA_KEY))
        return [key for key in keys if key.exists() and key.stat().st_mode & 0o007]

    def make_private(self, key: Path) -> Problem | None:
        """Why it couldn't, as in a checkout that is read-only or another user's."""
        try:
            key.chmod(0o600)
        except OSError as error:
            what = f"anyone here can read it, and the mixin can't change that ({error.strerror})"
            return Problem(
                what, self._site.where(key), "give it the mode 600 where it is checked out"
            )
        return None

    def site_authorities(self) -> str:
        """The CAs that Kolla copies into its own containers."""
        paths = sorted(filter(Path.is_file, self.certificates_path.glob("ca/*")))
        return "".join(self.read(path).strip() + "\n" for path in paths)

    def first_of(self, *names: str) -> str:
        """The first of these files of the active environment that exists."""
        for name in names:
            if (path := self._site.environment / name).exists():
                return self.read(path)
        where = self._site.where(self._site.environment / names[-1])
        fix = "put it there, as for Kolla"
        raise Refused(Problem("Kerbside needs it, and it is missing", where, fix))


def _fits_an_ini_file(secret: str) -> bool:
    return secret.isprintable() and secret == secret.strip()
