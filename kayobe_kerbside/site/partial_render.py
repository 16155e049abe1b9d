"""Renders as much of a site's YAML file as can be rendered outside Kayobe's own roles.

Inside them a file can use the control host's facts. The plan has none, and needs only a few of the
file's keys, so one that it can't work out must not cost it the rest.
"""

import json
import re
from collections.abc import Callable, Iterator

import jinja2
from jinja2 import nodes

from kayobe_kerbside.problems import Refused

UNKNOWN = "{{ a_fact_or_a_role_variable }}"

_STARTS_PIECE = re.compile(r"^(?=[^\s#-])", re.MULTILINE)
_KEY = re.compile(r"""(?:^|%\})(["']?)(\w[\w:.-]*?)\1:(?=\s)""", re.MULTILINE)
_DEFINES = re.compile(r"\{%[-+]?\s*(set|macro|import|from)\b")


def render(text: str, template: Callable[[str], str]) -> str:
    """Renders piece by piece. A key in a piece that ``template`` refuses gets the value UNKNOWN."""
    try:
        return _without_facts(template, text)
    except Refused:
        if not _is_whole(text):
            raise
    rendered, definitions = [], ""
    for piece in pieces(text):
        try:
            whole = _without_facts(template, definitions + piece)
            rendered.append(whole.removeprefix(template(definitions)))
        except Refused:
            rendered += [f'"{key}": {json.dumps(UNKNOWN)}\n' for key in keys(piece)]
        else:
            definitions += piece if _DEFINES.search(piece) else ""
    return "".join(rendered)


def _without_facts(template: Callable[[str], str], text: str) -> str:
    """A fact would be undefined here, and a ``default`` beside it taken for its value."""
    names = jinja2.Environment().parse(text).find_all(nodes.Name) if _is_whole(text) else ()
    if any(name.name == "ansible_facts" for name in names):
        raise Refused
    return template(text)


def keys(piece: str) -> list[str]:
    return [key for _, key in _KEY.findall(piece)]


def pieces(text: str) -> Iterator[str]:
    """Each is a top-level key with its value, or a whole block of Jinja."""
    piece = ""
    for lines in _STARTS_PIECE.split(text):
        piece += lines
        if _is_whole(piece):
            yield piece
            piece = ""


def _is_whole(text: str) -> bool:
    try:
        jinja2.Environment().parse(text)
    except jinja2.TemplateSyntaxError:
        return False
    return True
