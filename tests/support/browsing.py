"""What a desktop in the browser must do, on either kind of lab."""

from harness import horizon, hosts, network, staff, webpage
from harness.shell import wait_until

from tests.support import staying
from tests.support.sessions import listed, shown


def logged_in(lab, name="member", password=staff.PASSWORD, then=horizon.INSTANCES):
    if "browser" not in vars(lab):  # A thread can run only one.
        lab.browser = lab.enter_context(horizon.browser())
    return horizon.log_in(lab.browser, name, password, then)


def echoes(screen):
    """Whether what is typed appears. Each W is much more ink than the blinking cursor."""
    before = webpage.ink(screen)
    screen.locator("canvas").click()
    screen.page.keyboard.type("wwww", delay=30)
    return webpage.await_ink(screen, before + 60, 10)


def in_the_console_tab(lab, member):
    page, urls = logged_in(lab, member.name), []
    page.on("request", lambda request: urls.append(request.url))
    page.on("websocket", lambda socket: urls.append(socket.url))
    page.goto(f"{horizon.INSTANCES}{member.server.id}/")
    page.get_by_role("link", name="Console", exact=True).click()
    screen = echoes(webpage.picture(page))

    [row] = listed(lab, member.server)
    wanted = {"user_name": member.name, "viewer": "browser"}
    assert row == row | wanted | {"address": network.public(network.CONTROL)}
    assert [url for url in urls if url.startswith("ws")]
    assert not [url for url in urls if "token" in url or "password" in url]
    return screen


def stays_through_a_migration_and_a_roll(lab, member):
    """A restart must be pending on each node."""
    screen = in_the_console_tab(lab, member)
    [row] = listed(lab, member.server)
    here = lab.admin.compute.get_server(member.server.id).compute_host
    [there] = set(hosts.HYPERVISORS) - {here}

    staying.expire_passwords(member.server)
    assert lab.migrate(member.server, there) == "completed"
    wait_until(lambda: shown(lab, row["id"])["moves"], "the page to follow", 15)
    echoes(webpage.await_ink(screen))

    staying.expire_passwords(member.server)
    assert "1 handed over, 0 cut" in lab.playbook("deploy").output
    echoes(webpage.await_ink(screen))
    assert [each["id"] for each in listed(lab, member.server)] == [row["id"]]
