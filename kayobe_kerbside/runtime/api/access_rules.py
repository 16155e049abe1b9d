"""An application credential's access rules, which Keystone leaves to each service to enforce."""

import re

from ...common.sessions import SERVICE_TYPE
from ..cloud.keystone import Caller

_PART = re.compile(r"\*\*|\*|\{[^}]*\}|.", re.DOTALL)


def allow(caller: Caller, method: str, path: str) -> bool:
    return caller.access_rules is None or any(
        (rule["service"], rule["method"]) == (SERVICE_TYPE, method) and matches(rule["path"], path)
        for rule in caller.access_rules
    )


def matches(pattern: str, path: str) -> bool:
    """Whether the path fits. ``*`` and ``{name}`` stand for one segment, and ``**`` for anything.

    The pattern is a user's, so it is not made a regular expression, which could take hours.
    """
    reached = {0}
    for part in _PART.findall(pattern):
        if not reached:
            break
        if part == "**":
            reached = set(range(min(reached), len(path) + 1))
        elif part == "*" or len(part) > 1:
            starts, reached = reached, set()
            for at, character in enumerate(path):
                if character != "/" and (at in starts or at in reached):
                    reached.add(at + 1)
        else:
            reached = {at + 1 for at in reached if path.startswith(part, at)}
    return len(path) in reached
