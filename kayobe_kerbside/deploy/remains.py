"""What ``kerbside-destroy.yml`` says of a database that it couldn't drop."""

from collections.abc import Mapping
from typing import NamedTuple

from kayobe_kerbside.checks.seen import Cloud, reached
from kayobe_kerbside.onhost.node import CONTAINERS
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem


class Left(NamedTuple):
    problem: Problem
    is_gone: bool  # Otherwise the secrets stay, since a later run drops nothing without them.


def of_database(plan: Plan, cloud: Cloud, answers: Mapping[str, bool]) -> Left | None:
    """``answers`` says whether the database's port is open from each node that was reached."""
    db = plan.database
    where, stay = f"the database {db.name}", "It stays, and so do the secrets and certificates"
    if not (plan.managed and db.root_user):
        return None
    if able := [host for host, answered in answers.items() if answered]:
        if any(cloud[host]["survey"]["has_image"] for host in able):
            return None
        what = f"no node has Kerbside's image, which drops it. {stay}"
        fix = "run kerbside-pull.yml, and then kerbside-destroy.yml again"
        return Left(Problem(what, where, fix), False)
    what = f"no node reaches it at {db.host}"
    # service destroy removes Kolla's containers, where service stop or a fault leaves them.
    kollas = any(
        cloud[host]["survey"]["containers"].keys() - CONTAINERS
        for host in reached(cloud, list(cloud))
    )
    if answers and not kollas:
        what += ", and Kolla's containers are gone, so it is taken to have gone with them"
        return Left(Problem(what, where, "if its server is not Kolla's, drop it there"), True)
    fix = "run kerbside-destroy.yml again once it answers"
    return Left(Problem(f"{what}. {stay}", where, fix), False)
