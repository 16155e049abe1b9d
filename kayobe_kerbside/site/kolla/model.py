"""The one model of Kolla, which the plan, the precheck and ``trace`` all ask."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, TypeVar

from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site import values
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.expressions import Missing, Unknown, UnresolvedReason, reason_for
from kayobe_kerbside.site.kolla.variables import Layer, Variables

T = TypeVar("T")

_PLAIN = "give it a plain value in kolla/globals.yml"


class Kolla:
    """Answers for Kolla's controllers and load balancers, and through ``on`` for other hosts.

    ``text``, ``flag`` and ``number`` note a value that can't be worked out among the problems, and
    return an empty one, so that the rest of the site can still be checked.
    """

    def __init__(self, site: Site, problems: list[Problem]) -> None:
        # Only now, since the commands that read a plan must work where there is no Ansible.
        from kayobe_kerbside.site.kolla.layers import Layers

        self._problems = problems
        self.layers = Layers(site, problems)
        self.groups = self.layers.inventory.groups
        self._hosts: Sequence[str] = self.members("control", "loadbalancer")
        self._role = ""
        self._assumed: Layer = {}
        self._variables: dict[tuple[str, str], Variables] = {}

    def on(self, hosts: Sequence[str] | None = None, role: str = "") -> "Kolla":
        """Gives a view for these hosts, which must agree on a value, with that role's defaults."""
        view = copy(self)
        view._hosts, view._role = self._hosts if hosts is None else hosts, role
        return view

    def assuming(self, defaults: Layer) -> "Kolla":
        view = copy(self)
        view._assumed, view._variables = defaults, {}
        return view

    def members(self, *groups: str) -> list[str]:
        return list(dict.fromkeys(host for group in groups for host in self.groups.get(group, [])))

    def _of(self, host: str) -> Variables:
        if (key := (host, self._role)) not in self._variables:
            self._variables[key] = Variables([self._assumed, *self.layers.of(*key)])
        return self._variables[key]

    @property
    def _first(self) -> Variables:
        return self._of(next(iter(self._hosts), ""))

    def has(self, name: str) -> bool:
        """Whether this release of Kolla-Ansible knows the variable."""
        return any(name in defaults for defaults in self.layers.defaults(self._role))

    def names(self) -> set[str]:
        return {name for defaults in self.layers.defaults(self._role) for name in defaults}

    def is_defined(self, name: str) -> bool:
        return bool(self._first.winner(name)) or name in self.layers.by_site

    def set_by_site(self) -> Iterator[str]:
        yield from self.layers.by_site

    def sites_own(self, name: str) -> tuple[Any, str] | None:
        """The value that the site's own globals give, even where the mixin's beat them."""
        own = [each for each in self._first.definitions(name) if each.by_site][-1:]
        return next(((self._first.resolve(name, each), each.where) for each in own), None)

    def where(self, name: str) -> str:
        return found.where if (found := self._first.winner(name)) else "kolla/globals.yml"

    def each(self, name: str, *keys: str) -> dict[str, Any]:
        """Gives each host's value, which may be a ``Missing``."""
        if self.layers.uneven.isdisjoint(self._first.behind([name], *keys)):
            return dict.fromkeys(self._hosts or [""], self._first.get(name, *keys))
        return {host: self._of(host).get(name, *keys) for host in self._hosts or [""]}

    def _agreed(self, name: str, keys: Sequence[str], parse: Callable[[Any], T]) -> T | Missing:
        answers: dict[str, T] = {}
        for host, value in self.each(name, *keys).items():
            if isinstance(value, Missing):
                return value
            try:
                answers[host] = parse(value)
            except (ValueError, TypeError) as expected:
                return self._doubted(name, host, f"it is not {expected}")
        first, answer = next(iter(answers.items()))
        if odd := next((host for host in answers if answers[host] != answer), None):
            return self._doubted(name, odd, f"it differs between {first} and {odd}")
        return answer

    def _doubted(self, name: str, host: str, reason: str) -> Unknown:
        variables = self._of(host)
        behind = filter(None, map(variables.winner, variables.behind([name])))
        where = next((each.where for each in behind if each.by_site), self.where(name))
        return Unknown(unresolved=UnresolvedReason(reason, name, where))

    def maybe(self, name: str, parse: Callable[[Any], T], *keys: str) -> T | None:
        """Gives the value, or None where only Kolla can tell, as from a host's facts."""
        value = self._agreed(name, keys, parse)
        return None if isinstance(value, Missing) else value

    def _required(self, name: str, keys: Sequence[str], parse: Callable[[Any], T], empty: T) -> T:
        if not isinstance(value := self._agreed(name, keys, parse), Missing):
            return value
        self.refuse(name, value)
        return empty

    def refuse(self, name: str, value: Missing) -> None:
        unresolved = reason_for(value)
        what = (
            f"the mixin needs {unresolved.name or name}, and can't work it out, since"
            f" {unresolved.reason}"
        )
        problem = Problem(what, unresolved.where or "Kolla-Ansible", _PLAIN)
        self._problems += [problem] * (problem not in self._problems)

    def text(self, name: str, *keys: str) -> str:
        return self._required(name, keys, values.text, "")

    def flag(self, name: str, *keys: str) -> bool:
        return self._required(name, keys, lambda value: values.flag(value or False), False)

    def number(self, name: str) -> int:
        return self._required(name, (), values.number(0, 65535), 0)

    def running(self, service: str, among: Sequence[str]) -> list[str]:
        """Those of these hosts on which the role runs one of its services."""
        view, table = self.on(among, self._role), f"{self._role.replace('-', '_')}_services"
        enabled, groups = (view.each(table, service, key) for key in ("enabled", "group"))
        for value in (*enabled.values(), *groups.values()):
            if isinstance(value, Missing):
                self.refuse(table, value)
                return []
        members = {group: set(self.members(group)) for group in set(groups.values())}
        return [h for h in among if values.is_on(enabled[h]) and h in members[groups[h]]]
