"""A site's Kayobe config, and the environment that the operator has selected in it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from kayobe_kerbside.attach import listing
from kayobe_kerbside.attach.graph import MIXIN, Graph
from kayobe_kerbside.problems import Problem, Refused, nearest, truncated_list

PASSWORDS = "kolla/passwords.yml"


@dataclass(frozen=True)
class Checkout:
    config: Path
    graph: Graph

    @classmethod
    def open(cls, config_path: Path) -> "Checkout":
        config = Path(os.path.normpath(config_path.absolute()))
        fix = "source the site's kayobe-env, or pass --config-path"
        if (config / "etc/kayobe").is_dir():
            fix = f"pass --config-path {config / 'etc/kayobe'}"
        elif any(any(config.glob(sign)) for sign in ("inventory", "environments", "*.yml")):
            graph = Graph.read(config / "environments")
            if graph.problems:
                raise Refused(*graph.problems)
            return cls(config, graph)
        raise Refused(Problem("is not a Kayobe config folder", str(config), fix))

    @property
    def environments(self) -> Path:
        return self.config / "environments"

    @property
    def copy(self) -> Path:
        return self.environments / MIXIN

    @property
    def default_file(self) -> Path | None:
        """The file from which kayobe-env takes the environment, in the usual layout."""
        usual = self.config.parts[-2:] == ("etc", "kayobe")
        return self.config.parents[1] / ".environment" if usual else None

    def default(self) -> str | None:
        text = listing.read(self.default_file) if self.default_file else None
        return (text or "").removeprefix("\ufeff").strip() or None

    def selected(self, named: str | None) -> str | None:
        name = (named or self.default() or "").rstrip("/")
        if name in (MIXIN, "kayobe") or not re.fullmatch(r"([^./\s][^/\n]*)?", name):
            fix = "give the name of the site's own environment, as you would to Kayobe"
            raise Refused(Problem(f"{name!r} can't be a site's environment", "--environment", fix))
        return name or None

    def unknown(self, name: str) -> Problem:
        known = self.graph.listed
        fix = f"did you mean {nearest(name, known)}? There is {truncated_list(known)}"
        return Problem("doesn't exist", str(self.environments / name), fix)
