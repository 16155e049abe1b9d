"""Our verdict, shown when Ansible has said all that it has to say.

A task runs in a fork of the process that loaded its plugin, and that one outlives the recap. So the
forks write to a file that they inherit, which it reads as it exits.
"""

import atexit
import json
import os
import tempfile

from ansible.utils.display import Display

POINTER = "Kerbside says what is wrong at the end of this run"

_MAIN = os.getpid()
_NOTES = tempfile.TemporaryFile("ab+", buffering=0)  # noqa: SIM115 - It lasts as the process does.


def give(text: str, color: str | None = None, instead_of: str = "") -> None:
    """Adds to the verdict. Of those with the same ``instead_of``, only the last is shown."""
    if os.getpid() == _MAIN:  # The plugin was loaded in the fork, which runs no exit handler.
        Display().display(text, color=color)
    else:
        _NOTES.write(json.dumps([instead_of or text, text, color]).encode() + b"\n")


def unless_resumed(text: str) -> None:
    """Adds a text that the next call replaces, so an empty one takes it back."""
    if os.getpid() != _MAIN:
        give(text, "red", instead_of="unfinished")


@atexit.register
def _show() -> None:
    if os.getpid() == _MAIN:
        _NOTES.seek(0)
        shown: dict[str, tuple[str, str | None]] = {}
        for key, text, color in map(json.loads, _NOTES.read().splitlines()):
            if key != text:
                shown.pop(key, None)
            shown[key] = text, color
        for text, color in shown.values():
            if text:
                Display().display(text, color=color)
        _NOTES.close()
