"""Which hypervisor to offer the canary to next, and the true reason when none takes it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kayobe_kerbside.api import login
from kayobe_kerbside.canary import canary
from kayobe_kerbside.canary.tenancy import option
from kayobe_kerbside.pools import read, rest
from kayobe_kerbside.problems import truncated_list
from kayobe_kerbside.report.model import Verdict, skipped

NO_ROOM = skipped(
    "No hypervisor that is up has room for the canary",
    "Free that much on one, and validate again",
)


class Search:
    """Gives each host to try, and whether to pin the CPU there."""

    def __init__(self, canaries: canary.Canaries, hosts: Mapping[str, str]) -> None:
        self._canaries, self._hosts = canaries, hosts
        flavor = canaries.sites_flavor
        self._specs: dict[str, str] | None = dict(flavor.extra_specs or {}) if flavor else None
        self._obstacles = obstacles(hosts, canaries.aggregates, canaries.project.id, self._specs)
        self._full: list[str] = []
        self._faults: dict[str, str] = {}

    def __iter__(self) -> Iterator[tuple[str, bool]]:
        # An obstacle only puts a host last, since the scheduler may not be set to enforce it.
        hosts = sorted(self._hosts, key=lambda host: host in self._obstacles)
        if not hosts:
            return
        yield hosts[0], False  # It nearly always has room, which spares listing a large cloud.
        offers = self._offers(hosts)
        self._full = [host for host in hosts if host not in offers]
        yield from (offer for offer in offers.items() if offer != (hosts[0], False))

    def _offers(self, hosts: list[str]) -> dict[str, bool]:
        admin, size = self._canaries.admin, self._canaries.size
        shapes = {False: self._specs or {}}
        if self._specs is None:
            shapes[True] = canary.PINNED
        offers: dict[str, bool] = {}
        try:
            nodes = read.hypervisors(admin)
            for pinned, specs in shapes.items():
                candidates = rest.placement(admin).get(
                    "/allocation_candidates", **request(size, specs)
                )
                providers = candidates["provider_summaries"]
                roomy = {name for name, node in nodes.items() if node.provider in providers}
                for host in hosts:
                    if self._hosts[host] in roomy:
                        offers.setdefault(host, pinned)
        except login.ERRORS:  # A site may keep Placement from this machine. Nova still knows.
            return dict.fromkeys(hosts, False)
        return dict(sorted(offers.items(), key=lambda offer: offer[0] in self._obstacles))

    def refused(self, host: str, fault: str) -> None:
        self._faults[host] = fault

    def verdict(self) -> Verdict:
        needs = ", ".join(request(self._canaries.size, self._specs or {}).values())
        return explain(list(self._hosts), self._full, self._faults, self._obstacles, needs)


def request(size: Mapping[str, int], specs: Mapping[str, str]) -> dict[str, str]:
    """What Nova asks of Placement for a flavor, as far as plain extra specs decide it."""
    amounts = dict(size)
    if canary.PINNED.items() <= specs.items() or "resources:PCPU" in specs:
        amounts["PCPU"] = amounts.pop("VCPU")
    for key, value in specs.items():
        if key.startswith("resources:") and value.isdecimal():
            amounts[key.removeprefix("resources:")] = int(value)
    query = {"resources": ",".join(f"{name}:{n}" for name, n in amounts.items() if n)}
    return query | ({"required": ",".join(traits)} if (traits := _required(specs)) else {})


def obstacles(
    hosts: Mapping[str, str],
    aggregates: Sequence[Any],
    project_id: str,
    specs: Mapping[str, str] | None,
) -> dict[str, str]:
    """How aggregates may keep the canary off each host. ``specs`` are of the site's flavor."""
    confined_to: set[str] | None = None
    lacking: dict[str, set[str]] = defaultdict(set)
    for aggregate in aggregates:
        metadata = aggregate.metadata or {}
        if any(k.startswith("filter_tenant_id") and v == project_id for k, v in metadata.items()):
            confined_to = {*(confined_to or ()), *aggregate.hosts}
        if specs is not None:  # Our own flavor takes the traits of its host.
            for name in aggregate.hosts:
                lacking[name] |= {*_required(metadata)} - {*_required(specs)}
    found = {}
    for host, name in hosts.items():
        if confined_to is not None and name not in confined_to:
            found[host] = "it is outside the aggregates of the canary's project"
        elif lacking[name]:
            found[host] = (
                f"it is kept for flavors that require {truncated_list(sorted(lacking[name]))}"
            )
    return found


def explain(
    hosts: Sequence[str],
    full: Sequence[str],
    faults: Mapping[str, str],
    obstacles: Mapping[str, str],
    needs: str,
) -> Verdict:
    refusing = [host for host in faults if host not in full]
    if not refusing:
        return NO_ROOM._replace(
            summary=f"{NO_ROOM.summary} ({needs}) among {truncated_list(hosts)}"
        )
    first = refusing[0]
    what = f"Nova didn't place the canary on {truncated_list(refusing)}"
    if untried := len({*hosts} - {*full, *faults}):
        what += f", and {untried} more weren't tried"
    if first in obstacles:
        fix = f"Name one that may use it in {option('project')} or {option('flavor')}"
        return skipped(f"{what}. On {first}, {obstacles[first]}", fix)
    fix = "Read nova-scheduler.log, or choose another hypervisor with --limit (--host of check)"
    return skipped(f"{what}. For {first}, Nova says: {faults[first]}", fix)


def _required(specs: Mapping[str, str]) -> list[str]:
    return sorted(
        key.removeprefix("trait:")
        for key, value in specs.items()
        if key.startswith("trait:") and value == "required"
    )
