"""How many SPICE connections HAProxy has to admit for the nodes' sessions."""

from kayobe_kerbside.plan.door import Door
from kayobe_kerbside.plan.hosts import HostGroups
from kayobe_kerbside.plan.settings import Settings
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site import values
from kayobe_kerbside.site.kolla.model import Kolla

# A desktop usually has the first number of channels, and a node allows for the second.
USUAL_CHANNELS, MOST_CHANNELS = 8, 12
_WHOLE, _EACH_FRONT_END = "haproxy_max_connections", "haproxy_defaults_max_connections"


def plan(
    settings: Settings, door: Door, groups: HostGroups, kolla: Kolla, warnings: list[Problem]
) -> int:
    """Works out our front end's own limit, or 0 where the one that it inherits will do.

    Half of HAProxy's connections are always left to the cloud's APIs.
    """
    if not door.balanced:
        return 0
    balancers, number = kolla.on(groups.balancers, role="loadbalancer"), values.number(1, 10**9)
    whole, inherited = (balancers.maybe(name, number) for name in (_WHOLE, _EACH_FRONT_END))
    if not (whole and inherited):
        return 0
    sessions = len(groups.nodes) * settings.max_sessions
    limit = max(min(sessions * MOST_CHANNELS, whole // 2), inherited)
    if limit < sessions * USUAL_CHANNELS:
        what = f"HAProxy admits about {limit // USUAL_CHANNELS} desktops, and the nodes {sessions}"
        fix = f"raise it to {2 * sessions * MOST_CHANNELS}, or lower kerbside_max_sessions"
        warnings.append(Problem(what, _WHOLE, fix))
    return limit if limit > inherited else 0
