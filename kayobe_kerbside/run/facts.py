"""What was seen on each host."""

from typing import TypedDict

from kayobe_kerbside.agent import button, firewall
from kayobe_kerbside.agent.derive import Derived
from kayobe_kerbside.agent.node import Status
from kayobe_kerbside.agent.roll import Staging
from kayobe_kerbside.agent.survey import Survey
from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.site import values


class HostFacts(TypedDict, total=False):
    """A host that wasn't reached has only ``error``. What follows ``skew`` is asked for at need."""

    error: str
    survey: Survey
    skew: float  # Its clock, less the control host's.
    node: Status
    sessions: int
    profile_faults: dict[str, str]  # What the node gets wrong about each profile, or nothing.
    staging: Staging
    firewall: firewall.Outcome
    proxysql_due: list[str]  # ProxySQL's files that are not as wanted.
    button: button.ButtonStatus
    database_distrust: str  # Why a node wouldn't trust an external database's TLS.
    pull_fault: str  # Why the nova-libvirt image couldn't be pulled.
    derived: Derived  # The nova-libvirt image with the QEMU that the site has chosen.
    listener_port: int  # The port of our listener among the console ports.
    reach: dict[str, str]  # "host port" -> open, refused, dropped or unreachable.


FactsByHost = dict[str, HostFacts]


def reached(facts: FactsByHost, hosts: list[str]) -> list[str]:
    return [host for host in hosts if "survey" in facts.get(host, {})]


def is_resting(seen: HostFacts) -> bool:
    """A node that is drained, and stopped."""
    status = seen.get("node")
    return bool(status and status["drained"] and status["health"] != "drained")


def runs(survey: Survey, *containers: str) -> bool:
    found = survey["containers"]
    return all(name in found and found[name]["running"] for name in containers)


def has_vnc(survey: Survey, service: str = "nova-compute") -> bool:
    options = survey["nova"][service]["generated"]
    return options is not None and values.is_on(options.get(nova.VNC, "true"))


def own_name(survey: Survey) -> str:
    """What the host's nova-compute calls itself."""
    running = survey["nova"]["nova-compute"]["running"] or {}
    return running.get("DEFAULT.host") or survey["hostname"]


def has_our_login(survey: Survey) -> bool:
    """Whether the running ProxySQL took the user and password that are now on its host."""
    layers = survey["proxysql"]
    return layers["running"] is not None and layers["running"] == layers["generated"]


def nova_names(facts: FactsByHost, hosts: list[str], known: set[str]) -> dict[str, str]:
    """Matches each inventory host to a name that Nova knows, which may be longer or shorter."""
    by_short_name = {name.partition(".")[0]: name for name in known}
    names = {}
    for host in hosts:
        own = own_name(facts[host]["survey"])
        if name := own if own in known else by_short_name.get(own.partition(".")[0]):
            names[host] = name
    return names


def nova_options(survey: Survey) -> dict[str, str]:
    """What Kolla last generated for nova-compute on a host, or nothing before its first deploy."""
    return survey["nova"]["nova-compute"]["generated"] or {}


def deployed_on(plan: Plan, facts: FactsByHost) -> list[str]:
    """Finds hosts that show that a Kerbside already depends on the site's secrets."""

    # A hypervisor's word counts only with no node to ask, since it outlasts kerbside-destroy.yml.
    no_node = not reached(facts, plan.our_nodes)

    def shows(survey: Survey) -> bool:
        points_at_it = no_node and plan.door.url in nova_options(survey).values()
        return survey["staged"] or "kerbside_api" in survey["containers"] or points_at_it

    return [host for host in reached(facts, list(facts)) if shows(facts[host]["survey"])]
