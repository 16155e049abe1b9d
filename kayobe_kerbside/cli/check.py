"""``kayobe-kerbside check``: the user's side of a console, from any machine."""

import argparse
import os
import sys
from pathlib import Path

from kayobe_kerbside.cli import options
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.report.model import Check, Report


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "check",
        help="open a console as a user does, and say what is wrong",
        description="With no CONSOLE or --server, boot a canary instance and log in to its "
        "console, which needs an administrator. It never logs in to any other console.",
    )
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "console",
        nargs="?",
        metavar="CONSOLE",
        help="a .vv file, a console URL, or - to read either from standard input",
    )
    subject.add_argument("--server", metavar="ID", help="check this instance's console")
    subject.add_argument("--host", help="the hypervisor to boot the canary on")
    for kind in ("image", "flavor", "project"):
        parser.add_argument(f"--{kind}", help=f"the name or ID of the site's {kind} for the canary")
    options.cloud(parser)
    parser.add_argument(
        "--os-cacert",
        type=Path,
        default=os.environ.get("OS_CACERT") or None,
        metavar="FILE",
        help="CAs to trust for HTTPS (default: $OS_CACERT, or cacert in clouds.yaml)",
    )
    parser.add_argument("--insecure", action="store_true", help="don't verify HTTPS certificates")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from kayobe_kerbside.api import login
    from kayobe_kerbside.canary import tenancy
    from kayobe_kerbside.validate import user_side

    own = (args.image, args.flavor, args.project)
    if "" in (args.console, args.server, args.host, *own):  # As an unset shell variable gives.
        raise Refused(Problem("an argument is empty", "check", "give it a value, or leave it out"))
    if any(own) and (args.console or args.server):
        what = "--image, --flavor and --project are for a canary, and this form boots none"
        raise Refused(Problem(what, "check", "leave them out"))
    report = Report(_show_progress)
    if args.console:
        visitor = user_side.Visitor(report, args.os_cacert, verify=not args.insecure)
        visitor.check_given(args.console)
    else:
        cloud = login.from_environment(args.os_cloud, args.os_cacert, args.insecure)
        visitor = user_side.Visitor.trusting_as(cloud, report)
        if args.server:
            visitor.check_server(cloud, args.server)
        else:
            choices = tenancy.Choices(args.image or "", args.flavor or "", args.project or "")
            visitor.check_canary(cloud, args.host, choices)
    print(report.as_json().rstrip() if args.json else report.as_text(visitor.url))
    return 0 if report.ok else 1


def _show_progress(check: Check) -> None:
    if check.status != "skip":
        print(f"{check.status:4}  {check.id:19}  {check.summary}", file=sys.stderr, flush=True)
