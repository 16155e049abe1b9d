"""A desktop in the browser, against Nova's own proxy with the same client in the same Chromium."""

import socket
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from statistics import median
from typing import cast

from playwright.sync_api import Frame

from harness import desktop, guests, horizon, hosts, network, staff, user, webpage
from harness.benchmarks import Result
from harness.benchmarks.desktops import WebSocket, key_echo, novas_proxy

ROUNDS, KEYS, CROWD = 9, 30, 50
# Each key goes at another moment between two of QEMU's looks. The cursor is two lines high.
_ECHOES = f"""async () => {{
    const canvas = document.querySelector("canvas"), times = [];
    const put = CanvasRenderingContext2D.prototype.putImageData;
    let drawn = () => {{}};
    CanvasRenderingContext2D.prototype.putImageData = function (image, ...rest) {{
        put.call(this, image, ...rest);
        if (image.height > 4) drawn();
    }};
    for (let key = 0; key < {KEYS}; key++) {{
        await new Promise((resolve) => setTimeout(resolve, 30 + 30 * key / {KEYS}));
        const echo = new Promise((resolve) => (drawn = resolve)), start = performance.now();
        for (const kind of ["keydown", "keyup"])
            canvas.dispatchEvent(new KeyboardEvent(kind, {{ keyCode: 65 + key % 7 }}));
        await echo;
        times.push(performance.now() - start);
    }}
    return times;
}}"""


def against_novas_proxy() -> Iterator[Result]:
    """Our side also pays for Horizon's page, where Nova's begins at its API."""
    with novas_proxy(), user.inside(), staff.member("desk") as member, horizon.browser() as browser:
        page = horizon.log_in(browser, member.name, staff.PASSWORD)
        link = horizon.URL + str(
            page.locator("a", has_text="Open in browser").get_attribute("href")
        )

        def ours() -> Frame:
            page.goto(link, wait_until="commit")
            return webpage.picture(page)

        def novas() -> Frame:
            url = user.console_url(member.cloud, member.server.id, kind="spice-html5")
            proxy = f"http://{network.internal('controller0')}:6480"
            page.goto(f"{proxy}/spice_auto.html?{url.partition('?')[2]}", wait_until="commit")
            return webpage.await_ink(page.main_frame)

        opening: dict[Callable[[], Frame], list[float]] = defaultdict(list)
        echoes: dict[Callable[[], Frame], list[float]] = defaultdict(list)
        for way in (ours, novas) * ROUNDS:
            page.goto("about:blank")
            time.sleep(1)
            start = time.perf_counter()
            screen = way()
            opening[way].append((time.perf_counter() - start) * 1000)
            time.sleep(0.5)
            echoes[way] += screen.evaluate(_ECHOES)

    for what, times, target in ("Click to picture", opening, 1), ("Key to echo", echoes, 1.1):
        mine, theirs = median(times[ours]), median(times[novas])
        detail = f"medians: {mine:.1f} ms against {theirs:.1f} ms"
        yield Result(f"{what}, in a browser / Nova's proxy", mine / theirs, target, detail)


def echo_beside_browsers() -> Iterator[Result]:
    """Each node gets a crowd, since either may have the session that is timed."""
    channels = desktop.EIGHT[:3]
    with guests.paused(2 * CROWD) as paused, ExitStack() as held:
        with user.inside("controller0"):
            for number, password in enumerate(guests.passwords(paused)):
                node = network.internal(hosts.CONTROLLERS[number % 2])
                dial = partial(WebSocket, f"ws://{node}:13002/browser/channel")
                connect = cast(Callable[[], socket.socket], dial)
                held.enter_context(desktop.Desktop(connect, password, channels))
        for result in key_echo():
            yield replace(result, what=f"{result.what}, beside {CROWD} browsers")
