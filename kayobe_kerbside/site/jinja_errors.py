"""Why Ansible couldn't render a site's text, in words that quote none of it.

A password with a brace in it is Jinja to Ansible, whose own messages then repeat it.
"""

import re
from collections.abc import Mapping
from typing import Any

FIX = "correct it, or put {% raw %} and {% endraw %} around text that isn't Jinja"

_SECRET = re.compile(r"passw|secret|seed|token|credential|key|proxy|url", re.IGNORECASE)
_NAMED = re.compile(r"'([\w.]+)' is undefined|has no attribute '([\w.]+)'")


def reason(error: Exception, text: str) -> str:
    said = str(error).partition(". String:")[0]
    if found := _NAMED.search(said):
        name = found[1] or found[2]
        # A name that isn't in the text may be in any variable that the text uses.
        before = [line.partition(name)[0] for line in text.splitlines() if name in line]
        is_safe = not any(map(_SECRET.search, before or [text]))
        return f"{name if is_safe else 'a variable in it'} is undefined"
    if re.search("syntax|while templating|unexpected|unknown tag|expected", said, re.IGNORECASE):
        return "it has braces that are not valid Jinja"
    return "a filter or a lookup in it fails"


def as_lines(name: str, value: Any) -> str:
    """A variable as it was typed, with each piece of text on a line after the keys above it."""
    if isinstance(value, Mapping):
        return "\n".join(as_lines(f"{name}.{key}", item) for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(as_lines(name, item) for item in value)
    return f"{name}: {' '.join(str(value).split())}"
