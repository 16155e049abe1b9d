"""``kayobe-kerbside attach`` and ``detach``."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

from kayobe_kerbside.attach import commands, pin
from kayobe_kerbside.attach.changes import Work
from kayobe_kerbside.attach.checkout import Checkout
from kayobe_kerbside.attach.mixin import PACKAGE
from kayobe_kerbside.cli import options
from kayobe_kerbside.problems import Problem, Refused


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    attach = _parser(subparsers, "attach", "add the mixin to a site's config, or update its copy")
    attach.add_argument(
        "--create",
        action="store_true",
        help="the cloud runs with no environment, though the site has some: make one for it",
    )
    attach.set_defaults(run=partial(_run, _attach))

    detach = _parser(subparsers, "detach", "take the mixin out of a site's config")
    options.kolla_config(detach)
    detach.set_defaults(run=partial(_run, _detach))


def _parser(
    subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, purpose: str
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
    options.site(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the diff, and change nothing")
    return parser


def _attach(site: Checkout, args: argparse.Namespace) -> Work:
    work = commands.attach(site, args.environment, create=args.create)
    requirement = pin.requirement(metadata.distribution(PACKAGE))
    work.notes.append(f"Pin this line in the site's requirements.txt:\n  {requirement}")
    return work


def _detach(site: Checkout, args: argparse.Namespace) -> Work:
    work = commands.detach(site, args.environment, args.kolla_config_path)
    if work.changes:
        work.notes.append(
            "Kerbside's secrets and certificates are kept. "
            "The cloud changes at the next 'kayobe overcloud service reconfigure'."
        )
    return work


def _run(plan: Callable[[Checkout, argparse.Namespace], Work], args: argparse.Namespace) -> int:
    try:
        site = Checkout.open(args.config_path)
        work = plan(site, args)
        if not args.dry_run:
            work.apply(site.environments)
    except OSError as error:
        where = str(error.filename or args.config_path)
        fix = "correct that, and run this command again to finish"
        raise Refused(Problem(error.strerror or str(error), where, fix)) from None

    if not work.changes:
        print("Nothing to change.")
    elif args.dry_run:
        for change in work.changes:
            print(f"# {change.path}: {change.summary}", *change.diff(), sep="\n")
        print("This was a dry run: nothing has changed.")
    else:
        for change in work.changes:
            print(f"{change.path}: {change.summary}")
        print("\nCommit these:", *(f"  {path}" for path in _tracked(site, work)), sep="\n")
    for note in work.notes:
        print(f"\n{note}")
    sys.stdout.flush()
    for warning in work.warnings:
        print(f"\nWarning: {warning}", file=sys.stderr)
    return 0


def _tracked(site: Checkout, work: Work) -> list[Path]:
    """The changed paths that belong in git, which Kolla's generated config doesn't."""
    paths = (change.path for change in work.changes)
    return [path for path in paths if site.config in path.parents or path == site.default_file]
