"""A site's config, as the plan sees it: Kayobe's variables, the inventory and the source files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import yaml

from kayobe_kerbside.problems import Problem, Refused, collecting
from kayobe_kerbside.site import partial_render

MIXIN = "kerbside"
# Of a file that the mixin reads. The largest of Kolla's own is a twentieth of this.
MOST_BYTES = 2**20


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

    def entries(self, name: str, problems: list[Problem]) -> Any:
        """Reads as ``get`` does, but a list's unworkable entry is a problem, and ``...``."""
        return self.get(name)

    def kolla_extra_vars(self) -> dict[str, Any]:
        """Those that the operator typed for Kolla."""
        return {}

    def check_size(self, path: Path) -> None:
        if (size := path.stat().st_size) > MOST_BYTES:
            what = f"it has {size / 2**20:.1f} MiB, and the mixin reads no file of more than 1 MiB"
            raise Refused(Problem(what, self.where(path), "take out what doesn't belong there"))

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
        return str(path.relative_to(self.base) if path.is_relative_to(self.base) else path)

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
        return self.as_mapping(path, self.render(path))

    def kayobes_mapping(self, path: Path, **variables: Any) -> dict[str, Any]:
        """Reads a file that Kayobe's own roles render. A value may be ``UNKNOWN``."""
        template = partial(self.render, path, **variables)
        return self.as_mapping(path, partial_render.render(self.read(path), template))

    def as_mapping(self, path: Path, text: str, loader: Any = yaml.SafeLoader) -> dict[str, Any]:
        loaded = self.parse(path, text, loader) or {}
        if not isinstance(loaded, dict):
            fix = "write it as lines of 'name: value'"
            raise Refused(Problem("it is not a YAML mapping", self.where(path), fix))
        return {str(name): value for name, value in loaded.items()}

    def merged(self, name: str) -> dict[str, Any]:
        """Merges the site's files over one of our YAML files, as Kayobe merges Kolla's."""
        result: dict[str, Any] = {}
        for path in self.files(name, ours=True):
            result = merge(result, self.mapping(path))
        return result


class Noting(Site):
    """A site whose ``get`` notes a variable that can't be worked out, and goes on with None."""

    def __init__(self, real: Site, problems: list[Problem]) -> None:
        self.real, self.groups, self._problems = real, real.groups, problems

    def get(self, name: str, host: str = "localhost") -> Any:
        with collecting(self._problems):
            return self.real.get(name, host)

    def entries(self, name: str, problems: list[Problem]) -> Any:
        with collecting(problems):
            return self.real.entries(name, problems)

    def names(self) -> Iterable[str]:
        return self.real.names()

    def read(self, path: Path) -> str:
        return self.real.read(path)

    def render(self, path: Path, text: str | None = None, /, **variables: Any) -> str:
        return self.real.render(path, text, **variables)


def merge(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: merge(under.get(key), value) for key, value in over.items()}
    return over


def plain(value: Any) -> Any:
    """Sheds Ansible's lazy, tagged and encrypted types."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return "".join(list(str(value)))
