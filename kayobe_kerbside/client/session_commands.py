"""The command lines of ``openstack console session list``, ``show`` and ``close``."""

import argparse
import re
from collections.abc import Iterator, Sequence
from typing import Any

import iso8601
from cliff import columns
from osc_lib.command import command

from kayobe_kerbside.client.sessions import ApiError, Json, Sessions
from kayobe_kerbside.client.tables import Table, table
from kayobe_kerbside.common.handout import title
from kayobe_kerbside.common.session_facts import COLUMNS, facts

REFUSAL_COLUMNS = {
    "ID": "id",
    "Time": "time",
    "Reason": "reason",
    "User": "user_name",
    "Project ID": "project_id",
    "Server": "server_name",
    "Server ID": "server_id",
    "Address": "address",
    "Node": "node",
    "Session": "session_id",
}


class ListSessions(command.Lister):
    """List who is connected to which instance's console, or was"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        _add_whose(parser, parser)
        add = parser.add_argument
        add("--project", metavar="<project>", type=_text, help="Only this project's (name or ID)")
        instead = parser.add_mutually_exclusive_group().add_argument
        instead("--ended", action="store_true", help="List the ended sessions, not the open ones")
        instead("--refusals", action="store_true", help="List who was refused, and why")
        add(
            "--since",
            metavar="<date>",
            type=_date,
            help="List every session that was open at or after this ISO 8601 time (default: UTC)",
        )
        add(
            "--until",
            metavar="<date>",
            type=_last_moment,
            help="List every session that was open at or before this time, or this day's end",
        )
        add("--limit", metavar="<number>", type=_count, help="List only the newest, this many")
        add("--marker", metavar="<id>", type=_text, help="Go on after this session")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        names = "all_projects", "project", "server", "user", "ended", "since", "until", "marker"
        query, api = _given(parsed_args, *names), Sessions(self.app.client_manager.sdk_connection)
        each, labels = (
            (api.refusals, REFUSAL_COLUMNS) if parsed_args.refusals else (api.each, COLUMNS)
        )
        return table(labels, each(parsed_args.limit, **query), parsed_args.formatter)


class ShowSession(command.ShowOne):
    """Show one console session, with its figures and where any slowness is"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("id", metavar="<id>", type=_text, help="Session to show")
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Sequence[str], Sequence[Any]]:
        found = facts(Sessions(self.app.client_manager.sdk_connection).show(parsed_args.id.strip()))
        return list(found), [_Lines(v) if isinstance(v, list) else v for v in found.values()]


class _Lines(columns.FormattableColumn):  # type: ignore[type-arg]
    def human_readable(self) -> str:
        return "\n".join(self._value)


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


def _last_moment(typed: str) -> str:
    """Takes a day for the whole of it."""
    is_a_day = re.fullmatch(r"\d{4}-\d\d?-\d\d?", typed.strip())
    return _date(f"{typed.strip()}T23:59:59" if is_a_day else typed)
