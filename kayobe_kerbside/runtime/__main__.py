"""The command line. Each command imports only what it needs, as health checks run often."""

from __future__ import annotations

import argparse
import json
import os
import sys

from ..wire.scrub import one_line
from . import settings


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m onhost.runtime")
    add = parser.add_subparsers(dest="command", required=True).add_parser
    add("api", help="serve the API")
    add("proxy", help="run the SPICE proxy")
    add("health", help="check a container").add_argument("part", choices=["api", "proxy"])
    add("status", help="describe the database and the schema, as JSON")
    add("database", help="as the user and password in the JSON on stdin").add_argument(
        "action", choices=["create", "drop"]
    )
    add("migrate", help="bring the schema up to date")
    return parser.parse_args(argv)


def run(arguments: argparse.Namespace) -> None:
    if arguments.command == "health":
        from . import health

        {"api": health.check_api, "proxy": health.check_proxy}[arguments.part]()
    elif arguments.command == "api":
        from .supervisor import supervise

        # glibc would give each thread a heap of its own, up to eight for each core of the host.
        os.environ.setdefault("MALLOC_ARENA_MAX", "2")
        supervise("api", ["gunicorn", "--config", f"python:{__package__}.gunicorn_config"])
    elif arguments.command == "proxy":
        from . import database
        from .supervisor import supervise
        from .watchdog import Watchdog

        supervise("proxy", ["kerbside", "daemon", "run"], Watchdog(database.answers).watch)
    else:
        from . import database

        if arguments.command == "status":
            print(json.dumps(database.status()))
        elif arguments.command == "migrate":
            print(json.dumps({"changed": database.migrate()}))
        else:
            change = {"create": database.create, "drop": database.drop}[arguments.action]
            print(json.dumps({"changed": change(settings.read_login(sys.stdin))}))


if __name__ == "__main__":
    try:
        run(parse(sys.argv[1:]))
    except (settings.Failure, OSError) as failure:
        sys.exit(one_line(str(failure), limit=500))
