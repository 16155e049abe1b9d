"""Values as operators type them. Each parser raises ValueError with what it expected."""

import ipaddress
import re
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
Ports = tuple[int, int]


def text(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        raise ValueError("one piece of text")
    result = "" if value is None else str(value).strip()
    if not result.isprintable():
        raise ValueError("text on one line")
    return result


def flag(value: Any) -> bool:
    # kolla/globals.yml of the mixin has the same words for true.
    word = str(value).strip().lower()
    if word in ("true", "yes", "on", "1"):
        return True
    if word in ("false", "no", "off", "0"):
        return False
    raise ValueError("true or false")


def optional_flag(value: Any) -> bool | None:
    return None if value in (None, "") else flag(value)


def one_of(*words: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if (word := text(value).lower()) not in words:
            raise ValueError(f"{', '.join(words[:-1])} or {words[-1]}")
        return word

    return parse


def number(least: int, most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        digits = str(value).strip()
        if not (re.fullmatch(r"[0-9]{1,9}", digits) and least <= int(digits) <= most):
            raise ValueError(f"a whole number from {least} to {most}")
        return int(digits)

    return parse


port = number(1, 65535)


def ports(value: Any) -> Ports:
    ends = value if isinstance(value, list) else re.split(r"[-:]", str(value))
    try:
        first, last = port(ends[0]), port(ends[-1])
        if len(ends) <= 2 and first <= last:
            return first, last
    except (ValueError, IndexError):
        pass
    raise ValueError("a range of ports, such as 5900-6031")


def matching(pattern: str, expected: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if not re.fullmatch(pattern, text(value), re.ASCII):
            raise ValueError(expected)
        return text(value)

    return parse


def network(value: Any) -> str:
    """Parses it into one spelling, because firewalld compares rules as text."""
    try:
        typed = ipaddress.ip_interface(matching(r"[0-9A-Fa-f.:/]+", "")(value))
    except ValueError:
        raise ValueError("an IP address or a network, such as 192.0.2.0/24") from None
    # 192.0.2.7/24 is how a host shows its own address. Taken for a network, it lets 255 more in.
    if typed.ip != typed.network.network_address:
        raise ValueError(f"either the one address {typed.ip} or the whole of {typed.network}")
    return str(typed.ip if typed.network.num_addresses == 1 else typed.network)


def listed(item: Callable[[Any], T]) -> Callable[[Any], list[T]]:
    """A list, or one value, or values with commas between them."""

    def parse(value: Any) -> list[T]:
        if isinstance(value, str):
            value = [part.strip() for part in value.split(",")]
        parts = value if isinstance(value, list) else [value]
        return list(dict.fromkeys(item(part) for part in parts if part not in (None, "")))

    return parse


def is_on(value: Any) -> bool:
    try:
        return flag(value)
    except ValueError:
        return False
