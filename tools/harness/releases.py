"""A virtualenv of the real Kayobe and one of the real Kolla-Ansible, for each release."""

import sys
from dataclasses import dataclass
from pathlib import Path

from harness.paths import CACHE, ROOT
from harness.shell import once, run


@dataclass(frozen=True)
class Release:
    name: str
    kayobe: str
    kolla_ansible: str
    python: str  # The oldest that the release's Kayobe accepts.
    ansible: str

    def kayobe_venv(self) -> Path:
        if self is NEWEST:
            return Path(sys.prefix)
        return self._venv("kayobe", f"kayobe=={self.kayobe}", self.ansible, "--editable", str(ROOT))

    def kolla_venv(self) -> Path:
        # The bundle brings the collections that Kolla would take from Ansible Galaxy.
        wanted = f"kolla-ansible=={self.kolla_ansible}"
        return self._venv("kolla", wanted, self.ansible, "kolla", "mitogen")

    def _venv(self, name: str, *packages: str) -> Path:
        venv = CACHE / f"{name}-{self.name}"

        def make() -> None:
            run("uv", "venv", "--python", self.python, venv)
            run("uv", "pip", "install", "--python", venv, *packages)

        return once(venv, (self, packages), f"Install {packages[0]}", make)


RELEASES = {
    release.name: release
    for release in (
        Release("2025.1", "18.6.0", "20.6.0", "3.10", "ansible==10.*"),
        Release("2025.2", "19.3.0", "21.3.0", "3.12", "ansible==12.*"),
        Release("2026.1", "20.2.0", "22.2.0", "3.12", "ansible==13.*"),
        Release("2026.2", "21.0.0", "23.0.0", "3.12", "ansible==14.*"),
    )
}
OLDEST, *_, NEWEST = RELEASES.values()
