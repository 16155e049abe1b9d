"""Jinja with Ansible's filters, in which a value can be unknown as well as undefined.

Ansible's own templar has only the second, so ``default`` would paper over a host's fact.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, wraps
from importlib import import_module
from typing import Any, NamedTuple

import jinja2
from jinja2 import meta, nodes

from kayobe_kerbside.site import values


class UnresolvedReason(NamedTuple):
    """Why a value can't be worked out, and the definition that leads there."""

    reason: str
    name: str = ""
    where: str = ""
    by_site: bool = False


class Missing(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    """Nothing defines it, so ``default`` applies. Any other use raises ``UnresolvedError``."""

    def __init__(
        self, *args: Any, unresolved: UnresolvedReason | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._doubt = unresolved or UnresolvedReason(f"nothing defines {self._undefined_name}")
        self._undefined_exception = lambda _: UnresolvedError(self)  # type: ignore[assignment]


class Unknown(Missing):
    """Kolla's run may well define it, so not even ``default`` and ``is defined`` have an answer."""


class UnresolvedError(jinja2.UndefinedError):
    def __init__(self, value: Missing) -> None:
        super().__init__(value._doubt.reason)
        self.value = value


def reason_for(value: Missing) -> UnresolvedReason:
    return value._doubt


def _guarded(plugin: Callable[..., Any], name: str) -> Callable[..., Any]:
    allowed = name in ("d", "default", "defined", "undefined")

    @wraps(plugin)
    def call(*args: Any, **kwargs: Any) -> Any:
        # The later arguments of these may go unused.
        for value in args[:1] if allowed or name == "ternary" else args:
            if isinstance(value, Unknown if allowed else Missing):
                raise UnresolvedError(value)
        result = plugin(*args, **kwargs)
        return list(result) if isinstance(result, Iterator) else result

    return call


class _Plugins(dict[str, Any]):
    """Jinja's own, and at need any that Ansible has."""

    def __init__(self, own: Mapping[str, Any], kind: str) -> None:
        super().__init__({name: _guarded(plugin, name) for name, plugin in own.items()})
        self._kind = kind

    def __missing__(self, name: str) -> Any:
        loader = getattr(import_module("ansible.plugins.loader"), f"{self._kind}_loader")
        if name in ("random", "shuffle") or not (plugin := loader.get(name)):
            raise KeyError(name)
        return self.setdefault(name, _guarded(plugin.j2_function, name))

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


JINJA = jinja2.Environment(
    undefined=Missing, trim_blocks=True, finalize=lambda value: "" if value is None else value
)
del JINJA.filters["random"]
# Ansible's own bool reads the same words, but needs a task in which to warn of any other.
JINJA.filters = _Plugins({**JINJA.filters, "bool": values.is_on}, "filter")
JINJA.tests = _Plugins(JINJA.tests, "test")


def add_filters(filters: Mapping[str, Callable[..., Any]]) -> None:
    JINJA.filters.update({name: _guarded(plugin, name) for name, plugin in filters.items()})


def is_template(value: Any) -> bool:
    return isinstance(value, str) and any(start in value for start in ("{{", "{%", "{#"))


@cache
def names_in(text: str) -> list[str]:
    """The variables that a template reads."""
    try:
        tree = JINJA.parse(text)
    except jinja2.TemplateSyntaxError:
        return []
    used = (name.name for name in tree.find_all(nodes.Name) if name.ctx == "load")
    try:
        free = meta.find_undeclared_variables(tree)
    except jinja2.TemplateAssertionError:  # A filter that we lack.
        return list(dict.fromkeys(used))
    return [name for name in dict.fromkeys(used) if name in free]


def compiled(body: list[nodes.Node]) -> jinja2.Template:
    """Compiles it. As for Ansible, a value that is a single expression keeps its type."""
    match body:
        case [nodes.Output(nodes=[expression])]:
            body = [nodes.Assign(nodes.Name("result", "store"), expression)]
    tree = nodes.Template(body).set_lineno(1).set_environment(JINJA)
    return JINJA.from_string(tree)  # type: ignore[arg-type]


@cache
def compiled_text(text: str) -> jinja2.Template:
    return compiled(JINJA.parse(text).body)


def run(template: Callable[[], jinja2.Template], known: Mapping[str, Any]) -> Any:
    """Evaluates it. No reason quotes the template or an error, which may hold a secret."""
    try:
        module = template().make_module(dict(known))
        return vars(module)["result"] if "result" in vars(module) else str(module)
    except UnresolvedError as error:
        return error.value
    except jinja2.TemplateAssertionError:
        return Unknown(
            unresolved=UnresolvedReason("it has a filter that works only in Kolla's run")
        )
    except Exception:  # A filter may raise anything.
        return Unknown(unresolved=UnresolvedReason("its Jinja fails"))
