"""Whether Kolla writes a line of a template, and with which value."""

from functools import partial

from jinja2 import nodes

from kayobe_kerbside.common.ini import unquoted
from kayobe_kerbside.site import ini_template
from kayobe_kerbside.site.ini_template import Setting
from kayobe_kerbside.site.kolla import expressions
from kayobe_kerbside.site.kolla.variables import Variables, unknown

# A task of Kolla's may set a variable that no layer has.
UNKNOWN = unknown("only Kolla's run can tell")


class Lines(Variables):
    def holds(self, setting: Setting) -> bool | None:
        """Whether Kolla writes the line. None where only Kolla can tell."""
        yes, no = ([nodes.Output([nodes.Const(word)])] for word in ("yes", "no"))
        answers = {self._render([nodes.If(test, yes, [], no)]) for test in setting.conditions}
        if "no" in answers:
            return False
        return None if None in answers or setting.is_nameless else True

    def value_of(self, setting: Setting) -> str | None:
        if not setting.holes:
            return setting.value
        filled = [
            self._render([nodes.Output([hole]) if isinstance(hole, nodes.Expr) else hole])
            for hole in setting.holes
        ]
        if None in filled or setting.is_nameless:
            return None
        pieces = zip(setting.value.split(ini_template.HOLE), [*filled, ""], strict=True)
        return unquoted("".join(f"{text}{filling}" for text, filling in pieces))

    def _render(self, body: list[nodes.Node]) -> str | None:
        names = ini_template.names_in(body)
        known = {name: self.get(name) if self.winner(name) else UNKNOWN for name in names}
        result = expressions.run(partial(expressions.compiled, body), known)
        if isinstance(result, expressions.Missing):
            return None
        return "" if result is None else str(result)
