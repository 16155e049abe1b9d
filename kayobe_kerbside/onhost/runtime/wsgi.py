"""Kerbside's API, made fit for many threads. gunicorn loads this once, before it forks."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from kerbside import api, db
from keystoneauth1.session import Session
from keystoneclient.v3.client import Client
from sqlalchemy.exc import IntegrityError

from .front import Front

OPENSTACK_SECONDS = 15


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
api.OPENSTACK_CLIENT = importlib.import_module("openstack")
api.KEYSTONE_V3 = importlib.import_module("keystoneauth1.identity.v3")
api.KEYSTONE_EXCEPTIONS = importlib.import_module("keystoneauth1.exceptions")
# A login would also check its groups at Keystone's public endpoint, which a node may not reach.
api.KEYSTONE_CLIENT = SimpleNamespace(Client=functools.partial(Client, interface="internal"))
# It sets no time limit either, so a Keystone or Nova that hung would hold a thread for ever.
api.KEYSTONE_SESSION = SimpleNamespace(
    Session=functools.partial(Session, timeout=OPENSTACK_SECONDS)
)

# Two requests for one instance can both find its row missing, or give two audit events the same
# timestamp, which is their key. They may be on different nodes, so a lock wouldn't do.
db.add_console = _retrying(db.add_console)
db.add_audit_event = _retrying(db.add_audit_event)

application = Front(api.app)
