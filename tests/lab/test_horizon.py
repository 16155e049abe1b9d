"""The action "Open desktop", in the real Horizon on the settings that Kolla generated."""

import re
import time

import pytest
import requests
from harness import cloud, horizon, hosts, network, staff
from harness.shell import wait_until

from kayobe_kerbside.common import vv
from kayobe_kerbside.plan.horizon import FILE
from tests.support import clicking
from tests.support.clicking import told
from tests.support.lab import PASSWORD, installs, statuses

slow = pytest.mark.slow
SETTINGS = f"/etc/kolla/horizon/{FILE}"
OWN_TABLE = """
import pathlib, sys
pathlib.Path("/tmp/own").mkdir(exist_ok=True)
pathlib.Path("/tmp/own/overrides.py").write_text('''
from openstack_dashboard.dashboards.project.instances import tables, views
class Own(tables.InstancesTable):
    class Meta(tables.InstancesTable.Meta):
        name = "own"
views.IndexView.table_class = Own
''')
sys.path.append("/tmp")
HORIZON_CONFIG["customization_module"] = "own.overrides"
"""


def page_of(lab, name):
    return horizon.log_in(lab.enter_context(horizon.browser()), name, PASSWORD)


def buttons(page):
    page.goto(horizon.INSTANCES)
    return page.get_by_role("link", name="Open desktop").count()


def restart(lab, *nodes):
    for node in nodes or hosts.CONTROLLERS:
        lab.on(node, "docker rm --force horizon")
        cloud.standin(node, "up", "horizon")
    for node in nodes or hosts.CONTROLLERS:
        page = f"http://{network.internal(node)}:8080/auth/login/"
        wait_until(lambda page=page: hosts.works("controller0", "curl", "-fs", page), "Horizon")
    time.sleep(5)  # HAProxy takes it back.


def test_one_click_opens_the_guest_and_no_log_has_the_token(lab):
    clicking.opens_the_guest(lab)
    for node in hosts.CONTROLLERS:
        log = lab.on(node, "docker logs horizon 2>&1")
        assert not re.search("token=|Traceback", log)


@slow
@installs(horizon.install, "oldest")
def test_the_same_in_the_oldest_horizon(lab):
    lab.callback(restart, lab)
    for node in hosts.CONTROLLERS:
        lab.on(node, "echo oldest >/var/lib/lab/horizon")
        lab.callback(lab.on, node, "rm /var/lib/lab/horizon")
    restart(lab)
    assert "/oldest/" in lab.on("controller0", "docker top horizon")
    clicking.opens_the_guest(lab)


@slow
def test_whoever_may_not_have_the_console_gets_no_button_and_no_file(lab):
    server = lab.enter_context(staff.member("desk")).server
    identity = lab.admin.identity
    reader = identity.find_role("reader")
    identity.assign_project_role_to_user(server.project_id, lab.user("reader"), reader)
    lab.member("others")
    browser = lab.enter_context(horizon.browser())
    for name, said in {"reader": "You may not", "others-member": "no such instance"}.items():
        page = horizon.log_in(browser, name, PASSWORD)
        assert buttons(page) == 0
        assert said in told(page, server)
    link = f"{horizon.URL}/kerbside/desktop/{server.id}/"
    assert "/auth/login/" in requests.get(link, timeout=30).url
    assert requests.get(f"{horizon.URL}/kerbside/desktop/status/", timeout=30).status_code == 404


@slow
def test_an_instance_that_is_off_and_a_dead_kerbside_each_get_a_sentence(lab):
    member = lab.enter_context(staff.member("<i>desk"))
    page = page_of(lab, member.name)
    with lab.scope() as outage:
        outage.nft("controller0", f"ip daddr {network.internal('vip')} tcp dport 13002 drop")
        start = time.monotonic()
        assert "desktop service doesn't answer" in told(page, member.server)
        print(f"Told after {time.monotonic() - start:.1f} s")
    with lab.scope() as shut_out:
        rule = f"ip saddr {network.internal('controller1')} ip daddr {network.internal('vip')}"
        shut_out.nft("controller0", f"{rule} tcp dport 13002 reject with tcp reset")
        found = statuses(lab.validate("-e", "kerbside_canary=false"), "horizon.button")
        assert found == {"controller0": "pass", "controller1": "fail"}
    compute = member.cloud.compute
    compute.pause_server(member.server)
    wait_until(lambda: member.server.fetch(compute).status == "PAUSED", "the pause")
    assert "is paused. Resume it" in told(page, member.server)
    compute.unpause_server(member.server)
    wait_until(lambda: member.server.fetch(compute).status == "ACTIVE", "it to go on")

    member.cloud.compute.stop_server(member.server)
    wait_until(lambda: member.server.fetch(member.cloud.compute).status == "SHUTOFF", "the stop")
    assert buttons(page) == 0
    assert "The instance <i>desk is off. Start it" in told(page, member.server)


