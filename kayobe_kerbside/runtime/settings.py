"""Where things are in a container, and what the mounted files say."""

import configparser
import os
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

_Model = TypeVar("_Model", bound=BaseModel)


class CommandError(Exception):
    """A command can't go on. The message is for the operator."""


class Options(BaseModel):
    """What ``runtime.json`` holds."""

    version: str  # The mixin's.
    address: str
    api_port: int
    tls_cert: str  # With none, the API speaks plain HTTP.
    tls_key: str
    # Empty where the site has pointed the web login at a group or a Keystone of its own.
    login_project: str
    max_sessions: int
    history_days: int
    viewer_options: dict[str, str]
    require_user: bool
    token_seconds: int  # How long one of Nova's URLs lives.
    balancers: list[str]  # The addresses that are believed about where a connection comes from.


class DatabaseLogin(BaseModel):
    user: str
    password: str


def path(name: str) -> Path:
    """A path of the container's, which tests move with ``KERBSIDE_RUNTIME_ROOT``."""
    return Path(os.environ.get("KERBSIDE_RUNTIME_ROOT", "/"), name)


def options() -> Options:
    source = path("etc/kerbside/runtime.json")
    return _parsed(Options, source.read_text(), str(source))


def read_login(text: str) -> DatabaseLogin:
    return _parsed(DatabaseLogin, text, "stdin")


def _parsed(model: type[_Model], text: str, source: str) -> _Model:
    try:
        return model.model_validate_json(text)
    except ValidationError:  # Its text quotes the input, which may hold a password.
        raise CommandError(f"{source} must be JSON with {', '.join(model.model_fields)}") from None


def environment() -> dict[str, str]:
    """Ours, over ``kerbside.ini`` as ``KERBSIDE_*`` variables: just what Kerbside does itself."""
    source = path("etc/kerbside/kerbside.ini")
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(source.read_text(encoding="utf-8"))
        options = parser.items("kerbside")
    except (configparser.Error, ValueError) as error:
        # The error's own text quotes a line, which may hold a password.
        raise CommandError(f"{source} can't be read: {type(error).__name__}") from None
    # An engine may pass on its host's web proxy, which is no way to the cloud's internal APIs.
    ours = {name: value for name, value in os.environ.items() if not _is_web_proxy(name)}
    return {f"KERBSIDE_{key.upper()}": value for key, value in options} | ours


def _is_web_proxy(variable: str) -> bool:
    return variable.lower() in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy")


def option(name: str) -> str:
    try:
        return environment()[f"KERBSIDE_{name.upper()}"]
    except KeyError:
        raise CommandError(f"kerbside.ini doesn't set {name}") from None
