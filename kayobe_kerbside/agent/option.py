"""One option of a service, as generated on this host and as its container has it."""

from __future__ import annotations

import hmac
import re
from typing import Optional, TypedDict

from ..common.ini import assignments
from ..common.scrub import MASK, scrub
from . import engine

_SECRET = re.compile(
    r"passw|secret|seed|credential|(^|_)(keys?|token(_id)?|pass|pw)$", re.IGNORECASE
)
# From the first password to the last "@", since a transport_url has one for each host.
_IN_URL = re.compile(r"(://[^/:@]*:).*(?=@)", re.DOTALL)


class Value(TypedDict):
    """Safe to show. Two digests are equal when the values are, under one salt."""

    shown: str
    digest: str


# Section -> each value that the option has there. None where there is no file.
Found = Optional[dict[str, list[Value]]]


class Place(TypedDict):
    generated: str
    container: str
    inside: str


class Copies(TypedDict):
    generated: Found
    running: Found


def read(
    container_engine: str, places: dict[str, Place], name: str, salt: str
) -> dict[str, Copies]:
    """Reads the option for each service. Secrets are masked here, so they never leave the host."""
    containers = engine.containers(
        container_engine, *(place["container"] for place in places.values())
    )

    def running(place: Place) -> str | None:
        container = containers.get(place["container"])
        return (
            engine.read(place["inside"], container) if container and container["running"] else None
        )

    return {
        service: Copies(
            generated=_find(engine.read(place["generated"]), name, salt),
            running=_find(running(place), name, salt),
        )
        for service, place in places.items()
    }


def _find(text: str | None, name: str, salt: str) -> Found:
    if text is None:
        return None
    found: dict[str, list[Value]] = {}
    for assignment in assignments(text.splitlines()):
        if assignment.key == name:
            found.setdefault(assignment.section, []).append(sealed(name, assignment.value, salt))
    return found


def masked(name: str, value: str) -> str:
    return MASK if value and _SECRET.search(name) else scrub(_IN_URL.sub(rf"\1{MASK}", value))


def sealed(name: str, value: str, salt: str) -> Value:
    digest = hmac.new(salt.encode(), value.encode(errors="replace"), "sha256").hexdigest()
    return Value(shown=masked(name, value), digest=digest)
