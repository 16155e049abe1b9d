"""Where things are in a container, and what the mounted files say."""

from __future__ import annotations

import configparser
import json
import os
from pathlib import Path
from typing import Any, NamedTuple, TextIO


class Failure(Exception):
    """A command can't go on. The message is for the operator."""


class ApiAddress(NamedTuple):
    """Where the API listens. With no certificate it speaks plain HTTP."""

    address: str
    api_port: int
    tls_cert: str
    tls_key: str


class Options(NamedTuple):
    # Empty where the site has pointed the web login at a group or a Keystone of its own.
    login_project: str
    max_sessions: int
    history_days: int
    viewer_options: dict[str, str]
    require_user: bool
    token_seconds: int  # How long one of Nova's URLs lives.
    balancers: list[str]  # The addresses that are believed about where a connection comes from.


class Login(NamedTuple):
    user: str
    password: str


def path(name: str) -> Path:
    """A path of the container's, which tests move with ``KERBSIDE_RUNTIME_ROOT``."""
    return Path(os.environ.get("KERBSIDE_RUNTIME_ROOT", "/"), name)


def listener() -> ApiAddress:
    return ApiAddress(*_ours(ApiAddress._fields))


def options() -> Options:
    return Options(*_ours(Options._fields))


def _ours(fields: tuple[str, ...]) -> list[Any]:
    source = path("etc/kerbside/runtime.json")
    try:
        values = json.loads(source.read_bytes())
        return [values[field] for field in fields]
    except (ValueError, KeyError, TypeError):
        raise Failure(f"{source} must be JSON with {', '.join(fields)}") from None


def read_login(stream: TextIO) -> Login:
    try:
        values = json.load(stream)
        return Login(str(values["user"]), str(values["password"]))
    except (ValueError, KeyError, TypeError):
        raise Failure("stdin must be JSON with user and password") from None


def environment() -> dict[str, str]:
    """Ours, over ``kerbside.ini`` as ``KERBSIDE_*`` variables: just what Kerbside does itself."""
    source = path("etc/kerbside/kerbside.ini")
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(source.read_text(encoding="utf-8"))
        options = parser.items("kerbside")
    except (configparser.Error, ValueError) as error:
        # The error's own text quotes a line, which may hold a password.
        raise Failure(f"{source} can't be read: {type(error).__name__}") from None
    # An engine may pass on its host's web proxy, which is no way to the cloud's internal APIs.
    ours = {name: value for name, value in os.environ.items() if not _is_web_proxy(name)}
    return {f"KERBSIDE_{key.upper()}": value for key, value in options} | ours


def _is_web_proxy(variable: str) -> bool:
    return variable.lower() in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy")


def option(name: str) -> str:
    try:
        return environment()[f"KERBSIDE_{name.upper()}"]
    except KeyError:
        raise Failure(f"kerbside.ini doesn't set {name}") from None
