"""The ``dependencies`` list of a ``.kayobe-environment`` file.

No YAML library writes a file back byte for byte, so edits are spliced into the text at the
positions that the parser reports, and parsed again before they are trusted.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from kayobe_kerbside.problems import Problem, Refused

FILE = ".kayobe-environment"
KEY = "dependencies"

# These two let ``remove`` tell what ``add`` brought from what the site wrote.
_NEW_FILE = f"---\n# Written by kayobe-kerbside attach.\n{KEY}:\n  - {{name}}\n"
_NEW_KEY = f"{KEY}:  # added by kayobe-kerbside attach"


def read(path: Path) -> str | None:
    """A file's text with its line endings and byte-order mark, or None if it is absent."""
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise Refused(Problem("is not UTF-8", str(path), "save it as UTF-8")) from None


def names(text: str | None, path: Path) -> list[str]:
    """The environments that the text lists."""
    listed: list[str] = _parse(text or "", path)[KEY]
    return listed


def add(text: str | None, name: str, path: Path) -> str:
    """The text with the name last in its list."""
    if text is None:
        return _NEW_FILE.format(name=name)
    wanted = [*names(text, path), name]
    return _verified(text, _insert(text, name), wanted, path)


def remove(text: str, name: str, path: Path) -> str | None:
    """The text without the name, or None if ``add`` made the whole file."""
    if text.replace("\r\n", "\n") == _NEW_FILE.format(name=name):
        return None
    listed = names(text, path)
    edited = text
    for _ in range(listed.count(name)):
        edited = _delete(edited, name)
    return _verified(text, edited, [other for other in listed if other != name], path)


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        document = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}:{mark.line + 1}" if mark else str(path)
        raise Refused(Problem("is not valid YAML", where, "correct it")) from None
    if isinstance(document, dict):
        listed = document.get(KEY) or []
        listed = [listed] if isinstance(listed, str) else listed
        if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
            return {**document, KEY: listed}
    fix = f"write it as '{KEY}: [one, another]', with quotes round a name that is a number"
    raise Refused(Problem("doesn't hold a list of environment names", str(path), fix))


def _verified(text: str, edited: str, wanted: list[str], path: Path) -> str:
    expected = {**_parse(text, path), KEY: wanted}
    try:
        if _parse(edited, path) == expected:
            return edited
    except Refused:
        pass
    fix = f"set '{KEY}: [{', '.join(wanted)}]' by hand, then run this command again"
    raise Refused(Problem("is laid out in a way that can't be edited safely", str(path), fix))


def _insert(text: str, name: str) -> str:
    root = yaml.compose(text)
    entry = _entry(root)
    if entry is None:
        return _insert_key(text, name, root)
    _, value = entry
    start, end = value.start_mark.index, value.end_mark.index
    match value:
        case yaml.SequenceNode(value=[]):
            return _splice(text, end - 1, end - 1, name)
        case yaml.SequenceNode(value=[*_, last], flow_style=True):
            return _splice(text, last.end_mark.index, last.end_mark.index, f", {name}")
        case yaml.SequenceNode(value=[*_, last]):
            dash = text[_line_start(text, last.start_mark.index) : last.start_mark.index]
            at = _line_end(text, last.end_mark.index)
            return _splice(text, at, at, _newline(text, at) + dash + name)
        case yaml.ScalarNode(tag="tag:yaml.org,2002:str"):
            return _splice(text, start, end, f"[{text[start:end]}, {name}]")
        case _:
            return _splice(text, start, end, f"[{name}]" if start < end else f" [{name}]")


def _insert_key(text: str, name: str, root: yaml.Node | None) -> str:
    indent, at = "", len(text)
    if isinstance(root, yaml.MappingNode):
        if root.flow_style:
            at = root.start_mark.index + 1
            return _splice(text, at, at, f"{KEY}: [{name}]" + (", " if root.value else ""))
        indent, at = " " * root.start_mark.column, root.end_mark.index
    newline = _newline(text, at)
    lines = f"{indent}{_NEW_KEY}{newline}{indent}  - {name}"
    return _splice(
        text, at, at, lines + newline if at == _line_start(text, at) else newline + lines
    )


def _delete(text: str, name: str) -> str:
    entry = _entry(yaml.compose(text))
    if entry is None:  # It comes in through a merge key.
        return text
    key, value = entry
    if isinstance(value, yaml.ScalarNode):
        return _splice(text, value.start_mark.index, value.end_mark.index, "[]")
    item = next(item for item in value.value if item.value == name)
    start, end = item.start_mark.index, item.end_mark.index
    if isinstance(value, yaml.SequenceNode) and value.flow_style:
        if comma := re.search(r", *\Z", text[value.start_mark.index : start]):
            return _splice(text, start - len(comma[0]), end, "")
        return text[:start] + re.sub(r"\A\s*, *", "", text[end:])
    text = _without_line(text, start)
    if len(value.value) > 1:
        return text
    if text.startswith(_NEW_KEY, key.start_mark.index):
        return _without_line(text, key.start_mark.index)
    colon = text.index(":", key.end_mark.index) + 1
    return _splice(text, colon, colon, " []")


def _entry(root: yaml.Node | None) -> tuple[yaml.Node, yaml.Node] | None:
    """The key and the value that YAML would use: of repeated keys, the last."""
    entries = root.value if isinstance(root, yaml.MappingNode) else []
    return next(((key, value) for key, value in reversed(entries) if key.value == KEY), None)


def _splice(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]


def _newline(text: str, at: int) -> str:
    """The ending of this line, or of the first if this one has none."""
    ending = re.search(r"\r?\n", text[at:] + text)
    return ending[0] if ending else "\n"


def _line_start(text: str, at: int) -> int:
    return max(text.rfind("\n", 0, at), text.rfind("\ufeff", 0, at)) + 1


def _line_end(text: str, at: int) -> int:
    return at + len(re.split(r"\r?\n", text[at:], maxsplit=1)[0])


def _without_line(text: str, at: int) -> str:
    before, after = text[: _line_start(text, at)], text[_line_end(text, at) :]
    if after:
        return before + after.partition("\n")[2]
    return before.removesuffix("\n").removesuffix("\r")
