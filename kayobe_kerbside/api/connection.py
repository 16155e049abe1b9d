"""A job's connections to the cloud."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from keystoneauth1.exceptions import ConnectionError as Unreachable
from openstack.connection import Connection

from kayobe_kerbside.api import errors, login
from kayobe_kerbside.problems import NotYet, Problem, Refused
from kayobe_kerbside.run.task import Task
from kayobe_kerbside.site.store import ADMIN_PASSWORD


def authorities(task: Task) -> str:
    """The CAs that the site tells Kolla's containers and its own clients to trust."""
    variables = ("kolla_admin_openrc_cacert", "kolla_public_openrc_cacert", "openstack_cacert")
    named = map(task.site.get, variables)
    paths = [Path(path) for path in named if path and Path(path).is_file()]
    return "\n".join([task.store.site_authorities(), *map(task.store.read, paths)]).strip()


def as_admin(task: Task, seconds: float = login.SECONDS) -> AbstractContextManager[Connection]:
    cloud, password = task.plan.cloud, task.store.one(ADMIN_PASSWORD)
    return as_user(task, cloud.admin_user, password, cloud.admin_project, seconds)


@contextmanager
def as_user(
    task: Task, user: str, password: str, project: str, seconds: float = login.SECONDS
) -> Iterator[Connection]:
    cloud = task.plan.cloud
    auth = login.password(cloud.keystone_url, user, password, project)
    with login.trusting(authorities(task)) as bundle:
        try:
            yield login.connect(auth, bundle, cloud.interface, cloud.region, seconds)
        except login.ERRORS as error:
            # Keystone answers 500 when its database is gone.
            status = errors.status(error) or 0
            is_down = (
                isinstance(error, Unreachable) or status >= 500 or "discover" in str(error).lower()
            )
            fix = (
                "check that this host reaches it, and that keystone_admin_password is"
                " right; openstack_interface chooses the endpoint"
            )
            raise (NotYet if is_down else Refused)(
                Problem(errors.explain(error), cloud.keystone_url, errors.advise(error, fix))
            ) from None
