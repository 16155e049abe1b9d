"""What an open ``remote-viewer`` must live through, on either kind of lab."""

import re

from harness import cloud, hosts, network, viewer
from harness.shell import wait_until

GAP_SECONDS = 3


def expire_passwords(server):
    """As they have for anyone who has been at work for a minute."""
    cloud.sql(f"UPDATE kerbside.consoletokens SET expires = 0 WHERE uuid = '{server.id}'")


def has_followed(times):
    wait_until(lambda: len(viewer.gaps()) == times, "the viewer to come back", 15)
    wait_until(lambda: viewer.channels() >= viewer.CHANNELS, "all of its channels", 15)
    print("Gaps:", *(f"{gap:.2f} s" for gap in viewer.gaps()))
    assert max(viewer.gaps()) <= GAP_SECONDS
    for host in hosts.OVERCLOUD:
        assert host not in viewer.log()
        assert network.internal(host) not in viewer.log()


def through_migrations(lab, server):
    with lab.viewer(lab.console_url(server)):
        for times, host in enumerate(reversed(hosts.HYPERVISORS), 1):
            expire_passwords(server)
            assert lab.migrate(server, host) == "completed"
            has_followed(times)
            assert lab.open_session("host") == network.internal(host)


def through_a_roll(lab, server):
    """A restart must be pending on each node."""
    with lab.viewer(lab.console_url(server)):
        expire_passwords(server)
        said = re.findall(r"Sessions on \w+: (\d+) handed over", lab.playbook("deploy").output)
        assert said
        wait_until(viewer.gaps, "the viewer to come back", 15)
        assert sum(map(int, said)) == len(viewer.gaps())
        has_followed(len(viewer.gaps()))
