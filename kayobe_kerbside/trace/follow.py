"""Puts a trace together, from the site's files and from what the host has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kayobe_kerbside.agent import option
from kayobe_kerbside.agent.option import Copies, Found, Place
from kayobe_kerbside.common.ini import assignments
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.variables import Layer
from kayobe_kerbside.site.overrides import CONFIG
from kayobe_kerbside.trace import definitions, sources, verdict
from kayobe_kerbside.trace.lines import Lines
from kayobe_kerbside.trace.model import GENERATED, OVERRIDE, RUNNING, STOPPED, Origin, Stop, Trace
from kayobe_kerbside.trace.request import KERBSIDE, Request
from kayobe_kerbside.trace.sources import Source
from kayobe_kerbside.trace.wanted import Configured, shown

_NOTHING = Copies(generated=None, running=None)


@dataclass(frozen=True)
class HostConfig:
    address: str
    places: Mapping[str, Place]
    copies: Mapping[str, Copies]  # Empty beside an error.
    salt: str
    error: str = ""

    def service(self) -> str:
        present = (name for name, copies in self.copies.items() if copies["generated"] is not None)
        return next(present, next(iter(self.places)))


def follow(
    site: Site, request: Request, host: HostConfig, command: str, kerbside_ini: str = ""
) -> Trace:
    """Follows the option. ``command`` delivers the config, and a deploy writes ``kerbside_ini``."""
    return _Follower(site, replace(request, service=host.service()), host).trace(
        command, kerbside_ini
    )


class _Follower:
    def __init__(self, site: Site, request: Request, host: HostConfig) -> None:
        self._site, self._request, self._host = site, request, host
        self._service, self._name = request.service, request.name
        self._copies = host.copies.get(self._service, _NOTHING)
        self._place = host.places[self._service]
        self._passwords = definitions.passwords(site)
        self._ignored = list(sources.ignored(site, self._service))
        self._sources = (
            sources.for_kerbside(site, request.host)
            if self._service == KERBSIDE
            else sources.for_nova(site, self._service, request.host)
        )

    def trace(self, command: str, kerbside_ini: str) -> Trace:
        generated, running = (
            self._digests(self._copies["generated"]),
            self._digests(self._copies["running"]),
        )
        if self._service == KERBSIDE:
            wanted = Configured.of(KERBSIDE, self._name, self._sources, Lines([]))
            written = assignments(kerbside_ini.splitlines())
            values: list[str] | None = [line.value for line in written if line.key == self._name]
            earlier = running  # Only a deploy makes that copy, and from a file it has just written.
        else:
            wanted = self._for_nova(self._sources, definitions.site_globals(self._site))
            values, earlier = wanted.values, self._seal(self._last_generated())
        evidence = verdict.Evidence(self._seal(values), earlier, generated, running)

        rows, stops = wanted.rows(), []
        for row, stop in self._ignored_overrides():
            rows.append(row)
            stops.append(stop)
        if self._host.error:
            what = f"The host's own files couldn't be read: {self._host.error}"
            stops.append(Stop("unreachable", what, "Bring it back, and trace again"))
        else:
            stopped = dict(verdict.stops(evidence, self._place["container"], command))
            rows += self._host_rows(stopped)
            stops += stopped.values()
        secrets = [d.value for d in self._passwords.values() if isinstance(d.value, str)]
        rows = [replace(row, text=one_line(row.text, secrets, limit=1000)) for row in rows]
        name = f"[{self._section}] {self._name}" if self._section else self._name
        return Trace(
            name,
            self._service,
            self._request.host,
            rows,
            stops,
            "" if stops else self._conclusion(evidence),
        )

    @cached_property
    def _section(self) -> str:
        if self._request.section:
            return self._request.section
        settings = (
            setting for source in (*self._sources, *self._ignored) for setting in source.settings
        )
        found = {
            setting.section
            for setting in settings
            if setting.key == self._name and not setting.is_nameless
        }
        found.update(self._copies["generated"] or {}, self._copies["running"] or {})
        if len(found) > 1:
            choices = ", ".join(f"{section}.{self._name}" for section in sorted(found))
            raise Refused(
                Problem("several sections have it", self._name, f"choose one of {choices}")
            )
        return "".join(found)

    @cached_property
    def _below_globals(self) -> list[Layer]:
        return definitions.below_globals(
            self._site, self._service, self._request.host, self._host.address
        )

    def _for_nova(self, files: Sequence[Source], kolla_globals: list[Layer]) -> Configured:
        variables = Lines([*self._below_globals, *kolla_globals, self._passwords])
        return Configured.of(self._section, self._name, files, variables)

    def _last_generated(self) -> list[str] | None:
        if (kolla_globals := definitions.last_generated_globals(self._site)) is None:
            return None
        files = sources.last_generated(self._site, self._service, self._request.host)
        return self._for_nova(files, [kolla_globals]).values

    def _seal(self, values: list[str] | None) -> verdict.Digests | None:
        if values is None:
            return None
        return [option.sealed(self._name, value, self._host.salt)["digest"] for value in values]

    def _digests(self, found: Found) -> verdict.Digests | None:
        return (
            None if found is None else [value["digest"] for value in found.get(self._section, [])]
        )

    def _ignored_overrides(self) -> Iterator[tuple[Origin, Stop]]:
        names = sources.override_names(self._service, self._request.host)
        for_all = [name for name in names if self._request.host not in name.split("/")]
        fix = f"Move it to {for_all[-1]} in {CONFIG}, or for this host to {names[-1]}"
        reader = "The mixin" if self._service == KERBSIDE else "Kolla"
        for source in self._ignored:
            for setting in source.settings:
                if (setting.section, setting.key) == (self._section, self._name):
                    text = shown(self._name, setting)
                    row = Origin(OVERRIDE, source.where, text, source.environment, STOPPED)
                    yield row, Stop("ignored-path", f"{reader} ignores {source.where}", fix)

    def _host_rows(self, stopped: Mapping[str, Stop]) -> Iterator[Origin]:
        place, copies = self._place, self._copies
        for layer, where, found, absent in (
            (GENERATED, place["generated"], copies["generated"], "(no such file)"),
            (
                RUNNING,
                f"{place['container']}:{place['inside']}",
                copies["running"],
                "(not running)",
            ),
        ):
            values = [value["shown"] or '""' for value in (found or {}).get(self._section, [])]
            text = absent if found is None else "  |  ".join(values) or "(not set)"
            yield Origin(layer, where, text, mark=STOPPED if layer in stopped else "")

    def _conclusion(self, evidence: verdict.Evidence) -> str:
        if evidence.wanted is None:
            return (
                "The host's two copies agree. Whether the next run keeps them, only Kolla can tell."
            )
        if not evidence.wanted:
            return f"No layer sets it. If {self._service} has such an option, its default applies."
        return "The running container has the value that the site's config gives."
