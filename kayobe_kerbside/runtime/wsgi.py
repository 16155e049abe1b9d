"""Kerbside's API, made fit for many threads. gunicorn loads this once, before it forks."""

from __future__ import annotations

import functools
import importlib
import json
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import openstack.connection
import openstack.exceptions
from kerbside import api, db
from kerbside.config import config
from keystoneauth1.identity import v3
from keystoneauth1.session import Session
from keystoneclient.v3.client import Client
from sqlalchemy.exc import IntegrityError

from . import clouds, settings
from .front import Front

OPENSTACK_SECONDS = 15
# Empty where the site has pointed the web login at a group or a Keystone of its own.
LOGIN_PROJECT = json.loads(settings.path("etc/kerbside/runtime.json").read_bytes()).get(
    "login_project"
)


def _password(**login: Any) -> v3.Password:
    """Kerbside logs every web user in to the project admin, which a cloud may not even have."""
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


def _session(auth: v3.Password, verify: bool | str) -> Session:
    """Kerbside sets no time limit, so a Keystone or Nova that hung would hold a thread for ever."""
    return Session(auth=auth, verify=clouds.trusted(verify), timeout=OPENSTACK_SECONDS)


def _connection(session: Any, interface: str) -> Any:
    region = clouds.region(session.auth.auth_url, session.auth.auth_methods[0].username)
    return openstack.connection.Connection(session=session, interface=interface, region_name=region)


def _retrying(insert: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(insert)
    def retry(*args: Any, **kwargs: Any) -> Any:
        for _ in range(3):
            with suppress(IntegrityError):
                return insert(*args, **kwargs)
        return insert(*args, **kwargs)

    return retry


# Kerbside imports these at the first request. /nova-console.vv forgets KEYSTONE_CLIENT, which
# breaks every later web login, and a second thread can find the rest half set.
api.OPENSTACK_CLIENT = SimpleNamespace(
    connection=SimpleNamespace(Connection=_connection), exceptions=openstack.exceptions
)
api.KEYSTONE_V3 = SimpleNamespace(Password=_password)
api.KEYSTONE_EXCEPTIONS = importlib.import_module("keystoneauth1.exceptions")
api.KEYSTONE_CLIENT = SimpleNamespace(Client=_client)
api.KEYSTONE_SESSION = SimpleNamespace(Session=_session)

# Two requests for one instance can both find its row missing, or give two audit events the same
# timestamp, which is their key. They may be on different nodes, so a lock wouldn't do.
db.add_console = _retrying(db.add_console)
db.add_audit_event = _retrying(db.add_audit_event)

application = Front(api.app)
