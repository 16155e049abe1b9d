"""The command line of ``openstack console open``."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from osc_lib import exceptions
from osc_lib.command import command

from kayobe_kerbside.client import console, reconnect, viewer
from kayobe_kerbside.common.handout import NoConsole


class OpenConsole(command.Command):
    """Open an instance's desktop in a SPICE viewer"""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("server", metavar="<server>", help="Instance to open (name or ID)")
        way = parser.add_mutually_exclusive_group()
        way.add_argument(
            "--save",
            metavar="<file>",
            type=Path,
            help="Only write the console file, which is good for a minute",
        )
        way.add_argument(
            "--viewer",
            metavar="<program>",
            help="Program to open the file with, and any arguments (default: remote-viewer)",
        )
        parser.add_argument(
            "--take-over",
            action="store_true",
            help="Open it even if someone else is on it, which closes their window",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        cloud = self.app.client_manager.sdk_connection
        fetch = partial(console.fetch, cloud, parsed_args.server, parsed_args.take_over)
        try:
            if parsed_args.save:
                _save(fetch().text, parsed_args.save)
            else:
                reconnect.stay(viewer.find(parsed_args.viewer), cloud, fetch(), self.log.warning)
        except NoConsole as why:
            raise exceptions.CommandError(str(why)) from None


def _save(text: str, path: Path) -> None:
    """Saves it through a new file, since one that is already there may be open to others."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(text.encode())
            return
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            new = Path(folder, "new")
            new.touch(0o600)
            new.write_bytes(text.encode())
            new.replace(path)
    except OSError as error:
        raise NoConsole(f"{path} can't be written: {error.strerror}.") from None
