"""``kerbside_viewer_options``: lines that Kerbside adds to each console file."""

from typing import Any

from kayobe_kerbside.problems import nearest
from kayobe_kerbside.site import values

# Those of remote-viewer's that say neither where a console is, nor whom to trust.
SWITCHES = ("fullscreen", "enable-smartcard", "enable-usbredir", "enable-usb-autoshare")
OTHERS = (
    "toggle-fullscreen", "release-cursor", "secure-attention", "zoom-in", "zoom-out", "zoom-reset",
    "smartcard-insert", "smartcard-remove", "usb-device-reset", "usb-filter", "proxy",
    "color-depth", "disable-effects", "disable-channels", "tls-ciphers", "version", "versions",
    "newer-version-url",
)  # fmt: skip
MOST = 1024


def options(value: Any) -> dict[str, str]:
    if not isinstance(value or {}, dict):
        raise ValueError("a mapping, such as {fullscreen: true}")
    return dict(_option(str(key), typed) for key, typed in (value or {}).items())


def _option(typed_key: str, value: Any) -> tuple[str, str]:
    key = typed_key.strip().lower().replace("_", "-")
    if key not in (*SWITCHES, *OTHERS):
        meant = nearest(key, (*SWITCHES, *OTHERS))
        raise ValueError(f"a mapping with an option such as {meant} in place of '{typed_key}'")
    try:
        if key in SWITCHES:
            return key, str(int(values.flag(value)))
        parts = value if isinstance(value, list) else [value]
        if len(text := ";".join(map(values.text, parts))) > MOST:
            raise ValueError(f"at most {MOST} characters")
    except ValueError as expected:
        raise ValueError(f"a mapping in which {key} is {expected}") from None
    return key, text
