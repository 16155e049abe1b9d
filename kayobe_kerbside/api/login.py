"""Connections to the cloud."""

import logging
import ssl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import certifi
import openstack
import yaml
from keystoneauth1 import exceptions as auth_errors
from keystoneauth1.identity import v3
from keystoneauth1.plugin import BaseAuthPlugin
from keystoneauth1.session import Session
from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.problems import NotYet, Problem, Refused

SECONDS = 20
# HAProxy may close a kept connection just as a request is sent, and expects it to be sent again.
RETRIES = 1
ERRORS = (exceptions.SDKException, auth_errors.ClientException)
# Marks what the mixin made, and so may change and remove.
OURS = "Made by kayobe-kerbside"

# Its warnings repeat the errors that it raises, and Ansible complains of a plugin's stderr.
logging.getLogger("keystoneauth").addHandler(logging.NullHandler())


@contextmanager
def trusting(authorities: str) -> Iterator[str]:
    """The path of a bundle of the system's CAs and these."""
    system = Path(ssl.get_default_verify_paths().cafile or certifi.where())
    with tempfile.NamedTemporaryFile("w", suffix=".pem") as bundle:
        bundle.write(f"{system.read_text()}\n{authorities}")
        bundle.flush()
        yield bundle.name


def connect(
    auth: BaseAuthPlugin,
    verify: bool | str,
    interface: str,
    region: str | None,
    seconds: float = SECONDS,
) -> Connection:
    session = Session(
        auth=auth,
        verify=verify,
        timeout=seconds,
        connect_retries=RETRIES,
        app_name="kayobe-kerbside",
    )
    return Connection(session=session, interface=interface, region_name=region)


def from_environment(
    name: str | None, cacert: Path | None = None, insecure: bool = False
) -> Connection:
    """Logs in for the commands. The playbooks need no openrc or clouds.yaml."""
    trust: dict[str, Any] = {"cacert": str(cacert)} if cacert else {}
    if insecure:
        trust = {"verify": False}
    try:
        cloud = openstack.connect(
            name, "kayobe-kerbside", api_timeout=SECONDS, connect_retries=RETRIES, **trust
        )
        cloud.session  # noqa: B018 - It is made lazily, and that is what checks the settings.
    except yaml.YAMLError:  # Its message quotes the line, which may hold a password.
        raise Refused(Problem("it is not valid YAML", "clouds.yaml", "correct it")) from None
    except ERRORS as error:
        fix = "source an openrc file, or name an entry of clouds.yaml with --os-cloud"
        raise Refused(Problem(one_line(str(error)).rstrip("."), "the login", fix)) from None
    return cloud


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
        cloud.session.timeout or SECONDS,
    )


def as_user(cloud: Connection, user: str, secret: str, project: str) -> Connection:
    return switch(cloud, password(keystone_url(cloud), user, secret, project))


def opens(cloud: Connection, user: str, secret: str) -> bool:
    """Whether that is the user's password, whatever roles the user has."""
    auth = v3.Password(
        keystone_url(cloud), username=user, password=secret, user_domain_id="default", unscoped=True
    )
    return accepts(switch(cloud, auth))


def accepts(cloud: Connection) -> bool:
    try:
        cloud.session.get_token()
    except auth_errors.Unauthorized:
        return False
    return True


def named(kind: str, reference: str, find: Callable[..., Any], where: str) -> Any:
    """Finds what a setting or an option names, by its name or its ID."""
    try:
        return find(reference, ignore_missing=False)
    except exceptions.DuplicateResource:
        what, fix = f"more than one {kind} is called '{one_line(reference)}'", "give its ID"
    except exceptions.NotFoundException:
        what, fix = f"the cloud has no {kind} '{one_line(reference)}'", "correct it, or create it"
    raise NotYet(Problem(what, where, fix))
