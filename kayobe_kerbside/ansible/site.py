"""The site as Ansible sees it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import ansible.template
from ansible.errors import AnsibleError
from ansible.parsing.splitter import parse_kv

from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site import commandline, jinja_errors
from kayobe_kerbside.site.config import Site, plain


class AnsibleSite(Site):
    def __init__(self, loader: Any, templar: Any, variables: Mapping[str, Any]) -> None:
        self._loader, self._templar_class = loader, type(templar)
        self._hostvars = variables["hostvars"]
        self._of_host: dict[str, Any] = {}
        self.groups = plain(variables["groups"])

    @cached_property
    def _localhost(self) -> dict[str, Any]:
        # Hooks have no facts, and the templates must get the same plan as they do.
        variables = self._hostvars.raw_get("localhost")
        return {**variables, "hostvars": self._hostvars, "ansible_facts": {}}

    def names(self) -> Iterable[str]:
        return self._localhost.keys()

    def get(self, name: str, host: str = "localhost") -> Any:
        if host not in self._of_host:
            # Only the last host's are kept beside localhost's: each is as large as the inventory.
            self._of_host = {k: v for k, v in self._of_host.items() if k == "localhost"} | {
                host: self._hostvars[host]
            }
        variables = self._of_host[host]
        try:
            value = plain(variables[name]) if name in variables else None
            return self._strictly(name, host) if "{{" in str(value) else value
        except AnsibleError as error:
            raise _unworkable(error, name, self._hostvars.raw_get(host).get(name)) from None

    def _strictly(self, name: str, host: str) -> Any:
        """Templates the value. Before ansible-core 2.19, hostvars passes over an undefined name."""
        typed = {**self._hostvars.raw_get(host), "hostvars": self._hostvars}
        return plain(self._templar_for(typed).template(typed[name]))

    def _templar_for(self, variables: Mapping[str, Any]) -> Any:
        """Makes a new one, since before 2.19 a copy's lookups would keep the task's variables."""
        return self._templar_class(self._loader, variables)

    def entries(self, name: str, problems: list[Problem]) -> Any:
        try:
            return self.get(name)
        except Refused:
            if not isinstance(typed := self._localhost[name], list):
                raise
        templar, found = self._templar_for(self._localhost), []
        for index, entry in enumerate(typed):
            try:
                found.append(plain(templar.template(entry)))
            except AnsibleError as error:
                problems += _unworkable(error, f"{name}[{index}]", entry).problems
                found.append(...)
        return found

    def kolla_extra_vars(self) -> dict[str, Any]:
        """Reads them in the three forms that Ansible takes."""
        found: dict[str, Any] = {}
        for text in commandline.current().kolla_variables:
            text = text.strip("'")  # Kayobe gives it to a shell, so it may be quoted twice.
            if text.startswith("@"):
                text = self.read(Path(text[1:]).absolute())
            elif not text.startswith("{"):
                found |= parse_kv(text)
                continue
            loaded = self._loader.load(text, show_content=False)
            found |= loaded if isinstance(loaded, Mapping) else {}
        return dict(plain(found))

    def read(self, path: Path) -> str:
        self.check_size(path)
        try:
            real = Path(self._loader.get_real_file(str(path)))
        except AnsibleError as error:
            raise Refused(
                Problem(one_line(str(error)), self.where(path), "give Kayobe the Vault password")
            ) from None
        try:
            return real.read_text("utf-8-sig", errors="replace")
        finally:
            self._loader.cleanup_tmp_file(str(real))

    def render(self, path: Path, text: str | None = None, /, **variables: Any) -> str:
        text = self.read(path) if text is None else text
        if "{" not in text:
            return text
        try:
            return str(self._template(text, str(path.parent), variables) or "")
        except AnsibleError as error:
            what = f"its Jinja can't be rendered, because {jinja_errors.reason(error, text)}"
            raise Refused(Problem(what, self.where(path), jinja_errors.FIX)) from None

    def _template(self, text: str, folder: str, variables: dict[str, Any]) -> Any:
        """Renders the text. Our variables stay text, whatever braces are in them."""
        options: dict[str, Any] = {
            "escape_backslashes": False,
            "overrides": {"lstrip_blocks": True},
        }
        if trust := getattr(ansible.template, "trust_as_template", None):
            text = trust(text)
        else:  # Before ansible-core 2.19 all text is a template, unless it is marked.
            from ansible.utils.unsafe_proxy import wrap_var

            variables, options["convert_data"] = wrap_var(variables), False
        templar = self._templar_for(self._localhost | variables)
        return templar.copy_with_new_env(searchpath=[folder]).template(text, **options)


def _unworkable(error: Exception, name: str, typed: Any) -> Refused:
    why = jinja_errors.reason(error, jinja_errors.as_lines(name, typed))
    return Refused(Problem(f"it can't be worked out, because {why}", name, jinja_errors.FIX))
