"""Works a variable's value out through layers of definitions, with no facts and no secrets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import yaml

from kayobe_kerbside.site.kolla import expressions
from kayobe_kerbside.site.kolla.expressions import Missing, Unknown, UnresolvedReason, reason_for

DEFAULT, GLOBALS, PASSWORDS = "default", "globals", "passwords"
# What only a run of Ansible knows. So does any name that begins with "ansible_".
_OF_A_RUN = (
    "CONFIG_DIR", "hostvars", "inventory_dir", "inventory_file", "item", "kolla_action", "lookup",
    "now", "omit", "play_hosts", "playbook_dir", "q", "query", "role_name", "role_path", "vars",
)  # fmt: skip


class Definition(NamedTuple):
    value: Any
    layer: str
    where: str
    by_site: bool = False  # The site wrote it for Kolla.


Layer = Mapping[str, Definition]


def layer(variables: Mapping[str, Any], kind: str, where: str, by_site: bool = False) -> Layer:
    return {name: Definition(value, kind, where, by_site) for name, value in variables.items()}


def unknown(reason: str) -> Unknown:
    return Unknown(unresolved=UnresolvedReason(reason))


class Literal(str):
    """Text that is no template, whatever braces it has."""


class KollaYaml(yaml.CSafeLoader):
    """With Ansible's two tags."""


KollaYaml.add_constructor("!unsafe", lambda _, node: Literal(node.value))
KollaYaml.add_constructor("!vault", lambda *_: unknown("it is a secret in Vault"))


class Variables:
    def __init__(self, layers: Sequence[Layer]) -> None:
        """A later layer wins."""
        self._layers = layers
        self._values: dict[str, Any] = {}

    def definitions(self, name: str) -> list[Definition]:
        return [layer[name] for layer in self._layers if name in layer]

    def winner(self, name: str) -> Definition | None:
        return next((layer[name] for layer in reversed(self._layers) if name in layer), None)

    def get(self, name: str, *keys: str) -> Any:
        """The value, or a ``Missing``. ``keys`` lead into a mapping, whose rest is left alone."""
        if keys:
            return self.resolve(name, self.winner(name), keys)
        if name not in self._values:
            self._values[name] = unknown(f"{name} is defined by itself")
            self._values[name] = self.resolve(name, self.winner(name))
        return self._values[name]

    def resolve(self, name: str, definition: Definition | None, keys: Sequence[str] = ()) -> Any:
        if not definition:
            is_of_a_run = name.startswith("ansible_") or name in _OF_A_RUN
            return unknown(f"only Kolla's run has {name}") if is_of_a_run else Missing(name=name)
        value, rest = _descend(definition.value, keys)
        value, rest = _descend(self.evaluate(value), rest)
        if rest and not isinstance(value, Missing):
            value = Missing(name=".".join([name, *keys]))
        if isinstance(value, Missing):
            unresolved = reason_for(value)
            # The site's own definition is the one that it can change.
            if not unresolved.name or (definition.by_site and not unresolved.by_site):
                return type(value)(
                    unresolved=UnresolvedReason(
                        unresolved.reason, name, definition.where, definition.by_site
                    )
                )
        return value

    def evaluate(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.evaluate(key): self.evaluate(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.evaluate, value))
        if not expressions.is_template(value) or isinstance(value, Literal):
            return value
        known = {name: self.get(name) for name in expressions.names_in(value)}
        return expressions.run(partial(expressions.compiled_text, value), known)

    def behind(self, names: Iterable[str], *keys: str) -> list[str]:
        """Lists these names, and all that their values are made from."""
        found = list(names)
        for name in found:
            if definition := self.winner(name):
                used = _names_in(_descend(definition.value, keys)[0])
                found += [other for other in dict.fromkeys(used) if other not in found]
            keys = ()
        return found


def _descend(value: Any, keys: Sequence[str]) -> tuple[Any, Sequence[str]]:
    while keys and isinstance(value, dict) and keys[0] in value:
        value, keys = value[keys[0]], keys[1:]
    return value, keys


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _names_in(item)
    elif expressions.is_template(value):
        yield from expressions.names_in(value)


class Lazy(Mapping[str, Definition]):
    """A layer in which a definition costs too much to make before it is asked for."""

    def __init__(self, names: Iterable[str], define: Any) -> None:
        self._names, self._define = dict.fromkeys(names), define
        self._made: dict[str, Definition | None] = {}

    def __getitem__(self, name: str) -> Definition:
        if name in self._names and name not in self._made:
            self._made[name] = self._define(name)
        if not (definition := self._made.get(name)):
            raise KeyError(name)
        return definition

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
