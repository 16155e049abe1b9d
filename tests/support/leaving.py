"""What must happen to someone who leaves, on either kind of lab."""

from harness import staff, user
from harness.shell import wait_until

from tests.support.lab import PASSWORD
from tests.support.sessions import (
    REVOKED_SECONDS,
    colleague,
    connected,
    fetch,
    file_of,
    give,
    is_refused,
    listed,
)

LEAVERS = ("disabled", "deleted", "new-password", "demoted", "grouped")


def ends_desktops(lab, member):
    identity, project = lab.admin.identity, member.cloud.current_project_id
    role, reader = map(identity.find_role, ("member", "reader"))
    group = identity.create_group(name="team")
    lab.callback(identity.delete_group, group)
    identity.assign_project_role_to_group(project, group, role)
    identity.add_user_to_group(lab.user("grouped"), group)
    people = {name: colleague(lab, name) for name in (*LEAVERS[:-1], "stays")}
    people["grouped"] = user.connect("grouped", PASSWORD, staff.PROJECT)
    ids = {name: each.current_user_id for name, each in people.items()}
    give(lab, identity.get_user(ids["demoted"]), "reader")
    give(lab, identity.get_user(ids["stays"]), "manager")
    servers = {name: lab.boot(member.cloud) for name in LEAVERS} | {"stays": member.server}
    desktops = {name: connected(lab, file_of(people[name], servers[name])) for name in people}
    unused = file_of(people["disabled"], servers["disabled"])
    lab.prolong_passwords(servers["disabled"])

    identity.update_user(ids["disabled"], is_enabled=False)
    identity.delete_user(ids["deleted"])
    identity.update_user(ids["new-password"], password=f"new-{PASSWORD}")
    identity.unassign_project_role_from_user(project, ids["demoted"], role)
    identity.unassign_project_role_from_group(project, group, role)
    identity.unassign_project_role_from_user(project, ids["stays"], identity.find_role("manager"))
    assert identity.validate_user_has_project_role(project, ids["demoted"], reader)

    def still_in():
        return [name for name, each in desktops.items() if each.open_channels()]

    took = wait_until(lambda: still_in() == ["stays"], "the leavers' desktops", REVOKED_SECONDS)
    print(f"The last leaver's desktop had closed after {took:.0f} s")
    for name in LEAVERS:
        wait_until(lambda name=name: not listed(lab, servers[name]), "the record", 5)
        assert [row["reason"] for row in listed(lab, servers[name], ended=True)] == ["revoked"]
    assert is_refused(lab, unused)
    # Nova goes on trusting their login for five minutes.
    assert fetch(lab.console_url(servers["disabled"])).status_code == 403
    assert desktops["stays"].echo()
