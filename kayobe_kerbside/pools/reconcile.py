"""One run: compare the cloud with the declaration, review the difference, and make it good."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from openstack import exceptions
from openstack.connection import Connection

from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.plan.pools import SETTING, Pool
from kayobe_kerbside.pools import changes, consequences, read, refusals, wanted
from kayobe_kerbside.pools.write import Writer
from kayobe_kerbside.problems import Problem, Refused, truncated_list

# Given the hosts that Nova has, Nova's name for each inventory host.
Naming = Callable[[set[str]], Mapping[str, str]]


class Comparison:
    def __init__(self, cloud: Connection, declared: list[Pool], naming: Naming) -> None:
        self._cloud, self._declared = cloud, declared
        projects = (project for pool in declared for project in pool.projects)
        self._project_ids = read.project_ids(cloud, projects, SETTING)
        self.state = read.state(cloud)
        self._names = naming(set(self.state.hypervisors))
        self.pools = wanted.resolve(declared, self.state, self._names, self._project_ids)
        self.changes = changes.decide(self.pools, self.state)

    def review(self, objections: Iterable[Problem] = ()) -> list[str]:
        """What follows from the changes. Raises Refused, with the caller's objections too."""
        pools, state = self.pools, self.state
        problems = [p for pool in pools if pool.stays for p in refusals.in_the_way(pool, state)]
        instances = []
        if self.changes:
            # One that failed to schedule will never run, and must not hold a pool up.
            instances = [i for i in read.instances(self._cloud) if i.host or i.status != "ERROR"]
            problems += [*objections, *refusals.harms(pools, state, instances)]
        if problems:
            raise Refused(*problems)
        changing = {change.pool for change in self.changes}
        return [
            f"Pool {pool.name}: {consequence}"
            for pool in pools
            if pool.name in changing
            for consequence in consequences.of(pool, state, instances)
        ]

    def apply(self) -> Iterator[changes.Change]:
        """Yields each change once it is made, and at the end looks whether they all hold."""
        writer = Writer(self._cloud, self.state)
        for change in self.changes:
            try:
                change.make(writer)
            except exceptions.HttpException as error:
                why = one_line(str(error.details)).rstrip(".")
                fix = "correct that, and run this playbook again to finish"
                raise Refused(Problem(f"could not {change}: {why}", SETTING, fix)) from None
            yield change
        if self.changes:
            state = read.state(self._cloud)
            pools = wanted.resolve(self._declared, state, self._names, self._project_ids)
            if left := changes.decide(pools, state):
                what = (
                    "something undid part of this run, which must still"
                    f" {truncated_list(map(str, left))}"
                )
                raise Refused(Problem(what, "Nova and Placement", "run this playbook again"))
