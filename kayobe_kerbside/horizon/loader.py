"""Lets Horizon import our modules from the text that its settings hold. Django isn't ready yet."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.abc import InspectLoader, MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any

PACKAGE = "kerbside_mixin"


class _Importer(MetaPathFinder, InspectLoader):
    def __init__(self, sources: Mapping[str, str]) -> None:
        self._sources = {f"{PACKAGE}.{name}": text for name, text in sources.items()}

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_package = any(each.startswith(f"{name}.") for each in self._sources)
        is_ours = is_package or name in self._sources
        return ModuleSpec(name, self, is_package=is_package) if is_ours else None

    def get_source(self, fullname: str) -> str:
        return self._sources.get(fullname, "")


def with_ours(middleware: Sequence[str], sources: Mapping[str, str]) -> Any:
    """Imports ours now, since Django would stop at a middleware that it can't import."""
    sys.meta_path.append(_Importer(sources))
    ours = import_module(f"{PACKAGE}.horizon.middleware").Desktops
    kind: Any = type(middleware)  # A site's own settings may add a list or a tuple to it.
    return kind([*middleware, f"{ours.__module__}.{ours.__name__}"])
