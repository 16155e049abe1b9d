"""What the mixin's hooks add to a deploy that has nothing to change."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from harness import site
from harness.benchmarks import Result, timed
from harness.paths import SITE
from harness.releases import NEWEST
from harness.shell import run

ROUNDS = 5


def against_generation() -> Iterator[Result]:
    """Each side is two runs of Ansible, as in a deploy, and neither has Mitogen."""
    ours = _hooks()
    books = NEWEST.kayobe_venv() / "share/kayobe/ansible"
    tags = ["--tags", "config"]  # As Kayobe itself runs the first, to leave out the installing.
    theirs: list[list[object]] = [
        [books / "kolla-ansible.yml", *tags],
        [books / "kolla-openstack.yml"],
    ]
    # Turn about, and medians: whichever side went first would pay alone for a cold page cache.
    rounds = [[sum(map(_playbooks, side)) for side in (ours, theirs)] for _ in range(ROUNDS)]
    hooks_seconds, generation_seconds = map(median, zip(*rounds, strict=True))
    each = ", ".join(f"{mine / kayobes:.2f}" for mine, kayobes in rounds)
    detail = f"medians: {hooks_seconds:.1f} s against {generation_seconds:.1f} s; rounds: {each}"
    yield Result("Hooks / Kayobe's generation", hooks_seconds / generation_seconds, 0.5, detail)


def against_redeploy() -> Iterator[Result]:
    yield redeploy()[1]


def redeploy() -> tuple[str, Result]:
    """One whole deploy, and its output. Its first and last runs of Ansible are our hooks."""
    lines, recaps, start = [], [], time.perf_counter()
    for line in site.deploy():
        lines.append(line)
        if line.startswith("PLAY RECAP"):
            recaps.append(time.perf_counter())
    before, kollas, after = recaps[0] - start, recaps[-2] - recaps[0], recaps[-1] - recaps[-2]
    detail = f"{before:.1f} s before and {after:.1f} s after, against {kollas:.0f} s"
    ratio = (before + after) / kollas
    return "".join(lines), Result("Hooks / Kolla's unchanged deploy", ratio, 0.05, detail)


def _hooks() -> list[list[Path]]:
    hooks = SITE / "environments/kerbside/hooks/overcloud-service-deploy"
    return [sorted(hooks.glob(f"{when}.d/*.yml")) for when in ("pre", "post")]


def _playbooks(arguments: Sequence[object]) -> float:
    command, env = site.kayobe(["playbook", "run", *map(str, arguments)])
    return timed(lambda: run(*command, env=env))
