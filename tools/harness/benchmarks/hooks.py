"""What the mixin's hooks add to a deploy that has nothing to change."""

from collections.abc import Iterator, Sequence
from statistics import median

from harness import site
from harness.benchmarks import Result, timed
from harness.paths import SITE
from harness.releases import NEWEST
from harness.shell import run

ROUNDS = 5


def against_generation() -> Iterator[Result]:
    """Each side is two runs of Ansible, as in a deploy, and neither has Mitogen."""
    hooks = SITE / "environments/kerbside/hooks/overcloud-service-deploy"
    ours = [sorted(hooks.glob(f"{when}.d/*.yml")) for when in ("pre", "post")]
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


def _playbooks(arguments: Sequence[object]) -> float:
    command, env = site.kayobe(["playbook", "run", *map(str, arguments)])
    return timed(lambda: run(*command, env=env))
