"""Take credentials out of text that is about to be logged or shown."""

from __future__ import annotations

import re
from collections.abc import Iterable

MASK = "***"

# Log records are JSON that holds Python reprs, so a quote may have any number of backslashes.
_QUOTE = r"""\\{0,8}["']"""
_SECRET_NAME = r"(?:token|password|passwd|ticket|secret|seed|cookie|authorization)s?"

# Nova's token is a UUID like any instance's, so only what precedes it gives it away. Each
# pattern's first group stays and the rest of the match goes.
_CREDENTIALS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"({_SECRET_NAME}(?:{_QUOTE})? ?[:=] ?[\[(]?b?({_QUOTE})).*?(?=(?<!\\)\2|$)",
        r"((?:cookie|authorization): )[^\n\"']+",
        rf"({_SECRET_NAME}(?:=|%3D)|(?:-token|(?<!using )password): )[^\s&;\\\"']+",
        r"(console-auth-tokens/|ConsoleAuthToken found for |already have token )[^\s\\\"':]+",
        r"(://[^\s/:@]{0,256}:)[^\s\"]{1,1024}(?=@)",
        r"()\beyJ[\w-]{8,}[\w.-]*",  # a JWT
        r"()\bgAAAAA[\w=%-]{20,}",  # a Fernet token, as Keystone issues
    )
]


def scrub(text: str, secrets: Iterable[str] = ()) -> str:
    """Mask the given secrets, and whatever looks like a token, a cookie or a password."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def one_line(text: str, secrets: Iterable[str] = (), limit: int = 240) -> str:
    """Make a stranger's text fit for a terminal: scrubbed, printable and short."""
    printable = "".join(c if c.isprintable() else " " for c in scrub(text, secrets))
    line = " ".join(printable.split())
    return line if len(line) <= limit else line[: limit - 3] + "..."
