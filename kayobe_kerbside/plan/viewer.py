"""``kerbside_viewer_options``: lines that Kerbside adds to each console file."""

import re
from collections.abc import Callable
from typing import Any

from kayobe_kerbside.problems import nearest
from kayobe_kerbside.site import values

MOST = 1024
_NUMBER = r"(-1|\d+|0x[0-9a-fA-F]+)"


def _joined(separator: str, typed_with: str, pattern: str, expected: str) -> Callable[[Any], str]:
    """Parses a list, or text with any of ``typed_with`` between its parts."""

    def parse(value: Any) -> str:
        texts = map(values.text, value if isinstance(value, list) else [value])
        parts = (part for text in texts for part in re.split(f"[{typed_with}]", text))
        kept = ["".join(part.split()) for part in parts if part.strip()]
        return separator.join(map(values.matching(pattern, expected), kept))

    return parse


def _switch(value: Any) -> str:
    return str(int(values.flag(value)))


_keys = _joined("+", "+-", r"\w+", "keys with + between them, such as ctrl+alt")
# Those of remote-viewer's that say neither where a console is nor whom to trust, each with the
# parser that writes it as the viewer reads it. The viewer passes over what it can't read.
OPTIONS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(
        ("fullscreen", "enable-smartcard", "enable-usbredir", "enable-usb-autoshare"), _switch
    ),
    **dict.fromkeys(
        ("toggle-fullscreen", "release-cursor", "secure-attention", "smartcard-insert"), _keys
    ),
    **dict.fromkeys(
        ("smartcard-remove", "usb-device-reset", "zoom-in", "zoom-out", "zoom-reset"), _keys
    ),
    "usb-filter": _joined(
        "|", "|;", f"({_NUMBER},){{4}}[01]", "rules of class,vendor,product,version,allow"
    ),
    "proxy": values.matching(
        r"(https?://)?([^\s%@/]+@)?[\w.:\[\]-]+/?",
        "an HTTP proxy with no % in its login, since the viewer has no SOCKS and decodes nothing",
    ),
    "color-depth": values.one_of("16", "32"),
    "disable-effects": _joined(
        ";", ";,", "wallpaper|font-smooth|animation|all", "wallpaper, font-smooth, animation or all"
    ),
    "tls-ciphers": _joined(":", ":;,", r"[\w!+@=.-]+", "a list of OpenSSL's ciphers"),
    "version": values.text,
    "versions": _joined(";", ";,", r"[^:]+:.+", "a list of system:version"),
    "newer-version-url": values.text,
}


def options(value: Any) -> dict[str, str]:
    if not isinstance(value or {}, dict):
        raise ValueError("a mapping, such as {fullscreen: true}")
    return dict(_option(str(key), typed) for key, typed in (value or {}).items())


def _option(typed_key: str, value: Any) -> tuple[str, str]:
    key = typed_key.strip().lower().replace("_", "-")
    if key == "disable-channels":
        raise ValueError(
            f"a mapping without {key}, which the viewer ignores. Kerbside itself enforces"
            " firewall_permitted_channels in kerbside.ini"
        )
    if key not in OPTIONS:
        meant = nearest(key, OPTIONS)
        raise ValueError(f"a mapping with an option such as {meant} in place of '{typed_key}'")
    try:
        if len(text := OPTIONS[key](value)) > MOST:
            raise ValueError(f"at most {MOST} characters")
    except ValueError as expected:
        raise ValueError(f"a mapping in which {key} is {expected}") from None
    return key, text
