"""What a job is given. A job is a function that takes a ``Task``, and may return a typed result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, cast

from kayobe_kerbside.plan.gate import KollaRunScope
from kayobe_kerbside.plan.model import Plan
from kayobe_kerbside.problems import Problem
from kayobe_kerbside.run.facts import FactsByHost, HostFacts
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.store import Store

_P = ParamSpec("_P")
_T = TypeVar("_T")

# A function of ``agent`` or ``common``, with its arguments, to be run on a host.
Call = partial[Any]


class HostLost(Exception):
    """The connection to the task's host has failed."""


class RemoteError(Exception):
    """A call couldn't be run on the task's host, or failed there."""


class Skipped(Exception):
    """The job has nothing to do at this site, for this reason."""


class Reported(Exception):
    """The job has failed, and has said why in the verdict and in this file."""


@dataclass(frozen=True)
class Registered(Generic[_T]):
    """The variable in which a playbook keeps a job's result for later jobs."""

    variable: str
    type: type[_T]


@dataclass(frozen=True)
class Scope:
    """What a run is to work on. With no hosts it may have no plan."""

    hosts: list[str]
    plan: Plan | None = None
    kolla_run: KollaRunScope = field(default_factory=KollaRunScope)  # Only in a hook before Kolla.
    push: bool = True  # An image that is built goes to the registry.


SCOPE = Registered("__kerbside", Scope)
FACTS = Registered("__kerbside_facts", HostFacts)


class Task(ABC):
    """One task of a playbook, on one host."""

    site: Site
    host: str
    check: bool  # Nothing may change.
    play_hosts: Sequence[str]  # Those that are still in the play,
    chosen_hosts: Sequence[str]  # and those that it began with.
    limit: str
    own_tags: Set[str]
    tags: Set[str]  # Those that the operator chose.
    skip_tags: Set[str]
    scratch: Path  # A folder on the control host, which outlasts this process.
    run_folder: Path  # One that all of this run's tasks share, and that goes with the run.
    changed = False

    @abstractmethod
    def on_host_together(self, calls: Iterable[Call]) -> list[Any]:
        """Makes the calls in one round trip. Raises ``HostLost`` or ``RemoteError``."""

    @abstractmethod
    def result(self, registered: Registered[_T], host: str = "") -> _T | None:
        """What an earlier job returned, here or on that host. None if it didn't run."""

    @abstractmethod
    def within_limit(self, group: str) -> list[str]:
        """The group's hosts that ``--limit`` leaves, whichever play this is."""

    @abstractmethod
    def say(self, text: str, color: str | None = None) -> None:
        """Shows it now."""

    @abstractmethod
    def conclude(self, text: str, color: str | None = None) -> None:
        """Shows it in the verdict, at the end of the run."""

    def on_host(self, job: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return cast(_T, self.on_host_together([partial(job, *args, **kwargs)])[0])

    def results(self, registered: Registered[_T]) -> dict[str, _T]:
        """What an earlier job returned on each host of the play that ran it."""
        found = {host: self.result(registered, host) for host in self.play_hosts}
        return {host: result for host, result in found.items() if result is not None}

    def announce(self, changes: Iterable[str]) -> None:
        """Shows each change, and marks the task as changed if there is any."""
        for change in changes:
            self.say(f"{'would ' if self.check else ''}{change}")
            self.changed = True

    def warn(self, warnings: Iterable[Problem | str]) -> None:
        for warning in warnings:
            self.say(f"[WARNING]: {warning}", "bright purple")

    @cached_property
    def scope(self) -> Scope:
        return self.result(SCOPE) or Scope([])

    @property
    def plan(self) -> Plan:
        assert self.scope.plan, "Every playbook starts with the role kerbside_plan"
        return self.scope.plan

    @cached_property
    def facts(self) -> FactsByHost:
        return self.results(FACTS)

    @cached_property
    def store(self) -> Store:
        return Store(self.site)

    @property
    def engine(self) -> str:
        return self.plan.hosts[self.host].engine

    @property
    def output(self) -> Path:
        """The mixin's own folder on the control host."""
        return Path(self.site.get("kolla_config_path"), "kerbside")
