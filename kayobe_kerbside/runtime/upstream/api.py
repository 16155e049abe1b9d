"""Kerbside's API and web UI, made fit for many threads and for a real cloud."""

import importlib
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import openstack.exceptions
from kerbside import api, db
from kerbside.config import config
from keystoneauth1.identity import v3
from keystoneauth1.session import Session
from keystoneclient.v3.client import Client

from ...common import vv
from .. import log, settings
from ..cloud import clouds, nova
from . import issuing, tables, web_login

OPTIONS = settings.options()
LOGIN_PROJECT = OPTIONS.login_project
_SKEW_SECONDS = 60
NO_DIRECT_FILE = (
    "Kerbside can't know that this instance still has the address that Nova last gave, so it makes"
    " no file that bypasses the proxy. Use the link Proxy, or ask Nova for a console."
)


def adapted() -> Callable[..., Any]:
    # Kerbside imports these at the first request. /nova-console.vv forgets KEYSTONE_CLIENT, which
    # breaks every later web login, and a second thread can find the rest half set.
    api.OPENSTACK_CLIENT = SimpleNamespace(
        connection=SimpleNamespace(Connection=_connection), exceptions=openstack.exceptions
    )
    api.KEYSTONE_V3 = SimpleNamespace(Password=_password)
    api.KEYSTONE_EXCEPTIONS = importlib.import_module("keystoneauth1.exceptions")
    api.KEYSTONE_CLIENT = SimpleNamespace(Client=_client)
    api.KEYSTONE_SESSION = SimpleNamespace(Session=clouds.session)

    tables.replace_pool()
    tables.retry_inserts()
    web_login.install()
    issuing.install()
    db.add_console = _naming_canaries(db.add_console)
    db.get_consoles = _without_canaries(_without_the_deleted(db.get_consoles))
    direct = api.ConsolesDirectVirtViewer
    direct.get = api.verify_token(_not_for_nova(direct.get))
    # Each console file is this text, filled in with the operator %.
    lines = {key: value.replace("%", "%%") for key, value in OPTIONS.viewer_options.items()}
    api.VIRTVIEWER_TEMPLATE = vv.changed(api.VIRTVIEWER_TEMPLATE, lines)
    return api.app  # type: ignore[no-any-return]


def _password(**login: Any) -> v3.Password:
    """Logs a web user in to our project. Kerbside would use admin, which a cloud may not have."""
    account = config.KEYSTONE_SERVICE_AUTH_USER, config.KEYSTONE_SERVICE_AUTH_PROJECT
    is_account = (login["username"], login["project_name"]) == account
    if LOGIN_PROJECT and api.flask.request.path == "/auth" and not is_account:
        login["project_name"] = LOGIN_PROJECT
    return v3.Password(**login)


def _client(session: Session) -> Any:
    # A login would check its groups at Keystone's public endpoint, which a node may not reach.
    client = Client(session=session, interface="internal")
    if not LOGIN_PROJECT:
        return client

    # Kerbside lists all groups and takes the last of each name. That may be another domain's,
    # whose manager then decides who gets in, and Keystone's list_limit may hide ours.
    def ours() -> list[Any]:
        names = filter(None, (config.KEYSTONE_ACCESS_GROUP, config.KEYSTONE_ADMIN_GROUP))
        return [each for name in names for each in client.groups.list(domain="default", name=name)]

    return SimpleNamespace(groups=SimpleNamespace(list=ours), users=client.users)


def _connection(session: Any, interface: str) -> Any:
    region = clouds.region(session.auth.auth_url, session.auth.auth_methods[0].username)

    def look_up(token: str) -> Any:
        return nova.look_up(token, session, interface, region)

    return SimpleNamespace(compute=SimpleNamespace(validate_console_auth_token=look_up))


def _naming_canaries(add_console: Callable[..., Any]) -> Callable[..., Any]:
    def add(**console: Any) -> Any:
        is_canary = "canary" in api.flask.request.args
        return add_console(**console | ({"name": tables.CANARY} if is_canary else {}))

    return add


def _without_canaries(get_consoles: Callable[..., Any]) -> Callable[..., Any]:
    """Hides the canaries. Anyone can claim to be one, so one that outlasts its password shows."""

    def get(*args: Any, **kwargs: Any) -> list[Any]:
        return [
            console
            for console in get_consoles(*args, **kwargs)
            if console["name"] != tables.CANARY
            or (console["sessions"] and not console["token_count"])
        ]

    return get


def _without_the_deleted(get_consoles: Callable[..., Any]) -> Callable[..., Any]:
    """Forgets the instances that Nova has deleted, whenever an operator lists the consoles."""
    asked: dict[str, float] = {}

    def get(*args: Any, **kwargs: Any) -> Any:
        for source in (each for each in clouds.sources() if each["type"] == tables.NOVA):
            name, now = source["source"], time.time()
            # A console that has been unused for longer has been pruned.
            since = asked.get(name, now - 2 * tables.UNUSED_FOR.total_seconds())
            with log.errors(f"{name} couldn't be asked which instances it has deleted"):
                tables.forget_consoles(name, nova.deleted_since(source, since - _SKEW_SECONDS))
                asked[name] = now
        return get_consoles(*args, **kwargs)

    return get


def _not_for_nova(direct_file: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses Nova's direct files. No guard sees them, and a web login can't ask Nova afresh."""

    def get(resource: Any, source: str, uuid: str) -> Any:
        if api.session_is_admin() and tables.is_nova(source):
            refusal = f"Refused a direct console file to {api.session_username()}"
            if db.get_console(source, uuid):
                db.add_audit_event(source, uuid, None, None, None, None, refusal)
            return api.flask.Response(NO_DIRECT_FILE, 409, mimetype="text/plain")
        return direct_file(resource, source=source, uuid=uuid)

    return get
