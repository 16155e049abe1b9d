"""The ``kayobe-kerbside`` command.

Each module in ``COMMANDS`` has ``register(subparsers)``, which adds its parsers and gives each a
default ``run(args) -> int``. All are imported at every start, so they import slow libraries
inside ``run``.
"""

import argparse
import sys
from collections.abc import Sequence

from kayobe_kerbside.attach import mixin
from kayobe_kerbside.cli import attach, check, instances, trace
from kayobe_kerbside.problems import Refused

COMMANDS = (attach, check, trace, instances)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog=mixin.PACKAGE,
        description="Native SPICE consoles for a Kayobe cloud, through Kerbside.",
        epilog="Exit status: 0 is good, 1 is a failed check, 2 is wrong usage or input.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {mixin.version()}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.register(subparsers)
    args = parser.parse_args(argv)
    try:
        status: int = args.run(args)
    except Refused as refused:
        print(refused, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