@slow
@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("class Desktops:", "class Desktops((:", "warn"),
        ("instances.tables import InstancesTable", "instances.tables import Renamed", "fail"),
    ],
    ids=["a syntax error", "an unknown Horizon"],
)
def test_a_fault_of_ours_costs_the_button_and_nothing_else(lab, old, new, status):
    member = lab.enter_context(staff.member("desk"))
    lab.callback(restart, lab)
    for node in hosts.CONTROLLERS:
        lab.edit(node, SETTINGS, old, new)
    restart(lab)
    page = page_of(lab, member.name)
    assert (buttons(page), "desk" in page.inner_text("#instances")) == (0, True)
    report = lab.validate("-e", "kerbside_canary=false")
    assert statuses(report, "horizon.button") == dict.fromkeys(hosts.CONTROLLERS, status)
    assert "Open desktop" in lab.on("controller0", "docker logs horizon 2>&1")


@slow
def test_a_click_ends_where_it_began_and_the_page_about_viewers_is_a_link_away(lab):
    member = lab.enter_context(staff.member("desk"))
    browser, admins = lab.enter_context(horizon.browser()), f"{horizon.URL}/admin/instances/"
    page = horizon.log_in(browser, "admin", cloud.PASSWORD)
    page.goto(admins)
    row = page.locator(f'tr[data-object-id="{member.server.id}"]')
    link = horizon.URL + row.locator("a", has_text="Open desktop").get_attribute("href")
    page.goto(horizon.URL + row.locator("a", has_text="Get a desktop viewer").get_attribute("href"))
    trail = page.locator(".breadcrumb li").all_inner_texts()
    assert list(map(str.strip, trail)) == ["Admin", "Compute", "Instances", "Open desktop"]
    page.get_by_role("link", name="Back to instances").click()
    page.wait_for_url(admins)
    page.goto(link.replace(member.server.id, "0" * 36) + "&file")
    assert (page.url, "no such instance" in page.inner_text(".messages")) == (admins, True)
    assert "kerbside_viewer" not in [each["name"] for each in page.context.cookies()]
    page.goto(f"{horizon.URL}/kerbside/desktop/{'0' * 36}/?file&back=//elsewhere.test/")
    assert page.url == horizon.INSTANCES

    page = browser.new_page()
    page.goto(f"{horizon.URL}/kerbside/desktop/{member.server.id}/?file")
    page.fill("#id_username", member.name)
    page.fill("#id_password", staff.PASSWORD)
    with page.expect_download():
        page.click("#loginBtn")
    assert "Remote Viewer" in page.inner_text("#content_body")


@slow
def test_a_table_of_the_sites_own_has_the_button(lab):
    member = lab.enter_context(staff.member("desk"))
    lab.callback(restart, lab)
    for node in hosts.CONTROLLERS:
        lab.edit(node, SETTINGS, "# Written by the kerbside mixin", f"{OWN_TABLE}\n#")
    restart(lab)
    page = page_of(lab, member.name)
    assert (buttons(page), page.locator("table#own").count()) == (1, 1)


@slow
def test_a_sites_own_settings_and_viewer_options_hold_and_one_setting_turns_it_off(lab):
    member = lab.enter_context(staff.member("desk"))
    lab.callback(lab.reconfigure, "horizon,kerbside")
    lab.write("kolla/config/horizon/_9999-custom-settings.py", "SITE_BRANDING = 'Our cloud'\n")
    lab.set(kerbside_viewer_options={"fullscreen": "yes", "newer-version-url": "100%s"})
    lab.reconfigure("horizon,kerbside")
    page = page_of(lab, member.name)
    assert "Our cloud" in page.title()
    options = vv.options(horizon.click(page)[1])
    assert (options["fullscreen"], options["newer-version-url"]) == ("1", "100%s")

    lab.set(kerbside_horizon_button=False)
    lab.reconfigure("horizon")
    assert "kerbside" not in lab.on("controller0", f"cat {SETTINGS}")
    time.sleep(5)
    assert buttons(page) == 0
