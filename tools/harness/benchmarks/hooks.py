"""What the mixin's hooks add to a deploy that has nothing to change."""

from collections.abc import Iterator, Sequence

from harness import site
from harness.benchmarks import Result, timed
from harness.paths import SITE
from harness.releases import NEWEST
from harness.shell import run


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
    hooks_seconds, generation_seconds = sum(map(_playbooks, ours)), sum(map(_playbooks, theirs))
    detail = f"{hooks_seconds:.1f} s against {generation_seconds:.1f} s"
    yield Result("Hooks / Kayobe's generation", hooks_seconds / generation_seconds, 0.5, detail)


def _playbooks(arguments: Sequence[object]) -> float:
    command, env = site.kayobe(["playbook", "run", *map(str, arguments)])
    return timed(lambda: run(*command, env=env))
