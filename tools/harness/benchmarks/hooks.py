"""What the mixin's hooks add to a deploy that has nothing to change."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import yaml

from harness import site
from harness.benchmarks import Result, timed
from harness.paths import SITE
from harness.releases import NEWEST
from harness.shell import Failed, run

ROUNDS, SOAK = 5, 20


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


def soak() -> Iterator[Result]:
    """Validates the healthy lab again and again. Ansible stops at the first that fails."""
    book = str(SITE / "environments/kerbside/ansible/kerbside-validate.yml")
    command, env = site.kayobe(["playbook", "run", *[book] * SOAK])
    output = run(*command, env=env)
    passed = output.count("TASK [Open a console as a user does")
    yield Result("Validations that passed in a row", passed, SOAK, "in one run", at_least=True)


def against_redeploy() -> Iterator[Result]:
    yield redeploy()[1]


def redeploy() -> tuple[str, Result]:
    """One whole deploy, and its output. Ansible ends each playbook with a recap, and the time
    since the recap before is ours if one of the playbook's plays is."""
    names = _our_plays()
    lines, seconds, recaps = [], {True: 0.0, False: 0.0}, Counter[bool]()
    is_ours, last = False, time.perf_counter()
    for line in site.deploy():
        lines.append(line)
        if play := re.match(r"PLAY \[(.*)\]", line):
            is_ours |= play[1] in names
        elif line.startswith("PLAY RECAP"):
            now = time.perf_counter()
            seconds[is_ours] += now - last
            recaps[is_ours] += 1
            lines.append(f"({now - last:.1f} s)\n")
            is_ours, last = False, now
    if recaps[True] != (hooks := sum(map(len, _hooks()))):
        raise Failed(
            f"{recaps[True]} of the deploy's playbooks were ours, but we have {hooks} hooks"
        )
    detail = f"{seconds[True]:.1f} s against {seconds[False]:.0f} s"
    ratio = seconds[True] / seconds[False]
    return "".join(lines), Result("Hooks / Kolla's unchanged deploy", ratio, 0.05, detail)


def _our_plays() -> set[str]:
    books = (SITE / "environments/kerbside/ansible").glob("*.yml")
    return {play["name"] for book in books for play in yaml.safe_load(book.read_text())}


def _hooks() -> list[list[Path]]:
    hooks = SITE / "environments/kerbside/hooks/overcloud-service-deploy"
    return [sorted(hooks.glob(f"{when}.d/*.yml")) for when in ("pre", "post")]


def _playbooks(arguments: Sequence[object]) -> float:
    command, env = site.kayobe(["playbook", "run", *map(str, arguments)])
    return timed(lambda: run(*command, env=env))
