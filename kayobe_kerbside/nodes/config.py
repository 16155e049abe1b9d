"""The files that one Kerbside runs on. They hold secrets, so they are no part of the plan."""

import json
from collections.abc import Mapping
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path
from shlex import quote as shell_quote
from urllib.parse import quote

import certifi
import yaml

import kayobe_kerbside
from kayobe_kerbside import certificates
from kayobe_kerbside.agent.node import Setup
from kayobe_kerbside.common.files import mirror
from kayobe_kerbside.common.sockets import in_url
from kayobe_kerbside.instances import displays
from kayobe_kerbside.plan import ini, projects, sessions, sources
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import NotYet, Problem, Refused, collecting
from kayobe_kerbside.run.task import Task
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.store import DATABASE_PASSWORD, KEYSTONE_PASSWORD, SECRETS, Store

EXTERNAL = "kerbside"  # The node's name in external mode.
CLOUD_CA = "cloud-ca.pem"
SYSTEM_CAS = "/etc/ssl/certs"
LIBVIRT_CA = ("kolla/config/nova/nova-libvirt/cacert.pem", "certificates/libvirt/cacert.pem")
# What the containers run. Any change to these restarts the nodes, so no more is sent.
_COMMON = (
    "declaration", "peer", "profile", "scrub", "sessions", "sockets", "spice", "ticket", "tls",
    "vv", "web", "websocket",
)  # fmt: skip
RUNTIME = (
    "__init__.py",
    "runtime/**/*.py",
    "runtime/browser/page/*",
    *(f"common/{name}.py" for name in _COMMON),
)
# Raised whenever the way that the containers are made changes, to have them made again.
CONTAINER_LAYOUT = 4


def setup(task: Task) -> Setup:
    folder = f"{task.plan.cloud.config_directory}/kerbside"
    return Setup(engine=task.engine, folder=folder, image=task.plan.image.name)


def peers(task: Task) -> dict[str, str]:
    """The other nodes, each with the address and port of its API."""
    plan, port = task.plan, task.plan.door.node_ports[0]
    others = (name for name in plan.our_nodes if name != task.host)
    return {name: f"{in_url(plan.hosts[name].address)}:{port}" for name in others}


def files_for(task: Task, node: str) -> dict[str, str]:
    secrets, held = task.store.require(*SECRETS), task.store.certificates()
    if not held:
        what, where = "it has no certificate for Kerbside", task.store.certificates_path
        raise NotYet(Problem(what, task.site.where(where), "run kerbside-certificates.yml"))
    assert task.plan.certificate
    identity = certificates.load(held, task.plan.certificate, datetime.now(timezone.utc))
    return render(task.site, task.plan, task.store, node, secrets, identity)


def write_operator_files(task: Task) -> None:
    """Writes the mixin's folder on the control host. In external mode it has all of Kerbside's."""
    plan = task.plan
    contents = {"openrc.sh": f"export KERBSIDE_API_URL={shell_quote(plan.door.api_url)}\n"}
    if plan.settings.mode == "external":
        contents |= files_for(task, EXTERNAL)
    contents["deployed"] = "".join(f"{name}\n" for name in plan.groups.nodes or [plan.door.host])
    if (sightings := task.output / displays.FILE).exists():  # Validation's, not ours to remove.
        contents[displays.FILE] = sightings.read_text()
    changed = mirror(task.output, contents, task.check)
    task.announce(f"write {task.output / name}" for name in changed)


