"""The Kolla-Ansible that the site has installed."""

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import yaml

from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.variables import DEFAULT, KollaYaml, Layer, layer

_PACKAGE = "kolla_ansible"
# Kolla's other filters need a host's facts.
_FILTERS = ("kolla_url", "put_address_in_context")


def kolla_ansible(site: Site) -> Path:
    """The folder of its playbooks."""
    venv = site.get("kolla_ansible_venv") or os.environ.get("KOLLA_VENV_PATH", "")
    folder = Path(venv, "share/kolla-ansible/ansible")
    if not (folder / "group_vars").is_dir():
        what = "Kolla-Ansible is not installed there, and the mixin reads its defaults"
        fix = "source the site's kayobe-env, or install it with kayobe control host bootstrap"
        raise Refused(Problem(what, str(folder), fix))
    return folder


def group_vars(top: Path, group: str) -> list[Layer]:
    return _defaults(top, f"group_vars/{group}")


def role_defaults(top: Path, role: str) -> list[Layer]:
    return _defaults(top, f"roles/{role}/defaults/main")


@cache
def _defaults(top: Path, stem: str) -> list[Layer]:
    return [
        layer(_load(path), DEFAULT, f"Kolla's {path.relative_to(top)}")
        for pattern in (f"{stem}.yml", f"{stem}/*.yml")
        for path in sorted(top.glob(pattern))
    ]


@cache
def password_names(top: Path) -> frozenset[str]:
    return frozenset(_load(top.parent / "etc_examples/kolla/passwords.yml"))


def _load(path: Path) -> dict[str, Any]:
    return yaml.load(path.read_bytes(), KollaYaml) or {}


def filters(top: Path) -> dict[str, Callable[..., Any]]:
    """Loads Kolla's own, without its package's ``__init__``, which works only in its virtualenv."""
    package = ModuleType(_PACKAGE)
    package.__path__ = list(map(str, top.parents[2].glob(f"lib*/*/site-packages/{_PACKAGE}")))
    sys.modules.setdefault(_PACKAGE, package)

    def call(name: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(import_module(f"{_PACKAGE}.{name}"), name)(*args, **kwargs)

    return {name: partial(call, name) for name in _FILTERS}
