"""Reads an INI file that is still Jinja, line by line.

It can't simply be rendered: much of it needs a host's facts, and the point is to tell which line
a value came from, and under which conditions.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import jinja2
from jinja2 import nodes

from kayobe_kerbside.common.ini import assignments

HOLE = "\0"  # Stands for a piece of Jinja within a line.
_JINJA = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
# The condition of a loop's body, or any other that can't be followed. No variable has this name.
_PERHAPS = nodes.Name("_perhaps", "load")


@dataclass(frozen=True)
class Setting:
    """A line that sets an option, where its conditions hold."""

    section: str
    key: str
    value: str = ""
    holes: tuple[nodes.Node, ...] = ()
    conditions: tuple[nodes.Expr, ...] = ()
    typed: str = ""  # The value, with its Jinja.
    file: Path = Path()
    number: int = 0

    @property
    def is_nameless(self) -> bool:
        """Whether Jinja decides which option it is."""
        return HOLE in self.section + self.key

    def may_set(self, section: str, key: str) -> bool:
        pairs = (self.section, section), (self.key, key)
        return all(own == asked or HOLE in own for own, asked in pairs)


@dataclass
class _Line:
    source: str = ""
    number: int = 0
    file: Path = Path()
    text: str = ""
    holes: list[nodes.Node] = field(default_factory=list)
    conditions: tuple[nodes.Expr, ...] = ()


def settings(file: Path, text: str) -> list[Setting]:
    """Finds the template's settings. ``file`` is where its includes are looked for."""
    reader = _Reader()
    reader.read(file, text, ())
    found = []
    for index, section, key, value in assignments(line.text for line in reader.lines):
        first, *more = reader.lines[index : index + value.count("\n") + 1]
        holes = tuple(hole for line in (first, *more) for hole in line.holes)
        typed = first.source.partition("=")[2].strip() or first.source.strip() if holes else value
        setting = Setting(
            section, key, value, holes, first.conditions, typed, first.file, first.number
        )
        if any(line.conditions != first.conditions for line in more):
            setting = replace(setting, conditions=(*first.conditions, _PERHAPS))
        found.append(setting)
    return found


def names_in(pieces: Iterable[nodes.Node]) -> list[str]:
    everything = nodes.Template(list(pieces)).find_all(nodes.Name)
    return list(dict.fromkeys(name.name for name in everything))


def parse(text: str) -> list[nodes.Node]:
    try:
        return _JINJA.parse(text).body
    except jinja2.TemplateSyntaxError:  # Kolla would stop here, so no line is certain.
        plain = nodes.Output([nodes.TemplateData(text, lineno=1)])
        return [nodes.If(_PERHAPS, [plain], [], [], lineno=1)]


class _Reader:
    def __init__(self) -> None:
        self.lines = [_Line()]

    def read(self, file: Path, text: str, conditions: tuple[nodes.Expr, ...]) -> None:
        source = ["", *text.split("\n"), ""]

        def add(piece: str, number: int, conditions: tuple[nodes.Expr, ...]) -> None:
            if not self.lines[-1].text:
                self.lines[-1] = _Line(source[number], number, file, conditions=conditions)
            self.lines[-1].text += piece

        def walk(body: Iterable[nodes.Node], conditions: tuple[nodes.Expr, ...]) -> None:
            for node in body:
                if isinstance(node, nodes.TemplateData):
                    for offset, piece in enumerate(node.data.split("\n")):
                        self.lines += [_Line()] if offset else []
                        add(piece, node.lineno + offset, conditions)
                elif isinstance(node, nodes.Output):
                    walk(node.nodes, conditions)
                elif isinstance(node, nodes.Expr) or self.lines[-1].text.strip():
                    add(HOLE, node.lineno, conditions)
                    self.lines[-1].holes.append(node)
                elif isinstance(node, nodes.If):
                    for branch, tests in _branches(node):
                        walk(branch, (*conditions, *tests))
                elif isinstance(node, nodes.Include):
                    included = file.parent / getattr(node.template, "value", "")
                    if included.is_file() and included != file:
                        self.read(included, included.read_text(errors="replace"), conditions)
                elif isinstance(node, nodes.For | nodes.With | nodes.FilterBlock):
                    walk(node.body, (*conditions, _PERHAPS))

        walk(parse(text + "\n"), conditions)


def _branches(node: nodes.If) -> Iterator[tuple[list[nodes.Node], list[nodes.Expr]]]:
    passed_over: list[nodes.Expr] = []
    for branch in (node, *node.elif_):
        assert isinstance(branch.test, nodes.Expr)
        yield branch.body, [*passed_over, branch.test]
        passed_over.append(nodes.Not(branch.test, lineno=branch.lineno))
    yield node.else_, passed_over
