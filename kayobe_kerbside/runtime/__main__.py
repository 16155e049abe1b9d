"""The command line. Each command imports only what it needs, as health checks run often."""

import argparse
import json
import sys

from ..common.scrub import one_line
from . import settings
from .upstream import compatibility


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m kayobe_kerbside.runtime")
    add = parser.add_subparsers(dest="command", required=True).add_parser
    add("api", help="serve the API")
    add("proxy", help="run the SPICE proxy")
    add("daemon", help="what the command proxy keeps running")
    add("health", help="check a container").add_argument("part", choices=["api", "proxy"])
    add("status", help="describe the database and the schema, as JSON")
    add("database", help="as the user and password in the JSON on stdin").add_argument(
        "action", choices=["create", "drop"]
    )
    add("migrate", help="bring the schema up to date")
    add("declare", help="store the profiles and the hosts in the JSON on stdin")
    return parser.parse_args(argv)


def run(arguments: argparse.Namespace) -> None:
    if arguments.command == "health":
        from . import health

        {"api": health.check_api, "proxy": health.check_proxy}[arguments.part]()
    elif arguments.command == "api":
        from .supervisor import supervise

        supervise("api", ["gunicorn", "--config", f"python:{__package__}.gunicorn_config"])
    elif arguments.command == "proxy":
        from .db import database
        from .proxy.watchdog import Watchdog
        from .supervisor import supervise

        daemon = ["python3", "-m", str(__package__), "daemon"]
        supervise("proxy", daemon, Watchdog(database.answers).watch, name="The daemon")
    elif arguments.command == "daemon":
        compatibility.check(without=["kerbside.api", "oslo_policy.policy"])
        from .daemon import Node

        Node().run()
    elif arguments.command == "declare":
        from .db import database
        from .db.rows import Rows
        from .sessions import declared

        with database.engine("The profiles couldn't be stored") as engine:
            print(json.dumps({"changed": declared.replace(Rows(engine), json.load(sys.stdin))}))
    else:
        from .db import database

        if arguments.command == "status":
            print(json.dumps(database.status()))
        elif arguments.command == "migrate":
            compatibility.check()  # This runs in the new image, before any node is replaced.
            print(json.dumps({"changed": database.migrate()}))
        else:
            change = {"create": database.create, "drop": database.drop}[arguments.action]
            print(json.dumps({"changed": change(settings.read_login(sys.stdin.read()))}))


if __name__ == "__main__":
    try:
        run(parse(sys.argv[1:]))
    except (settings.CommandError, OSError) as failure:
        sys.exit(one_line(str(failure), limit=500))
