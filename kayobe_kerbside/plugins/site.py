"""The site as Ansible sees it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import ansible.template
from ansible.errors import AnsibleError

from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.wire.scrub import one_line


class AnsibleSite(Site):
    def __init__(self, loader: Any, templar: Any, variables: Mapping[str, Any]) -> None:
        self._loader, self._templar = loader, templar
        self._hostvars = variables["hostvars"]
        self._of_host: dict[str, Any] = {}
        self.groups = _plain(variables["groups"])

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
            return _plain(variables[name]) if name in variables else None
        except AnsibleError as error:
            what = f"it can't be worked out: {one_line(str(error)).rstrip('.')}"
            raise Refused(Problem(what, name, "correct it")) from None

    def read(self, path: Path) -> str:
        try:
            plain = Path(self._loader.get_real_file(str(path)))
        except AnsibleError as error:
            raise Refused(
                Problem(one_line(str(error)), self.where(path), "give Kayobe the Vault password")
            ) from None
        try:
            return plain.read_text("utf-8-sig", errors="replace")
        finally:
            self._loader.cleanup_tmp_file(str(plain))

    def render(self, path: Path, text: str | None = None, /, **variables: Any) -> str:
        text = self.read(path) if text is None else text
        if "{" not in text:
            return text
        try:
            return str(self._template(text, str(path.parent), variables) or "")
        except AnsibleError as error:
            # What follows is the template itself, which may hold a secret.
            reason = str(error).partition("\n")[0].partition(". String:")[0]
            what = f"its Jinja can't be rendered: {one_line(reason)}"
            raise Refused(Problem(what, self.where(path), "correct it")) from None

    def _template(self, text: str, folder: str, variables: dict[str, Any]) -> Any:
        """Our variables must stay text, whatever braces are in them."""
        options: dict[str, Any] = {
            "escape_backslashes": False,
            "overrides": {"lstrip_blocks": True},
        }
        if trust := getattr(ansible.template, "trust_as_template", None):
            text = trust(text)
        else:  # Before ansible-core 2.19 all text is a template, unless it is marked.
            from ansible.utils.unsafe_proxy import wrap_var

            variables, options["convert_data"] = wrap_var(variables), False
        templar = self._templar.copy_with_new_env(
            searchpath=[folder], available_variables=self._localhost | variables
        )
        return templar.template(text, **options)


def _plain(value: Any) -> Any:
    """Sheds Ansible's lazy, tagged and encrypted types."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return "".join(list(str(value)))
