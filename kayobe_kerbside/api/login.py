"""Connections to the cloud that need no sourced openrc."""

import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import certifi
from keystoneauth1 import exceptions as auth_errors
from keystoneauth1.identity import v3
from keystoneauth1.plugin import BaseAuthPlugin
from keystoneauth1.session import Session
from openstack import exceptions
from openstack.connection import Connection

SECONDS = 20
ERRORS = (exceptions.SDKException, auth_errors.ClientException)
# Marks what the mixin made, and so may change and remove.
OURS = "Made by kayobe-kerbside"


@contextmanager
def trusting(authorities: str) -> Iterator[str]:
    """The path of a bundle of the system's CAs and these."""
    system = Path(ssl.get_default_verify_paths().cafile or certifi.where())
    with tempfile.NamedTemporaryFile("w", suffix=".pem") as bundle:
        bundle.write(f"{system.read_text()}\n{authorities}")
        bundle.flush()
        yield bundle.name


def connect(
    auth: BaseAuthPlugin, verify: bool | str, interface: str, region: str | None
) -> Connection:
    session = Session(auth=auth, verify=verify, timeout=SECONDS, app_name="kayobe-kerbside")
    return Connection(session=session, interface=interface, region_name=region)


def password(url: str, user: str, secret: str, project: str) -> v3.Password:
    return v3.Password(
        auth_url=url, username=user, password=secret, project_name=project,
        user_domain_id="default", project_domain_id="default",
    )  # fmt: skip


def keystone_url(cloud: Connection) -> str:
    identity: Any = cloud.identity
    return str(identity.get_endpoint_data().url).rstrip("/")


def switch(cloud: Any, auth: BaseAuthPlugin) -> Connection:
    """The same cloud, reached in the same way, as someone else."""
    return connect(
        auth,
        cloud.session.verify,
        cloud.config.get_interface() or "public",
        cloud.config.get_region_name(),
    )


def as_user(cloud: Connection, user: str, secret: str, project: str) -> Connection:
    return switch(cloud, password(keystone_url(cloud), user, secret, project))


def accepts(cloud: Connection) -> bool:
    try:
        cloud.session.get_token()
    except auth_errors.Unauthorized:
        return False
    return True
