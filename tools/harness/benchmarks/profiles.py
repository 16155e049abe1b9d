"""What a profile costs the things that it allows."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import median

from harness import agent_client, cloud, debian_guest, desk, staff, user
from harness.agent_client import SELECTION, TEXT
from harness.benchmarks import Result
from harness.benchmarks.desktops import key_echo
from harness.shell import Failed
from kayobe_kerbside.common.profile import Profile
from kayobe_kerbside.runtime.proxy.agent_filter import CLIPBOARD

SIZE, ROUNDS = 10_000_000, 7
PROFILE = Profile("bench", files=False, idle_minutes=60)


@contextmanager
def by_default(profile: Profile) -> Iterator[None]:
    """Stores it as a deploy would, which takes too long to be done turn about."""

    def store(profile: Profile) -> None:
        value = json.dumps(profile._asdict())
        cloud.sql(f"UPDATE kerbside.mixin_declared SET value = '{value}' WHERE name = '*'")

    store(profile)
    try:
        yield
    finally:
        store(Profile())


def echo_with_a_profile() -> Iterator[Result]:
    with by_default(PROFILE):
        for result in key_echo():
            yield replace(result, what=f"{result.what}, with a profile")


def clipboard() -> Iterator[Result]:
    debian_guest.build()
    times: dict[tuple[str, Profile], list[float]] = defaultdict(list)
    with user.inside(), debian_guest.booted("clipboard") as member:
        with desk.sitting(member, _file(member)) as there:
            there.ask(f"yes | head -c {SIZE} >/tmp/copied")
            there.type(agent_client.COPY_AT_ENTER)
        for profile in (PROFILE, Profile()) * ROUNDS:
            with by_default(profile), agent_client.from_file(_file(member)) as client:
                client.have_guest_copy(30)
                start = time.perf_counter()
                if len(content := client.paste_out()) != SIZE:
                    raise Failed(f"The clipboard had {len(content)} bytes")
                times["out", profile].append((middle := time.perf_counter()) - start)
                client.send(CLIPBOARD, SELECTION + TEXT + content)
                times["in", profile].append(time.perf_counter() - middle)
    for way in ("out", "in"):
        ours, without = (median(times[way, profile]) for profile in (PROFILE, Profile()))
        detail = f"medians of {ROUNDS}: {ours:.2f} s against {without:.2f} s"
        yield Result(
            f"A clipboard of 10 MB {way}, with a profile / with none", ours / without, 1.25, detail
        )


def _file(member: staff.Member) -> str:
    return user.console_file(member.cloud, member.server.id, member.server.name)
