"""What a long history costs someone who lists sessions."""

import time
from collections.abc import Iterator
from datetime import datetime, timezone
from functools import partial
from statistics import median
from typing import Any

from harness import cloud, user
from harness.benchmarks import Result, timed
from harness.shell import Failed
from kayobe_kerbside.client.sessions import Sessions

FEW, MANY = 1_000, 1_000_000
ROUNDS = 25
PAGE = 100
_SPAN = 80 * 86_400


def first_page() -> Iterator[Result]:
    """The result is that of the kind of list which loses most."""
    with user.inside():
        admin = user.connect()
        try:
            few, many = (_seconds(admin, count) for count in (FEW, MANY))
        finally:
            cloud.sql("TRUNCATE kerbside.mixin_history")
    worst = max(many, key=lambda kind: many[kind] / few[kind])
    what = f"First page of sessions, with {MANY:,} past ones / with {FEW:,}"
    detail = f"{worst}, medians of {ROUNDS}: {many[worst]:.3f} s against {few[worst]:.3f} s"
    yield Result(what, many[worst] / few[worst], 2, detail)


def _seconds(admin: Any, count: int) -> dict[str, float]:
    """Five projects, five users and five instances take turns, over eighty days."""
    when = f"UNIX_TIMESTAMP() - {_SPAN} + seq * {_SPAN} DIV {count}"
    project = f"IF(seq % 5, CONCAT('p', seq % 5), '{admin.current_project_id}')"
    cloud.sql(
        "USE kerbside; TRUNCATE mixin_history; INSERT INTO mixin_history (id, project_id, user_id,"
        " user_name, server_id, server_name, seen, started, ended)"
        f" SELECT MD5(seq), {project}, seq % 5, CONCAT('u', seq % 5), seq % 5,"
        f" CONCAT('s', seq % 5), {when}, {when}, {when} FROM seq_1_to_{count};"
        " ANALYZE TABLE mixin_history"
    )
    since = datetime.fromtimestamp(time.time() - _SPAN / 2, timezone.utc).isoformat()
    everyone: dict[str, object] = {"all_projects": True}
    kinds: dict[str, dict[str, object]] = {
        "open": everyone,
        "a project's open": {},
        "ended": everyone | {"ended": True},
        "a project's ended": {"ended": True},
        "a user's ended": everyone | {"ended": True, "user": "u1"},
        "an instance's ended": everyone | {"ended": True, "server": "s1"},
        "since a date": everyone | {"since": since},
    }

    def page(kind: str) -> None:
        rows = list(Sessions(admin).each(PAGE, **kinds[kind]))
        if len(rows) != (0 if kind.endswith("open") else PAGE):
            raise Failed(f"The list of {kind} sessions has {len(rows)} rows")

    return {kind: median(timed(partial(page, kind)) for _ in range(ROUNDS)) for kind in kinds}
