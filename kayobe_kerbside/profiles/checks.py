"""Whether the nodes have the site's profiles and enforce them, and where noVNC goes round one."""

from functools import cache, partial

from openstack.connection import Connection

from kayobe_kerbside.api.checks import guarded
from kayobe_kerbside.common.declaration import PROFILE, digests
from kayobe_kerbside.keystone.client import Keystone
from kayobe_kerbside.plan import nova
from kayobe_kerbside.plan.hosts import NOVNC
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.pools import read
from kayobe_kerbside.problems import Refused, playbook, reconfigure, sentence, truncated_list
from kayobe_kerbside.profiles import projects
from kayobe_kerbside.profiles.jobs import as_stored
from kayobe_kerbside.profiles.projects import Project
from kayobe_kerbside.report.model import Report, Verdict, failed, passed, skipped, warned
from kayobe_kerbside.run.facts import FactsByHost, HostFacts, is_resting, own_name, reached
from kayobe_kerbside.site.values import is_on

_DEPLOY = f"Run {playbook('deploy')}"


def check_profiles(report: Report, plan: Plan, facts: FactsByHost, admin: Connection) -> None:
    nodes = [host for host in reached(facts, plan.our_nodes) if not is_resting(facts[host])]

    @cache
    def find() -> list[Project]:
        is_needed = any(each.projects for each in plan.profiles)
        return projects.find(Keystone(admin, check=True), plan.profiles) if is_needed else []

    def stored() -> Verdict:
        try:
            wanted = digests({PROFILE: as_stored(plan, find())})[PROFILE]
        except Refused as refusal:
            return failed(sentence(refusal.problems[0].what), sentence(refusal.problems[0].fix))
        if not (
            said := {each[PROFILE] for host in nodes if (each := facts[host]["node"]["declared"])}
        ):
            return skipped("No node says which profiles it has")
        if said != {wanted}:
            return failed("The nodes don't have the profiles of kerbside_profiles", _DEPLOY)
        return passed(f"The nodes have the site's {len(plan.profiles)} profiles")

    if nodes:
        report.run("profiles.stored", guarded(stored, "Bring Keystone back"))
    for host in nodes:
        for each in plan.profiles:
            report.run(
                "profiles.enforced", partial(_enforced, each.profile.name, facts[host]), host
            )
    if (
        nodes
        and NOVNC in plan.groups.ways_round
        and any(each.profile.is_restricted for each in plan.profiles)
    ):
        judge = guarded(lambda: _novnc(plan, facts, admin, find()), "Bring Nova's API back")
        report.run("profiles.novnc", judge)


def _enforced(name: str, seen: HostFacts) -> Verdict:
    if "profile_faults" not in seen:
        return skipped("--check tries no profile")
    if (fault := seen["profile_faults"].get(name, "the node didn't try it")) != "":
        fix = f"{_DEPLOY} -e kerbside_restart=true, and read kerbside-proxy.log there"
        return failed(f"The profile {name} isn't enforced: {fault}", fix)
    return passed(f"The profile {name} blocks what it forbids, and passes the rest")


def _novnc(plan: Plan, facts: FactsByHost, admin: Connection, named: list[Project]) -> Verdict:
    """A project is out of its reach once its pool has no VNC, and has all of its guests."""
    surveys = [facts[host]["survey"] for host in reached(facts, plan.nova.without_vnc)]
    running = (survey["nova"]["nova-compute"]["running"] or {} for survey in surveys)
    if any(is_on(options.get(nova.VNC, "true")) for options in running):
        what = "A pool that holds a restricted project still has VNC"
        return failed(what, f"Run {reconfigure('nova')}")
    hosts = {name for host in plan.nova.without_vnc for name in _names(host, facts)}
    with_vnc = {id for survey in surveys for id in survey["vnc_guests"]}
    confined = {
        project
        for aggregate in read.aggregates(admin)
        if aggregate.pool and {host.partition(".")[0] for host in aggregate.hosts} <= hosts
        for project in aggregate.projects
    }

    def is_reached(project: Project) -> bool:
        return project.id not in confined or any(
            each.id in with_vnc or (each.host and each.host.partition(".")[0] not in hosts)
            for each in read.instances(admin, project_id=project.id)
        )

    names = sorted({each.name for each in named if each.profile.is_restricted and is_reached(each)})
    names += [
        f"any project that has the default profile {each.profile.name} and is in no pool"
        for each in plan.profiles
        if each.profile.is_restricted and not each.projects
    ]
    if not names:
        return passed("noVNC reaches no restricted project")
    fix = (
        "Set kerbside_keep_novnc: false. Or give the project a pool, named as in its profile, and"
        " move and hard-reboot its instances there"
    )
    return warned(f"noVNC, which no profile holds, can reach {truncated_list(names, 10)}", fix)


def _names(host: str, facts: FactsByHost) -> set[str]:
    """Gives the short names by which Nova may know a host."""
    own = [own_name(facts[host]["survey"])] if reached(facts, [host]) else []
    return {name.partition(".")[0] for name in (host, *own)}
