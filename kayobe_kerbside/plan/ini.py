"""Kerbside's ``kerbside.ini``. Kerbside itself ignores a misspelt key in silence."""

import configparser
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kayobe_kerbside.common.ini import unquoted
from kayobe_kerbside.plan import projects
from kayobe_kerbside.problems import Problem, Refused, collecting, nearest
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site

FOLDER = "kolla/config/kerbside"
USER, PASSWORD, PROJECT = (
    f"keystone_service_auth_{key}" for key in ("user", "password", "project")
)
CHANNELS = (
    "main", "display", "inputs", "cursor", "playback", "record", "tunnel", "smartcard", "usbredir",
    "port", "webdav",
)  # fmt: skip
_count = values.number(0, 999_999_999)


def _verify(value: str) -> str:
    return value if "/" in value else str(values.flag(value)).lower()


def _channels(value: str) -> str:
    """Checks the list. Empty permits all, so one with no name in it is taken for a slip."""
    names = [name for each in value.lower().split(",") if (name := each.strip())]
    if not set(names) <= set(CHANNELS) or (value and not names):
        raise ValueError(f"some of {', '.join(CHANNELS)}, with commas between them")
    return ",".join(names)


# Key -> what the site sets in its place. The containers, HAProxy and the firewall depend on these.
FIXED = {
    "api_socket_path": "", "cacert_path": "", "log_output_path": "", "node_name": "",
    "proxy_host_cert_key_path": "", "proxy_host_cert_path": "", "sources_path": "",
    "vdi_address": "", "vdi_secure_port": "kerbside_secure_port",
    "vdi_insecure_port": "kerbside_insecure_port",
    "prometheus_metrics_port": "kerbside_metrics_port",
}  # fmt: skip
# Every key that Kerbside knows -> its parser.
KEYS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(FIXED, str),
    **dict.fromkeys((
        "auth_secret_seed", "keystone_admin_group", "keystone_auth_url",
        "keystone_service_auth_password",
        "keystone_service_auth_project", "keystone_service_auth_project_domain_id",
        "keystone_service_auth_user", "keystone_service_auth_user_domain_id",
        "prometheus_metrics_address", "proxy_host_subject", "public_fqdn",
        "sf_console_token_audience", "sql_url",
    ), str),
    **dict.fromkeys((
        "api_grpc_workers", "api_token_duration", "console_token_duration",
        "proxy_backend_rcvbuf_bytes", "proxy_client_notsent_lowat_bytes",
    ), _count),
    **dict.fromkeys((
        "prometheus_metrics_port", "public_insecure_port", "public_secure_port",
        "vdi_insecure_port", "vdi_secure_port",
    ), values.port),
    "firewall_permitted_channels": _channels,
    "keystone_access_group": values.matching(".{1,255}", "the name of a group in Keystone"),
    "firewall_mode": values.one_of("enforce", "warn"),
    "keystone_auth_verify": _verify,
    "log_verbose": values.flag,
}  # fmt: skip


def merged(site: Site, node: str, managed: bool, variables: dict[str, Any]) -> dict[str, str]:
    ours, *theirs = site.files(f"{FOLDER}/kerbside.ini", ours=True)
    options = _read(site, ours, variables)
    login, theirs_set = (options[USER], options[PASSWORD]), set()
    fixed = {key: options.get(key) for key in FIXED} if managed else {}
    problems: list[Problem] = []
    for path in (*theirs, *site.files(f"{FOLDER}/{node}/kerbside.ini")):
        with collecting(problems):
            for key, value in _read(site, path, variables).items():
                with collecting(problems):
                    options[key] = _checked(key, unquoted(value), fixed, site.where(path))
                    theirs_set.add(key)
    if problems:
        raise Refused(*problems)
    if (options[USER], options[PASSWORD]) != login and PROJECT not in theirs_set:
        options[PROJECT] = projects.SERVICE  # An account of the site's has no role on ours.
    return options


def as_text(options: dict[str, str]) -> str:
    return "[kerbside]\n" + "".join(f"{key} = {value}\n" for key, value in options.items())


def _read(site: Site, path: Path, variables: dict[str, Any]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    fix = "write lines of 'key = value' under [kerbside]"
    try:
        parser.read_string(site.render(path, **variables))
    except configparser.Error:  # Its message quotes the line, which may hold a secret.
        raise Refused(Problem("it is not a valid INI file", site.where(path), fix)) from None
    if others := set(parser.sections()) - {"kerbside"}:
        what = f"Kerbside ignores the section [{min(others)}]"
        raise Refused(Problem(what, site.where(path), fix))
    return dict(parser["kerbside"] if parser.sections() else parser.defaults())


def _checked(key: str, typed: str, fixed: dict[str, str | None], where: str) -> str:
    if key not in KEYS:
        fix = f"did you mean {nearest(key, KEYS)}? Rename it"
        raise Refused(Problem(f"Kerbside doesn't know the key {key}", where, fix))
    if "\n" in typed:
        what = f"the line after {key} is indented, which makes it part of that value"
        raise Refused(Problem(what, where, "remove the indent"))
    if re.search(r"\s[#;]", typed) and not key.endswith(("_password", "_seed")):
        what = f"Kerbside would take the comment after {key} for part of its value"
        raise Refused(Problem(what, where, "put the comment on a line of its own"))
    try:
        value = str(KEYS[key](typed))
    except ValueError as expected:
        what = f"Kerbside can't use the value of {key}"
        raise Refused(Problem(what, where, f"set it to {expected}")) from None
    if key in fixed and value != fixed[key]:
        fix = f"remove it, and set {FIXED[key]}" if FIXED[key] else "remove it"
        raise Refused(Problem(f"the mixin has to set {key} itself", where, fix))
    return value
