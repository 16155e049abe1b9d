"""Kayobe's real commands on a Rocky site, which the precheck refuses with no host to ask."""

import pytest
from harness.releases import NEWEST, OLDEST

from tests.support.render import ENVIRONMENT, Site, cloud

GROUPS = {
    "controllers": ["ctl0"],
    "network": ["ctl0"],
    "compute": ["hv0", "hv1"],
    "seed": ["seed0"],
}
ROCKY = "hv0, hv1: the QEMU in the Rocky image"
PASSED = "The hooks let it through"
DEPLOY = "overcloud service deploy"
GENERATE = "overcloud service configuration generate --node-config-dir"
# The site's own last hook, which ends the command before Kayobe's part.
STOP = [
    {
        "hosts": "all,localhost",
        "gather_facts": False,
        "tags": "always",
        "tasks": [{"fail": {"msg": PASSED}}],
    }
]
COMMANDS = (DEPLOY, "overcloud service configuration generate", "kolla ansible run")


def rocky(folder, release):
    files = cloud(GROUPS) | {f"{ENVIRONMENT}/kolla.yml": {"kolla_base_distro": "rocky"}}
    for command in COMMANDS:
        files[f"hooks/{command.replace(' ', '-')}/pre.d/99-stop.yml"] = STOP
    return Site(folder, release, files).attach()


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    return rocky(tmp_path_factory.mktemp("gate"), NEWEST)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (f"{DEPLOY} --skip-tags grafana,kerbside", ROCKY),
        ("kolla ansible run --tags nova-cell-bootstrap deploy", ROCKY),
        (f"{DEPLOY} --tags glance", PASSED),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("overcloud service deploy containers", ROCKY),
                (f"{GENERATE} /etc/kolla/", ROCKY),
                (f"{GENERATE} /tmp/kolla", PASSED),
                ("kolla ansible run mariadb-recovery", PASSED),
                (f"{DEPLOY} --skip-hooks kerbside", PASSED),
                (f"{DEPLOY} --limit seed0,loadbalancer", "keeps the precheck from ctl0,"),
            ]
        ),
    ],
)
def test_the_precheck_comes_before_whatever_ships_the_config(newest, command, said):
    output = newest.kayobe(*command.split(), works=False)
    assert said in output
    assert (PASSED in output) == (said == PASSED)


@pytest.mark.slow
def test_where_kolla_has_options_of_its_own_they_decide(tmp_path):
    site = rocky(tmp_path, OLDEST)
    for options, said in {
        "--tags glance": ROCKY,
        "--kolla-limit nova-conductor": "ctl0 is unreachable",
        "--limit ctl0": "use --kolla-limit in its place",
        "--kolla-tags glance": PASSED,
    }.items():
        assert said in site.kayobe(*f"{DEPLOY} {options}".split(), works=False)
