"""``kayobe-kerbside instances``."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kayobe_kerbside.cli import options
from kayobe_kerbside.problems import Problem, Refused, truncated_list

if TYPE_CHECKING:
    from kayobe_kerbside.instances.listing import Readiness

FORMAT = 1


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    purpose = "list which instances are ready for a SPICE console, without opening any"
    parser = subparsers.add_parser("instances", help=purpose, description=f"L{purpose[1:]}.")
    options.cloud(parser)
    parser.add_argument("--project", default="", help="only this project's, by name or id")
    parser.add_argument("--host", default="", help="only those on this hypervisor")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options.kolla_config(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from kayobe_kerbside.api import errors, login
    from kayobe_kerbside.instances import displays, listing

    record = args.kolla_config_path / "kerbside" / displays.FILE
    if not (sightings := displays.load(record)):
        print(f"Warning: validation has recorded no hypervisor in {record}", file=sys.stderr)
    cloud = login.from_environment(args.os_cloud)
    try:
        seen = listing.look(cloud, sightings, args.project, args.host)
    except login.ERRORS as error:
        what = errors.explain(error)
        if errors.status(error) in (401, 403):
            fix = "source admin-openrc.sh, or name an administrator's entry with --os-cloud"
            raise Refused(Problem(what, "the login", fix)) from None
        print(f"The cloud doesn't answer: {what}.", file=sys.stderr)
        return 1

    rows, unseen = seen.rows, seen.unseen_hosts
    if unseen:
        print(
            f"Warning: the cell of {truncated_list(unseen)} doesn't answer, so its instances are"
            " unknown or"
            " missing from this list. Bring that cell's database back, and run this again.",
            file=sys.stderr,
        )
    if dead_ends := displays.without_spice(sightings):
        print(
            f"Warning: a running instance with SPICE can't migrate to {truncated_list(dead_ends)},"
            " which"
            " has none. Name a host with SPICE in each live migration.",
            file=sys.stderr,
        )
    counts = Counter(state for row in rows for state in row.states)
    fixes = {state: fix for state, fix in listing.FIXES.items() if state in counts}
    ok = not (fixes or unseen)
    if args.json:
        instances = list(map(vars, rows))
        found = {"format": FORMAT, "ok": ok, "instances": instances, "fixes": fixes}
        print(
            json.dumps(found | {"unseen_hosts": unseen, "hosts_without_spice": dead_ends}, indent=1)
        )
    else:
        print(*_table(rows), "", sep="\n")
        for state, count in counts.most_common():
            print(f"{count} {state}" + (f". Fix: {fixes[state]}" if state in fixes else ""))
    return 0 if ok else 1


def _table(rows: "list[Readiness]") -> Iterator[str]:
    lines = [("ID", "PROJECT", "HOST", "POOL", "STATUS", "STATE", "NAME")]
    for row in rows:
        place = row.project_name or row.project, row.host or "-", row.pool or "-"
        lines.append((row.id, *place, row.status, ",".join(row.states), row.name))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()
