"""Kolla's variables for one host, as far as they can be worked out with no facts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes

from kayobe_kerbside.onhost.option import unquoted
from kayobe_kerbside.site import ini_template, values
from kayobe_kerbside.site.ini_template import Setting

UNKNOWN = jinja2.StrictUndefined()

_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
_JINJA.filters["bool"] = values.flag
# A name that is unknown here may well be defined in Kolla's run, so these have no answer.
del (
    _JINJA.filters["default"],
    _JINJA.filters["d"],
    _JINJA.tests["defined"],
    _JINJA.tests["undefined"],
)


class Definition(NamedTuple):
    value: Any
    layer: str
    where: str


class Variables:
    def __init__(self, layers: Sequence[Mapping[str, Definition]]) -> None:
        """A later layer wins."""
        self._layers = layers
        self._values: dict[str, Any] = {}

    def definitions(self, name: str) -> list[Definition]:
        return [layer[name] for layer in self._layers if name in layer]

    def behind(self, names: Iterable[str]) -> list[str]:
        """These names, and all that their values are made from."""
        found = list(names)
        for name in found:
            for definition in self.definitions(name)[-1:]:
                if isinstance(definition.value, str):
                    used = ini_template.names_in(ini_template.parse(definition.value))
                    found += [other for other in used if other not in found]
        return found

    def holds(self, setting: Setting) -> bool | None:
        """Whether Kolla writes the line. None where only Kolla can tell."""
        yes, no = ([nodes.Output([nodes.Const(word)])] for word in ("yes", "no"))
        answers = {self._render([nodes.If(test, yes, [], no)]) for test in setting.conditions}
        if "no" in answers:
            return False
        return None if None in answers or setting.is_nameless else True

    def value_of(self, setting: Setting) -> str | None:
        if not setting.holes:
            return setting.value
        filled = [
            self._render([nodes.Output([hole]) if isinstance(hole, nodes.Expr) else hole])
            for hole in setting.holes
        ]
        if None in filled or setting.is_nameless:
            return None
        pieces = zip(setting.value.split(ini_template.HOLE), [*filled, ""], strict=True)
        return unquoted("".join(f"{text}{filling}" for text, filling in pieces))

    def _get(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = UNKNOWN  # Which also ends a circle of definitions.
            for definition in self.definitions(name)[-1:]:
                self._values[name] = self._resolve(definition.value)
        return self._values[name]

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._resolve, value))
        if not (isinstance(value, str) and ("{{" in value or "{%" in value)):
            return value
        return self._evaluate(ini_template.parse(value))

    def _render(self, body: list[nodes.Node]) -> str | None:
        result = self._evaluate(body, native=False)
        return None if result is UNKNOWN else str(result)

    def _evaluate(self, body: list[nodes.Node], native: bool = True) -> Any:
        """As for Ansible, a value that is a single expression keeps its type."""
        known = {name: self._get(name) for name in ini_template.names_in(body)}
        match body:
            case [nodes.Output(nodes=[expression])] if native:
                body = [nodes.Assign(nodes.Name("result", "store"), expression)]
        try:
            tree = nodes.Template(body).set_lineno(1).set_environment(_JINJA)
            module = _JINJA.from_string(tree).make_module(known)  # type: ignore[arg-type]
        except (jinja2.TemplateError, ValueError, TypeError, ArithmeticError):
            return UNKNOWN
        result = getattr(module, "result", str(module))
        return UNKNOWN if isinstance(result, jinja2.Undefined) else result
