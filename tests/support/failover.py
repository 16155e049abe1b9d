"""What open desktops must live through on a cloud with Galera and two load balancers."""

import time
from contextlib import suppress

import requests
from harness import cloud, hosts, network, staff, viewer
from harness.kolla import cloud as kolla
from harness.shell import wait_until
from keystoneauth1.exceptions import ClientException

from tests.support import laptop, staying
from tests.support.laptop import Laptop
from tests.support.sessions import (
    REVOKED_SECONDS,
    api,
    await_end,
    colleague,
    connected,
    file_of,
    listed,
)

KEEPALIVED, MARIADB = "kolla-keepalived-container", "kolla-mariadb-container"


def cluster_size(host="controller0"):
    return int(cloud.sql("SHOW STATUS LIKE 'wsrep_cluster_size'", host=host).split()[1])


def is_whole():
    synced = "SHOW STATUS LIKE 'wsrep_local_state_comment'"
    return all("Synced" in cloud.sql(synced, check=False, host=host) for host in kolla.GALERA)


def move_vip_to(lab, host):
    if (holder := network.vip_holder()) != host:
        lab.on(holder, f"systemctl stop {KEEPALIVED}")
        wait_until(lambda: network.vip_holder() == host, "the VIP to move")
        lab.on(holder, f"systemctl start {KEEPALIVED}")


def await_apis(lab, server, *others):
    def answer():
        with suppress(ClientException, requests.RequestException, KeyError, ValueError):
            return (
                listed(lab, server) is not None
                and lab.admin.compute.get(f"/servers/{server.id}").ok
            )
        return False

    # A connection that was kept open leads to a host which the VIP has left.
    for connection in (lab.admin, *others):
        connection.session.session.close()
    wait_until(answer, "the APIs", 180)


def planned_move(lab):
    member, holder = lab.enter_context(staff.member("desk")), network.vip_holder()
    with Laptop().at_work(member.server) as process:
        staying.expire_passwords(member.server)
        [before] = listed(lab, member.server)
        output = lab.drain(holder, "-e", "kerbside_drain_vip=true")
        assert "sent back for the VIP's move: 1" in output
        assert f"The VIP has left {holder}" in output
        assert network.vip_holder() not in ("", holder)
        moves = 1 + (before["node"] == holder)
        wait_until(lambda: len(viewer.gaps()) == moves, "the viewer to come back", 15)
        print("Gaps:", *(f"{gap:.2f} s" for gap in viewer.gaps()))
        await_apis(lab, member.server, member.cloud)
        assert [row["id"] for row in listed(lab, member.server)] == [before["id"]]
        assert process.poll() is None
    assert lab.on(holder, f"systemctl is-active {KEEPALIVED}; nft list tables").count("hold") == 0


def _the_vip_moves(lab):
    [other] = set(hosts.CONTROLLERS) - {network.vip_holder()}
    move_vip_to(lab, other)


def _the_writer_dies(lab):
    clients = "SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'kerbside'"
    writer = max(kolla.GALERA, key=lambda host: int(cloud.sql(clients, host=host)))
    lab.callback(wait_until, is_whole, "the cluster", 300)
    lab.callback(lab.on, writer, f"systemctl start {MARIADB}")
    lab.on(writer, f"docker kill mariadb; systemctl stop {MARIADB}")


def _the_vips_host_dies(lab):
    """That is controller1, since the lab's APIs run on the other alone."""
    lab.callback(lab.await_nodes)
    lab.callback(wait_until, is_whole, "the cluster", 300)
    lab.callback(hosts.boot, "controller1")
    hosts.power_off("controller1")
    network.drop_vips("controller1")


FAULTS = {"vip": _the_vip_moves, "writer": _the_writer_dies, "host": _the_vips_host_dies}


def is_outlived(lab, fault):
    if fault == "host":
        guest = lab.guest  # It boots when first asked for, which needs the APIs.
        move_vip_to(lab, "controller1")
        await_apis(lab, guest)
    member = lab.enter_context(staff.member("desk"))
    bob, bobs = colleague(lab, "bob"), lab.boot(member.cloud)
    with Laptop().at_work(member.server) as process, lab.scope() as outage:
        [first], start = listed(lab, member.server), time.monotonic()
        FAULTS[fault](outage)
        if fault != "writer":
            laptop.has_shown(2, 180)
            print(f"The picture was back after {time.monotonic() - start:.0f} s")
            assert await_end(lab, first["id"], 120)["started_at"] == first["started_at"]
        await_apis(lab, member.server, member.cloud, bob)
        [row] = listed(lab, member.server)
        assert (row["id"] == first["id"], row["user_name"]) == (fault == "writer", "member")

        leaving = connected(lab, file_of(bob, bobs))
        [theirs] = listed(lab, bobs)
        lab.admin.identity.update_user(bob.current_user_id, is_enabled=False)
        _, done = api(lab.admin.session.get_token(), "/close", {"ids": [row["id"]]})
        assert [each["reason"] for each in done["sessions"]] == ["closed"]
        assert "closed by admin" in laptop.last_words(process)
        assert await_end(lab, theirs["id"], REVOKED_SECONDS)["reason"] == "revoked"
        wait_until(lambda: not leaving.open_channels(), "its channels to close", 5)
