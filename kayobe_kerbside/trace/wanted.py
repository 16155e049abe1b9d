"""What the site's config asks for: the lines that set an option, and the one that wins."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kayobe_kerbside.agent.option import masked
from kayobe_kerbside.common.scrub import MASK
from kayobe_kerbside.site.ini_template import HOLE, Setting, names_in
from kayobe_kerbside.site.kolla.expressions import Missing
from kayobe_kerbside.site.kolla.variables import DEFAULT, GLOBALS, PASSWORDS
from kayobe_kerbside.trace.lines import Lines
from kayobe_kerbside.trace.model import OVERRIDE, WINS, Origin
from kayobe_kerbside.trace.sources import Source

_ORDER = (DEFAULT, GLOBALS, PASSWORDS, OVERRIDE)


class Line(NamedTuple):
    source: Source
    setting: Setting
    holds: bool | None
    value: str | None


@dataclass(frozen=True)
class Configured:
    name: str
    lines: list[Line]
    variables: Lines

    @classmethod
    def of(
        cls, section: str, name: str, sources: Sequence[Source], variables: Lines
    ) -> "Configured":
        lines = [
            Line(source, setting, variables.holds(setting), variables.value_of(setting))
            for source in sources
            for setting in source.settings
            if setting.may_set(section, name)
        ]
        return cls(name, lines, variables)

    @property
    def winners(self) -> list[Line]:
        """Kolla keeps every line of the last file that has the option."""
        live = [line for line in self.lines if line.holds is not False]
        return [line for line in live if line.source.joined_as == live[-1].source.joined_as]

    @property
    def values(self) -> list[str] | None:
        """None where only Kolla can tell."""
        known = [line.value for line in self.winners if line.holds and line.value is not None]
        return known if len(known) == len(self.winners) else None

    def rows(self) -> list[Origin]:
        rows: list[Origin] = []
        for line in reversed(self.lines):  # Of two rows for one variable, the winner's is kept.
            known = {(row.where, row.text) for row in rows}
            rows[:0] = [row for row in self._rows_of(line) if (row.where, row.text) not in known]
        return sorted(rows, key=lambda row: _ORDER.index(row.layer))

    def _rows_of(self, line: Line) -> list[Origin]:
        source, setting = line.source, line.setting
        wins = any(line is winner for winner in self.winners[-1:])
        behind = list(self._variable_rows(setting, wins))
        text = shown(self.name, setting)
        if line.holds is False:
            text += " (not written, since its condition is false)"
        elif line.holds is None:
            text += " (only Kolla can tell whether it is written)"
        elif setting.holes and line.value is not None:
            text += f" -> {MASK if self._is_sensitive(setting) else masked(self.name, line.value)}"
        where = source.where
        if source.layer == DEFAULT and not source.environment:
            where += f"/{str(setting.file).rpartition('/templates/')[2]}:{setting.number}"
        mark = WINS if wins and not any(row.mark for row in behind) else ""
        return [Origin(source.layer, where, text, source.environment, mark), *behind]

    def _variable_rows(self, setting: Setting, wins: bool) -> Iterator[Origin]:
        """Each definition of those that the line names, and the site's own of any behind it."""
        direct = names_in(setting.holes)
        in_value, sensitive = self.variables.behind(direct), self._is_sensitive(setting)
        for name in self.variables.behind([*direct, *names_in(setting.conditions)]):
            definitions = self.variables.definitions(name)
            for definition in definitions:
                if name in direct or definition.layer != DEFAULT:
                    if isinstance(definition.value, Missing):
                        text = "(only Kolla can tell)"
                    elif definition.layer == PASSWORDS or (sensitive and name in in_value):
                        text = MASK
                    else:
                        text = masked(name, str(definition.value))
                    decides = (
                        name in in_value
                        and definition is definitions[-1]
                        and definition.layer != DEFAULT
                    )
                    mark = (
                        WINS if wins and decides and setting.value == HOLE and not sensitive else ""
                    )
                    yield Origin(definition.layer, definition.where, f"{name}: {text}", mark=mark)

    def _is_sensitive(self, setting: Setting) -> bool:
        """A variable with a harmless name may be the password in another's URL."""
        if setting.is_nameless:
            return True
        texts = [(self.name, setting.typed)]
        for name in self.variables.behind(names_in(setting.holes)):
            for definition in self.variables.definitions(name):
                if definition.layer == PASSWORDS:
                    return True
                texts += [(name, definition.value)] if isinstance(definition.value, str) else []
        return any(masked(name, text) != text for name, text in texts)


def shown(name: str, setting: Setting) -> str:
    """A variable's name is no secret, though its value may be."""
    if setting.is_nameless:  # It may as well be another option's secret.
        return "(options that Jinja names)"
    is_name = re.fullmatch(r"\{\{ *[A-Za-z_][\w.]* *\}\}", setting.typed)
    return setting.typed if is_name else masked(name, setting.typed)
