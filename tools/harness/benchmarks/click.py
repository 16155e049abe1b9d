"""What Horizon's action "Open desktop" costs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import requests

from harness import cloud, horizon, hosts, staff, user
from harness.benchmarks import Result, timed
from kayobe_kerbside.common.sessions import TOKEN_HEADER

ROUNDS = 25
_SETTINGS = "etc/kolla/horizon/_9998-kolla-settings.py"
_APIS = ("keystone", "nova", "glance", "neutron", "placement")


def one_click() -> Iterator[Result]:
    with user.inside(), staff.member("desk") as member, horizon.browser() as browser:
        page = horizon.log_in(browser, member.name, staff.PASSWORD)
        session = requests.Session()
        session.cookies.update({each["name"]: each["value"] for each in page.context.cookies()})
        button = page.get_by_role("link", name="Open desktop")
        link = f"{horizon.URL}{button.get_attribute('href')}"
        page.close()

        def clicked() -> None:
            session.get(link, timeout=30).headers["Content-Disposition"]

        def direct() -> None:
            url = user.console_url(member.cloud, member.server.id)
            who = {TOKEN_HEADER: member.cloud.session.get_token()}
            requests.get(url, headers=who, timeout=30).raise_for_status()

        rounds = [(timed(clicked), timed(direct)) for _ in range(ROUNDS)]
        ours, theirs = map(median, zip(*rounds, strict=True))
        detail = f"medians of {ROUNDS}: {ours:.3f} s against {theirs:.3f} s"
        yield Result("Click to file / asking Nova and Kerbside", ours / theirs, 1.5, detail)

        with_ours = _calls_for_the_list(session)
        with _no_button():
            without = _calls_for_the_list(session)
        detail = f"{with_ours} against {without}"
        yield Result("API calls for the list / with no button", with_ours / without, 1, detail)


def _calls_for_the_list(session: requests.Session) -> int:
    counts = []
    for _ in range(6):  # Each worker's first time costs more.
        before = cloud.requests_to(*_APIS)
        session.get(horizon.INSTANCES, timeout=60).raise_for_status()
        counts.append(cloud.requests_to(*_APIS) - before)
    return min(counts)


@contextmanager
def _no_button() -> Iterator[None]:
    files = {node: hosts.disk(node) / _SETTINGS for node in hosts.CONTROLLERS}
    texts = {node: file.read_text() for node, file in files.items()}

    def put(until: str) -> None:
        for node, file in files.items():
            file.write_text(texts[node].split(until)[0])
            cloud.standin(node, "up", "horizon")
        time.sleep(5)  # HAProxy takes it back.

    try:
        put(until="# Written by the kerbside mixin")
        yield
    finally:
        put(until="\0")
