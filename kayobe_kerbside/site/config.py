"""A site's config, as the plan sees it: Kayobe's variables, the inventory and the source files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import yaml

from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site import partial_render

MIXIN = "kerbside"


class Site(ABC):
    groups: Mapping[str, Sequence[str]]

    @abstractmethod
    def get(self, name: str, host: str = "localhost") -> Any:
        """A variable's value, or None. Kayobe generates Kolla's config as localhost."""

    @abstractmethod
    def names(self) -> Iterable[str]:
        """The names of localhost's variables."""

    @abstractmethod
    def read(self, path: Path) -> str:
        """A file as it is, out of Vault if it is in it."""

    @abstractmethod
    def render(self, path: Path, text: str | None = None, /, **variables: Any) -> str:
        """A file, or ``text`` in its place, after Kayobe's pass of Jinja. Raises Refused."""

    @cached_property
    def base(self) -> Path:
        return Path(self.get("kayobe_config_path"))

    @cached_property
    def environment(self) -> Path:
        return Path(self.get("kayobe_env_config_path"))

    @cached_property
    def layers(self) -> list[Path]:
        """The base config and each environment, in Kayobe's order: later ones win."""
        return [self.base, *map(Path, self.get("kayobe_env_search_paths") or [])]

    @property
    def mixin(self) -> Path:
        return self.base / "environments" / MIXIN

    def members(self, *groups: str) -> list[str]:
        return list(dict.fromkeys(host for group in groups for host in self.groups.get(group, [])))

    def files(self, pattern: str, *, ours: bool = False) -> Iterator[Path]:
        """The site's files that match, layer by layer; with ``ours``, the mixin's come first."""
        theirs = [layer for layer in self.layers if layer != self.mixin]
        for layer in [self.mixin, *theirs] if ours else theirs:
            yield from sorted(path for path in layer.glob(pattern) if path.is_file())

    def beats_ours(self, path: Path) -> bool:
        later = self.layers[self.layers.index(self.mixin) + 1 :]
        return any(path.is_relative_to(layer) for layer in later)

    def where(self, path: Path) -> str:
        """A file's name as an operator knows it."""
        return str(path.relative_to(self.base))

    def parse(self, path: Path, content: str | bytes, loader: Any = yaml.SafeLoader) -> Any:
        try:
            return yaml.load(content, loader)
        except yaml.YAMLError as error:
            # The parser's own message quotes the line, which may hold a secret.
            mark = getattr(error, "problem_mark", None)
            line = f" near line {mark.line + 1}" if mark else ""
            fix = "correct it, and put any Jinja that is meant for Kolla inside quotes"
            raise Refused(Problem(f"it is not valid YAML{line}", self.where(path), fix)) from None

    def first_pass(self, path: Path) -> str:
        """An override as Kolla gets it, or as typed if it needs what only Kayobe's role defines."""
        try:
            return self.render(path)
        except Refused:
            return self.read(path)

    def mapping(self, path: Path) -> dict[str, Any]:
        return self._mapping(path, self.render(path))

    def kayobes_mapping(self, path: Path) -> dict[str, Any]:
        """Of a file that Kayobe's own roles render. A value may be ``UNKNOWN``."""
        return self._mapping(
            path, partial_render.render(self.read(path), partial(self.render, path))
        )

    def _mapping(self, path: Path, text: str) -> dict[str, Any]:
        loaded = self.parse(path, text) or {}
        if not isinstance(loaded, dict):
            fix = "write it as lines of 'name: value'"
            raise Refused(Problem("it is not a YAML mapping", self.where(path), fix))
        return {str(name): value for name, value in loaded.items()}

    def merged(self, name: str) -> dict[str, Any]:
        """One of our YAML files with the site's merged over it, as Kayobe merges Kolla's."""
        result: dict[str, Any] = {}
        for path in self.files(name, ours=True):
            result = _merge(result, self.mapping(path))
        return result


def _merge(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merge(under.get(key), value) for key, value in over.items()}
    return over