def render(
    site: Site,
    plan: Plan,
    store: Store,
    node: str,
    secrets: Mapping[str, str],
    identity: certificates.Identity | None,
) -> dict[str, str]:
    """A node's files, by name. With no identity it still checks the site's overrides."""
    problems: list[Problem] = []
    files = {}
    if identity:
        files = {
            certificates.CERT: identity.chain,
            certificates.KEY: identity.key,
            certificates.CA: identity.ca,
        }
    verifies_the_cloud = plan.cloud.internal_tls or plan.database.tls
    if verifies_the_cloud and (authorities := store.site_authorities()):
        # Kerbside trusts this file alone. In our containers the runtime adds the system's CAs.
        files[CLOUD_CA] = (
            authorities if plan.managed else Path(certifi.where()).read_text() + authorities
        )
    libvirt_ca = ""
    with collecting(problems):
        if plan.cloud.spice_tls:
            libvirt_ca = store.first_of(*LIBVIRT_CA)

    cloud_ca_path = f"/etc/kerbside/{CLOUD_CA}" if CLOUD_CA in files else ""
    address = plan.hosts[node].address if plan.managed else ""
    every_address = "::" if ":" in address else "0.0.0.0"
    # Behind HAProxy it has to leave the VIPs, which may be on the same host, free.
    listen = address if plan.door.balanced else every_address
    variables = {
        "plan": {"settings": plan.settings, "cloud": plan.cloud, "door": plan.door},
        "secrets": dict(secrets),
        "node": {"name": node, "listen": listen, "metrics": address or "127.0.0.1"},
        "subject": identity.subject if identity else "",
        "sql_url": _sql_url(plan, secrets[DATABASE_PASSWORD], cloud_ca_path),
        "cloud_ca_path": cloud_ca_path,
        "libvirt_ca": libvirt_ca,
        "project": projects.OWN,
    }
    login_project = ""
    with collecting(problems):
        options = ini.merged(site, node, plan.managed, variables)
        files["kerbside.ini"] = ini.as_text(options)
        login_project = _login_project(plan, options, secrets[KEYSTONE_PASSWORD])
    with collecting(problems):
        files["sources.yaml"] = yaml.safe_dump(sources.merged(site, variables), sort_keys=False)
    if plan.managed:
        if libvirt_ca:
            # So that a new CA restarts the node. The proxy would otherwise take it from
            # sources.yaml up to a minute later, and validation fail meanwhile.
            files["libvirt-ca.pem"] = libvirt_ca
        with collecting(problems):
            files["policy.yaml"] = yaml.safe_dump(sessions.policy(site))
        with collecting(problems):
            files |= _for_containers(plan, store, node, listen, login_project)
    if problems:
        raise Refused(*problems)
    return files


def _login_project(plan: Plan, options: Mapping[str, str], password: str) -> str:
    """Names it, unless the site's overrides name a group or a Keystone in which we gave no role."""
    same_keystone = (
        options["keystone_auth_url"] == plan.cloud.keystone_internal
        or options[ini.PASSWORD] == password
    )
    same_group = options["keystone_access_group"] == plan.settings.access_group
    return projects.OWN if same_keystone and same_group else ""


def _sql_url(plan: Plan, password: str, cloud_ca_path: str) -> str:
    db = plan.database
    login = f"mysql+pymysql://{quote(db.user, safe='')}:{quote(password, safe='')}"
    if not plan.managed:
        return f"{login}@localhost/{db.name}"
    trusted = (
        f"{cloud_ca_path}&ssl_capath={SYSTEM_CAS}"
        if cloud_ca_path
        else f"{SYSTEM_CAS}/ca-certificates.crt"
    )
    tls = f"?ssl_ca={trusted}" if db.tls else ""
    return f"{login}@{in_url(db.host)}:{db.port}/{db.name}{tls}"


def runtime_files() -> dict[str, str]:
    package = Path(kayobe_kerbside.__file__).parent
    return {
        str(path.relative_to(package.parent)): path.read_text()
        for name in RUNTIME
        for path in package.glob(name)
    }


def _for_containers(
    plan: Plan, store: Store, node: str, listen: str, login_project: str
) -> dict[str, str]:
    files = runtime_files()
    runtime = {
        "version": metadata.version("kayobe-kerbside"),
        "address": listen,
        "api_port": plan.door.node_ports[0],
        "image": plan.image.name,
        "layout": CONTAINER_LAYOUT,
        "login_project": login_project,
        "max_sessions": plan.settings.max_sessions,
        "history_days": plan.settings.history_days,
        "viewer_options": plan.settings.viewer_options,
        "require_user": plan.settings.require_user,
        "token_seconds": plan.nova.token_seconds,
        "balancers": plan.balancer_addresses,
    }
    for part in ("cert", "key"):
        name = f"backend-{part}.pem"
        if plan.cloud.backend_tls:
            files[name] = store.first_of(
                f"kolla/certificates/{node}-{part}.pem", f"kolla/certificates/{name}"
            )
        runtime[f"tls_{part}"] = f"/etc/kerbside/{name}" if name in files else ""
    return files | {"runtime.json": json.dumps(runtime, indent=2) + "\n"}
