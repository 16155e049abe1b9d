"""The command lines of ``openstack console session list`` and ``close``."""

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

import iso8601
from osc_lib.command import command

from kayobe_kerbside.client.sessions import ApiError, Json, Sessions
from kayobe_kerbside.common.handout import title

COLUMNS = {
    "ID": "id",
    "User": "user_name",
    "User ID": "user_id",
    "Project": "project_name",
    "Project ID": "project_id",
    "Server": "server_name",
    "Server ID": "server_id",
    "Address": "address",
    "Node": "node",
    "Started": "started_at",
    "Ended": "ended_at",
    "Reason": "reason",
    "Closed By": "closed_by",
    "Viewer": "viewer",
}


class ListSessions(command.Lister):
    """List who is connected to which instance's console, or was"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_whose(parser, parser)
        add = parser.add_argument
        add("--ended", action="store_true", help="List the ended sessions, not the open ones")
        add(
            "--since",
            metavar="<date>",
            type=_date,
            help="List every session that was open at or after this ISO 8601 time (default: UTC)",
        )
        add("--limit", metavar="<number>", type=_count, help="List only the newest, this many")
        add("--marker", metavar="<id>", type=_text, help="Go on after this session")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Sequence[str], list[Any]]:
        query = _given(parsed_args, "all_projects", "server", "user", "ended", "since", "marker")
        found = Sessions(self.app.client_manager.sdk_connection).each(parsed_args.limit, **query)
        rows = list(map(_row, found))
        if parsed_args.formatter == "csv":
            rows = [list(map(_no_formula, row)) for row in rows]
        return tuple(COLUMNS), rows


class CloseSessions(command.Command):
    """End console sessions, and revoke the console files that are not yet used"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        which = parser.add_mutually_exclusive_group(required=True)
        _add_whose(parser, which)
        which.add_argument(
            "ids", metavar="<id>", nargs="*", default=[], type=_text, help="Sessions to end"
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        which = _given(parsed_args, "all_projects", "server", "user", "ids")
        done = Sessions(self.app.client_manager.sdk_connection).close(**which)
        self.app.stdout.writelines(f"{line}\n" for line in _outcome(done))
        if not (done["sessions"] or done["revoked"]):
            hint = "" if parsed_args.all_projects else " in this project. See --all-projects"
            raise ApiError(f"No open session or unused console file matches{hint}.")
        if lingering := [each["id"] for each in done["sessions"] if not each["ended_at"]]:
            raise ApiError(
                f"The node of {', '.join(lingering)} hasn't yet said that it has ended it. It can't"
                " be opened again. See openstack console session list."
            )


def _outcome(done: Json) -> Iterator[str]:
    def described(session: Json) -> str:
        who = title(session["user_name"] or "no known user")
        where = title(session["server_name"] or session["server_id"])
        return f"{session['id']}: {who} on {where}, from {session['address']}"

    yield from (f"Closed {described(each)}." for each in done["sessions"] if each["ended_at"])
    if count := done["revoked"]:
        yield f"Revoked {count} unused console file{'s' * (count > 1)}."
    for each in done.get("unknown", ()):
        yield f"Still open is {described(each)}. To end it too, close it by that ID."


def _add_whose(parser: Any, group: Any) -> None:
    parser.add_argument("--all-projects", action="store_true", help="Not only this project's")
    for option, what in (("server", "instance"), ("user", "user")):
        described = f"Only this {what}'s (name or ID)"
        group.add_argument(f"--{option}", metavar=f"<{option}>", type=_text, help=described)


def _given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name))}


def _text(typed: str) -> str:
    if not typed.strip():  # As an unset shell variable gives.
        raise argparse.ArgumentTypeError("it is empty")
    return typed


def _count(typed: str) -> int:
    if not (typed.isdecimal() and int(typed)):
        raise argparse.ArgumentTypeError("give a positive number")
    return int(typed)


def _date(typed: str) -> str:
    try:
        return iso8601.parse_date(typed.strip()).isoformat()
    except ValueError:
        raise argparse.ArgumentTypeError("write it as 2030-01-31 or 2030-01-31T09:00Z") from None


def _row(session: Json) -> list[str | None]:
    """A tenant chose the names, and they must not reach a terminal as commands."""
    values = (session.get(field) for field in COLUMNS.values())
    return [value if not value or value.isprintable() else title(value) for value in values]


def _no_formula(value: str | None) -> str | None:
    """Marks as text what a spreadsheet would run."""
    return f"'{value}" if value and value.lstrip().startswith(("=", "+", "-", "@")) else value
